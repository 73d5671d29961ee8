/* AutoDetect=nvidia: what the driver itself publishes. It knows nothing of MIG, links or use. */
#include "common/alloc.h"
#include "common/file.h"
#include "slurmd/gpu/vendor.h"

#include <string.h>

#define GPUS "/proc/driver/nvidia/gpus"

/* The rest of the line that starts with `label`, or NULL. The caller frees it. */
static char *value_of(const char *text, const char *label)
{
    for (const char *at = text; (at = strstr(at, label)); at++)
        if (at == text || at[-1] == '\n') {
            at += strlen(label);
            at += strspn(at, " \t");
            return xstrndup(at, strcspn(at, "\n"));
        }
    return NULL;
}

static int add_card(struct gpu_cards *cards, const char *address, struct err *err)
{
    AUTO_FREE char *path = xasprintf(GPUS "/%s/information", address);
    AUTO_FREE char *text = file_read(AT_FDCWD, path, 64 * KIB, NULL, err);
    if (!text)
        return -1;
    AUTO_FREE char *model = value_of(text, "Model:"), *uuid = value_of(text, "GPU UUID:");
    AUTO_FREE char *minor = value_of(text, "Device Minor:");
    AUTO_FREE char *cpus = xasprintf("/sys/bus/pci/drivers/nvidia/%s/local_cpulist", address);
    if (!model || !minor)
        return err_set(err, 0, "%s names no model or no device", path);
    struct gpu_card card = { 0 };
    text_copy(card.id, sizeof card.id, uuid ?: address);
    snprintf(card.files, sizeof card.files, "/dev/nvidia%lu", strtoul(minor, NULL, 10));
    vendor_spell_type(&card, model);
    vendor_read_cpus(&card, cpus);
    vendor_add_card(cards, &card);
    return 0;
}

static int list(struct gpu_cards *cards, struct err *err)
{
    AUTO_STRV struct strv addresses = { 0 };
    int status = folder_list(GPUS, &addresses, err);
    if (status == 0 && !addresses.count)
        err_fill(err, 0, GPUS " lists none");
    for (size_t i = 0; i < addresses.count; i++)
        status |= add_card(cards, addresses.items[i], err);
    return status;
}

const struct vendor vendor_nvidia = { .list = list };
