/* NVML's cards, with their links; a card that is split gives its MIG devices instead. */
#include "common/alloc.h"
#include "common/file.h"
#include "slurmd/gpu/nvml.h"

#include <limits.h>
#include <string.h>

#define MIG_MINORS "/proc/driver/nvidia-caps/mig-minors"

struct survey {
    unsigned count;
    nvml_device devices[MAX_CARDS];
    struct nvml_pci places[MAX_CARDS];
};

static void add(struct gpu_cards *cards, const struct gpu_card *card, struct nvml_card own)
{
    vendor_add_card(cards, card);
    nvml.cards = xreallocarray(nvml.cards, nvml.card_count + 1, sizeof own);
    nvml.cards[nvml.card_count++] = own;
}

/* What a whole card and a MIG device both have. */
static int describe(struct gpu_card *card, nvml_device device, struct err *err)
{
    char name[NVML_TEXT_SIZE] = "", uuid[NVML_TEXT_SIZE] = "";
    struct nvml_memory memory = { 0 };
    if (nvml_check(NVML(DeviceGetName, device, name, sizeof name), "name a GPU", err) < 0 ||
        nvml_check(NVML(DeviceGetUUID, device, uuid, sizeof uuid), "give a UUID", err) < 0)
        return -1;
    vendor_spell_type(card, name);
    text_copy(card->id, sizeof card->id, uuid);
    card->memory = NVML(DeviceGetMemoryInfo, device, &memory) == NVML_OK ? memory.total : 0;
    return 0;
}

static void count_links(struct gpu_card *card, const struct survey *survey, unsigned own)
{
    unsigned strengths[MAX_CARDS] = { 0 };
    for (unsigned lane = 0; lane < NVML_LINKS; lane++) {
        unsigned is_up = 0;
        struct nvml_pci peer = { 0 };
        if (NVML(DeviceGetNvLinkState, survey->devices[own], lane, &is_up) != NVML_OK || !is_up ||
            NVML(DeviceGetNvLinkRemotePciInfo_v2, survey->devices[own], lane, &peer) != NVML_OK)
            continue;
        for (unsigned i = 0; i < survey->count; i++)
            strengths[i] +=
                strncmp(peer.address, survey->places[i].address, sizeof peer.address) == 0;
    }
    vendor_write_links(card, strengths, survey->count, own);
}

/* Adds the file that guards `place`, such as "gpu2/gi7". */
static int add_capability(struct gpu_card *card, const char *place, struct err *err)
{
    AUTO_FREE char *minors = file_read(AT_FDCWD, MIG_MINORS, MIB, NULL, err);
    if (!minors)
        return -1;
    AUTO_FREE char *label = xasprintf("%s/access ", place);
    const char *line = strstr(minors, label);
    if (!line)
        return err_set(err, 0, MIG_MINORS " lacks %s", place);
    size_t length = strlen(card->files);
    snprintf(card->files + length, sizeof card->files - length, ",/dev/nvidia-caps/nvidia-cap%lu",
             strtoul(line + strlen(label), NULL, 10));
    return 0;
}

/* "1g.10gb", which newer drivers put in the name. The caller frees it. */
static char *profile_of(const struct gpu_card *card, nvml_device device, struct err *err)
{
    const char *named = strstr(card->type, "mig_");
    struct nvml_slices slices = { 0 };
    if (named)
        return xstrdup(named + strlen("mig_"));
    if (nvml_check(NVML(DeviceGetAttributes_v2, device, &slices), "size a MIG device", err) < 0)
        return NULL;
    unsigned long long gib = howmany(slices.memory_mib, KIB);
    if (slices.of_compute == slices.of_gpu)
        return xasprintf("%ug.%llugb", slices.of_gpu, gib);
    return xasprintf("%uc.%ug.%llugb", slices.of_compute, slices.of_gpu, gib);
}

