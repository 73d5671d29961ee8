/* Fills the configured GPUs from those that were found, and puts them in stock's order. */
#include "common/alloc.h"
#include "slurmd/conf/gres_load.h"
#include "slurmd/conf/hardware.h"

#include <string.h>

struct gpu_cards (*gpu_finder)(enum gpu_method method, const char *node);

char *gpu_cards_describe(const struct gpu_cards *cards)
{
    char *text = NULL;
    size_t size;
    FILE *out = xopen_memstream(&text, &size);
    for (size_t i = 0; i < cards->count; i++) {
        size_t earlier = 0, alike = 0;
        for (size_t j = 0; j < cards->count; j++)
            *(j < i ? &earlier : &alike) += !strcmp(cards->items[i].type, cards->items[j].type);
        if (!earlier)
            fprintf(out, "%sgpu:%s:%zu", i ? "," : "", cards->items[i].type, alike);
    }
    fclose(out);
    return text;
}

struct matching {
    struct load *load;
    const struct gpu_cards *cards;
    bool *taken;
    bool keeps_types; /* the configuration gives some */
    struct hardware hardware;
};

static const char *cores_near(const struct matching *matching, const struct gpu_card *card)
{
    const struct hardware *hardware = &matching->hardware;
    const struct cpu_layout *layout = &matching->load->conf.layout;
    uint32_t count = layout->sockets * layout->cores;
    AUTO_FREE bool *near = xcalloc(count, sizeof *near);
    for (uint32_t core = 0; core < count; core++)
        near[core] = cpu_mask_has(&card->near_cpus,
                                  hardware->linux_cpu[hardware_cpu_index(hardware, core, 0)]);
    AUTO_FREE char *list = ranges_text(near, count);
    return *list ? load_keep(matching->load, list) : NULL;
}

static bool fits(const struct gres_piece *piece, const struct gpu_card *card)
{
    if (piece->files)
        return strcmp(piece->files, card->files) == 0;
    return !piece->record.type || strcasestr(card->type, piece->record.type);
}

/* A type takes the card with the longest name first, and otherwise the files decide. */
static bool goes_before(const struct gpu_card *a, const struct gpu_card *b, bool by_type)
{
    if (by_type && strlen(a->type) != strlen(b->type))
        return strlen(a->type) > strlen(b->type);
    return ((by_type ? strcmp(a->type, b->type) : 0) ?: strverscmp(a->files, b->files)) < 0;
}

static const struct gpu_card *take_card(struct matching *matching, const struct gres_piece *piece)
{
    const struct gpu_card *items = matching->cards->items, *best = NULL;
    for (size_t i = 0; i < matching->cards->count; i++)
        if (!matching->taken[i] && fits(piece, &items[i]) &&
            (!best || goes_before(&items[i], best, piece->record.type)))
            best = &items[i];
    if (best)
        matching->taken[best - items] = true;
    return best;
}

static bool differ(const char *given, const char *found)
{
    return given && found && strcmp(given, found) != 0;
}

static int contradict(struct load *load, const struct gres_piece *piece, const char *key,
                      const char *given, const char *found, const char *outcome, struct err *err)
{
    struct setting setting = { key, given, .file = piece->place.file, .line = piece->place.line };
    AUTO_FREE char *reason =
        xasprintf("AutoDetect finds %s=%s for %s, so %s", key, found, piece->files, outcome);
    return load_add_finding(load, &setting, reason, false, err);
}

static int fill_piece(struct matching *matching, struct gres_piece *piece,
                      const struct gpu_card *card, struct err *err)
{
    static const char LOST[] = "that GPU is left out";
    struct load *load = matching->load;
    struct node_gres *record = &piece->record;
    const char *cores = cores_near(matching, card);
    const char *links = *card->links ? load_keep(load, card->links) : NULL;
    piece->files = load_keep(load, card->files);
    piece->card = card;
    if (record->type &&
        !strcasestr(card->type, record->type)) /* stock then takes the line as it is */
        return contradict(load, piece, "Type", record->type, card->type,
                          "jobs may get another card than they ask for", err);
    bool has_other_cores = differ(piece->near_cores, cores);
    if (has_other_cores && matching->cards->method == DETECT_NVIDIA) {
        has_other_cores = false;
        if (contradict(load, piece, "Cores", record->cores, cores, "those are used", err) < 0)
            return -1;
    }
    if (has_other_cores || differ(record->links, links))
        record->count = 0;
    if (has_other_cores)
        return contradict(load, piece, "Cores", record->cores, cores, LOST, err);
    if (differ(record->links, links))
        return contradict(load, piece, "Links", record->links, links, LOST, err);

    uint32_t vendor = matching->cards->method == DETECT_RSMI ? GRES_ENV_RSMI : GRES_ENV_NVML;
    if (record->flags & GRES_ENV_DEFAULT)
        record->flags = (record->flags & ~(GRES_ENV_ALL | GRES_ENV_DEFAULT)) | vendor;
    record->flags |= GRES_HAS_FILE | GRES_DETECTED;
    record->flags |= card->is_mig ? GRES_HAS_MULTIPLE_FILES | GRES_MIG : 0;
    record->cores = piece->near_cores = cores ?: piece->near_cores;
    record->links = links;
    record->unique_id = vendor == GRES_ENV_NVML ? load_keep(load, card->id) : NULL;
    if (!record->type && matching->keeps_types)
        record->type = load_keep(load, card->type);
    return 0;
}

/* Those with a file choose first, and then the longest types, so that k20 does not take a k20m. */
static size_t claim_of(const struct gres_piece *piece)
{
    return piece->files ? SIZE_MAX : strlen(piece->record.type ?: "");
}

static int by_claim(const void *left, const void *right)
{
    const struct gres_piece *a = left, *b = right;
    return (claim_of(a) < claim_of(b)) - (claim_of(a) > claim_of(b))
               ?: strcmp(a->record.type ?: "", b->record.type ?: "");
}

/* The -1 stands where the vendor's library counts the card. */
static size_t position_in_links(const char *links)
{
    const char *own = links ? strstr(links, "-1") : NULL;
    size_t position = own ? 0 : SIZE_MAX;
    for (; own && links < own; links++)
        position += *links == ',';
    return position;
}

static int by_links_and_file(const void *left, const void *right)
{
    const struct gres_piece *a = left, *b = right;
    size_t first = position_in_links(a->record.links), second = position_in_links(b->record.links);
    return (first > second) - (first < second) ?: strverscmp(a->files ?: "", b->files ?: "");
}

int gres_match_cards(struct load *load, struct gres_pieces *gpus, const struct gpu_cards *cards,
                     struct err *err)
{
    AUTO_FREE bool *taken = xcalloc(cards->count, sizeof *taken);
    struct matching matching = { load, cards, taken };
    if (!gpus->count)
        return 0;
    if (hardware_detect(&matching.hardware, &load->conf, err) < 0)
        return -1;
    qsort(gpus->items, gpus->count, sizeof *gpus->items, by_claim);
    for (size_t i = 0; i < gpus->count; i++)
        matching.keeps_types |= gpus->items[i].record.type != NULL;
    int status = 0;
    for (size_t i = 0; status == 0 && i < gpus->count; i++) {
        const struct gpu_card *card = take_card(&matching, &gpus->items[i]);
        status = card ? fill_piece(&matching, &gpus->items[i], card, err) : 0;
    }
    qsort(gpus->items, gpus->count, sizeof *gpus->items, by_links_and_file);
    hardware_clear(&matching.hardware);
    return status;
}