static int add_part(struct gpu_cards *cards, const struct gpu_card *whole, unsigned minor,
                    struct nvml_card own, struct err *err)
{
    struct gpu_card card = *whole;
    int status = NVML(DeviceGetGpuInstanceId, own.device, &own.gpu_instance)
                     ?: NVML(DeviceGetComputeInstanceId, own.device, &own.compute_instance);
    if (nvml_check(status, "number a MIG device", err) < 0 || describe(&card, own.device, err) < 0)
        return -1;
    AUTO_FREE char *outer = xasprintf("gpu%u/gi%u", minor, own.gpu_instance);
    AUTO_FREE char *inner = xasprintf("%s/ci%u", outer, own.compute_instance);
    AUTO_FREE char *profile = profile_of(&card, own.device, err);
    if (!profile || add_capability(&card, outer, err) < 0 || add_capability(&card, inner, err) < 0)
        return -1;
    AUTO_FREE char *type =
        xasprintf("%.*s_%s", (int)strcspn(whole->type, "-"), whole->type, profile);
    vendor_spell_type(&card, type);
    *card.links = '\0';
    card.is_mig = true;
    add(cards, &card, own);
    return 0;
}

static int add_parts(struct gpu_cards *cards, const struct gpu_card *card, nvml_device whole,
                     unsigned minor, struct err *err)
{
    unsigned is_split = 0, will_be_split, most = 0;
    int status = 0;
    if (NVML(DeviceGetMigMode, whole, &is_split, &will_be_split) != NVML_OK || !is_split ||
        NVML(DeviceGetMaxMigDeviceCount, whole, &most) != NVML_OK)
        return 0;
    for (unsigned i = 0; i < MIN(most, MAX_CARDS); i++) {
        struct nvml_card own = { .whole = whole };
        if (NVML(DeviceGetMigDeviceHandleByIndex, whole, i, &own.device) == NVML_OK)
            status |= add_part(cards, card, minor, own, err);
    }
    return status;
}

static int add_card(struct gpu_cards *cards, const struct survey *survey, unsigned index,
                    struct err *err)
{
    nvml_device device = survey->devices[index];
    struct gpu_card card = { 0 };
    unsigned minor = 0;
    if (describe(&card, device, err) < 0 ||
        nvml_check(NVML(DeviceGetMinorNumber, device, &minor), "name a GPU's file", err) < 0)
        return -1;
    snprintf(card.files, sizeof card.files, "/dev/nvidia%u", minor);
    if (NVML(DeviceGetCpuAffinity, device, COUNT_OF(card.near_cpus.words), card.near_cpus.words))
        card.near_cpus = (struct cpu_mask){ 0 };
    count_links(&card, survey, index);
    size_t before = cards->count;
    if (add_parts(cards, &card, device, minor, err) < 0)
        return -1;
    if (cards->count == before)
        add(cards, &card, (struct nvml_card){ device, device, UINT_MAX, UINT_MAX });
    return 0;
}

/* A card that has failed does not hide the others. */
int nvml_list_cards(struct gpu_cards *cards, struct err *err)
{
    struct survey survey = { 0 };
    int status = nvml_check(NVML(DeviceGetCount_v2, &survey.count), "count the GPUs", err);
    if (status < 0 || survey.count > MAX_CARDS)
        return status ?: err_set(err, 0, "NVML has more than %d GPUs", MAX_CARDS);
    for (unsigned i = 0; i < survey.count; i++) {
        AUTO_FREE char *what = xasprintf("reach its GPU %u", i);
        if (nvml_check(NVML(DeviceGetHandleByIndex_v2, i, &survey.devices[i]), what, err) < 0) {
            survey.devices[i] = NULL;
            status = -1;
        } else {
            (void)NVML(DeviceGetPciInfo_v3, survey.devices[i], &survey.places[i]);
        }
    }
    for (unsigned i = 0; i < survey.count; i++)
        status |= survey.devices[i] ? add_card(cards, &survey, i, err) : 0;
    return status;
}
