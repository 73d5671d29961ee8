/*
 * Fills each entry of Gres= from gres.conf and from what is detected. The order decides which
 * device a bit stands for.
 */
#include "common/alloc.h"
#include "slurmd/conf/gres_load.h"

#include <string.h>

struct merge {
    struct conf_gres *gres;
    struct load *load;
    struct setting wanted; /* this node's Gres= */
    struct gres_entries entries;
    struct gres_lines lines;
    struct gres_pieces gpus; /* those that have a file */
};

static void merge_clear(struct merge *merge)
{
    free(merge->entries.items);
    free(merge->gpus.items);
    gres_lines_clear(&merge->lines);
}

static void pieces_clear(struct gres_pieces *pieces)
{
    free(pieces->items);
}

#define AUTO_PIECES __attribute__((cleanup(pieces_clear)))

static bool asks_for(const struct merge *merge, const char *name)
{
    for (size_t i = 0; i < merge->entries.count; i++)
        if (strcmp(merge->entries.items[i].name, name) == 0 && merge->entries.items[i].count)
            return conf_gres_kind(merge->gres, name);
    return false;
}

/* Since Slurm 26.05, a new dynamic node that is told of no GPU has those that it finds. */
static bool takes_any_gpus(const struct merge *merge)
{
    const struct load *load = merge->load;
    for (size_t i = 0; i < merge->lines.count; i++)
        if (strcasecmp(merge->lines.items[i].record.name, "gpu") == 0)
            return false;
    for (size_t i = 0; i < merge->entries.count; i++)
        if (strcmp(merge->entries.items[i].name, "gpu") == 0)
            return false;
    return load->writes_own_line && !load->choice.only_told_gpus &&
           conf_gres_kind(merge->gres, "gpu");
}

static int add_found_gpus(struct merge *merge, struct err *err)
{
    struct conf *conf = &merge->load->conf;
    AUTO_FREE char *found = gpu_cards_describe(&merge->gres->cards);
    const char *line = conf->node_line, *given = strcasestr(line, " Gres=");
    int before = given ? (int)(strchr(given, '=') + 1 - line) : 0;
    before += given && line[before] == '"';
    AUTO_FREE char *longer = given ? xasprintf("%.*s%s,%s", before, line, found, line + before)
                                   : xasprintf("%s Gres=%s", line, found);
    conf->line_without_gpus = line;
    conf->node_line = load_keep(merge->load, longer);
    struct setting setting = { "Gres", found, .file = "AutoDetect", .line = 1 };
    return gres_parse_entries(merge->load, &setting, &merge->entries, err);
}

/* A node that is to have no GPUs loads no library. */
static int detect(struct merge *merge, struct err *err)
{
    bool takes_any = takes_any_gpus(merge);
    struct conf_gres *gres = merge->gres;
    if (takes_any || asks_for(merge, "gpu"))
        gres->method = takes_any && !merge->lines.names_method ? DETECT_FULL : merge->lines.method;
    if (gres->method && gpu_finder)
        gres->cards = gpu_finder(gres->method, merge->load->conf.node.name);
    gres->lacks_gpus = gres->cards.has_lost_some;
    return takes_any && gres->cards.count ? add_found_gpus(merge, err) : 0;
}

static struct gres_pieces pieces_of(struct merge *merge, const char *name)
{
    struct gres_pieces pieces = { 0 };
    for (size_t i = 0; i < merge->entries.count; i++)
        if (strcmp(merge->entries.items[i].name, name) == 0)
            gres_cut_pieces(merge->load, merge->entries.items[i], &merge->lines, &pieces);
    return pieces;
}

static int report_shortage(struct merge *merge, const char *name, struct err *err)
{
    const struct gpu_cards *cards = &merge->gres->cards;
    AUTO_FREE char *found = gpu_cards_describe(cards);
    AUTO_FREE char *detected =
        merge->gres->method && strcmp(name, "gpu") == 0
            ? xasprintf(", and AutoDetect=%s finds %s%s%s", gpu_method_name(merge->gres->method),
                        *found ? found : "no GPU", *cards->trouble ? ": " : "", cards->trouble)
            : xstrdup("");
    AUTO_FREE char *reason =
        xasprintf("the node will be drained, as gres.conf has too few files for it%s", detected);
    return merge->wanted.value ? load_add_finding(merge->load, &merge->wanted, reason, false, err)
                               : 0;
}

/* The controller needs a record for each GPU that is shared. */
static int arrange_gpus(struct merge *merge, struct gres_pieces *gpus, struct err *err)
{
    const struct gpu_cards *cards = &merge->gres->cards;
    if (cards->count || asks_for(merge, "shard") || asks_for(merge, "mps"))
        gres_split_pieces(merge->load, gpus);
    return cards->count ? gres_match_cards(merge->load, gpus, cards, err) : 0;
}

static int fill_kind(struct merge *merge, struct gres_kind *kind, struct err *err)
{
    bool is_gpu = strcmp(kind->name, "gpu") == 0, is_short = false;
    AUTO_PIECES struct gres_pieces pieces = pieces_of(merge, kind->name);
    if (is_gpu && arrange_gpus(merge, &pieces, err) < 0)
        return -1;
    for (const struct gres_piece *piece = pieces.items;
         piece && piece < pieces.items + pieces.count; piece++) {
        bool lacks_file = !piece->files && (is_gpu || kind->unit_count);
        bool is_lost = lacks_file || (is_gpu && !piece->record.count);
        is_short |= is_lost;
        if (is_lost)
            continue;
        gres_add_record(merge->load, piece);
        if (piece->record.count && gres_add_units(merge->load, kind, piece, err) < 0)
            return -1;
        if (is_gpu && !(piece->record.flags & GRES_COUNT_ONLY))
            gres_pieces_add(&merge->gpus, *piece);
    }
    merge->gres->lacks_gpus |= is_gpu && is_short && merge->gres->method;
    return is_short ? report_shortage(merge, kind->name, err) : 0;
}

static int fill_shared_kind(struct merge *merge, const struct gres_kind *kind, struct err *err)
{
    const struct gres_kind *gpu = conf_gres_kind(merge->gres, "gpu");
    AUTO_PIECES struct gres_pieces pieces = pieces_of(merge, kind->name);
    if (!pieces.count)
        return 0;
    bool is_short = !gpu || !merge->gpus.count ||
                    (pieces.items[0].files && !pieces.items[pieces.count - 1].files);
    if (gres_share_gpus(merge->load, &pieces, &merge->gpus, err) < 0)
        return -1;
    for (size_t i = 0; gpu && i < pieces.count; i++) {
        gres_add_record(merge->load, &pieces.items[i]);
        if (strcmp(kind->name, "mps") == 0)
            gpu->units[i].mps_shares = pieces.items[i].record.count;
    }
    return is_short ? report_shortage(merge, kind->name, err) : 0;
}

const struct gres_kind *conf_gres_kind(const struct conf_gres *gres, const char *name)
{
    for (size_t i = 0; i < gres->kind_count; i++)
        if (strcmp(gres->kinds[i].name, name) == 0)
            return &gres->kinds[i];
    return NULL;
}

static int list_kinds(struct conf_gres *gres, struct load *load, struct err *err)
{
    AUTO_FREE char *list = xstrdup(load->gres_names ?: "");
    for (char *rest = list, *name; (name = strsep(&rest, ", \t"));) {
        if (!*name || conf_gres_kind(gres, name))
            continue;
        if (gres->kind_count == GRES_MAX_LINES)
            return err_set(err, 0, "GresTypes has more than %d names", GRES_MAX_LINES);
        gres->kinds = xreallocarray(gres->kinds, gres->kind_count + 1, sizeof *gres->kinds);
        gres->kinds[gres->kind_count++] = (struct gres_kind){ load_keep(load, name) };
    }
    return 0;
}

static int report_leftovers(struct merge *merge, struct err *err)
{
    for (size_t i = 0; i < merge->entries.count; i++) {
        struct setting word = merge->wanted;
        word.value = merge->entries.items[i].name;
        if (!conf_gres_kind(merge->gres, word.value) &&
            load_add_finding(merge->load, &word, "GresTypes lacks this name, so it is ignored",
                             false, err) < 0)
            return -1;
    }
    for (size_t i = 0; i < merge->lines.count; i++) {
        const struct gres_line *line = &merge->lines.items[i];
        if (line->names_node && line->record.count &&
            load_add_finding(merge->load, &line->place,
                             "the node's Gres= does not take all of this line; the rest is ignored",
                             false, err) < 0)
            return -1;
    }
    return 0;
}

int conf_gres_read(struct conf_gres *gres, struct load *load, struct err *err)
{
    __attribute__((cleanup(merge_clear))) struct merge merge = {
        gres, load, *section_setting(&load->own_line, "Gres")
    };
    const struct setting *wanted = &merge.wanted;
    gres->constrained &= load->conf.task_cgroup;
    if (wanted->value && gres_parse_entries(load, wanted, &merge.entries, err) < 0)
        return err_wrap(err, "%s:%u: Gres=%.80s", wanted->file, wanted->line, wanted->value);
    if ((load->gres_names && gres_read_lines(load, &merge.lines, err) < 0) ||
        list_kinds(gres, load, err) < 0 || detect(&merge, err) < 0)
        return -1;
    for (size_t i = 0; i < gres->kind_count; i++)
        if (!gres_is_shared(gres->kinds[i].name) && fill_kind(&merge, &gres->kinds[i], err) < 0)
            return -1;
    for (size_t i = 0; i < gres->kind_count; i++)
        if (gres_is_shared(gres->kinds[i].name) &&
            fill_shared_kind(&merge, &gres->kinds[i], err) < 0)
            return -1;
    return report_leftovers(&merge, err);
}

void conf_gres_clear(struct conf_gres *gres)
{
    for (size_t i = 0; i < gres->kind_count; i++) {
        for (size_t unit = 0; unit < gres->kinds[i].unit_count; unit++)
            free(gres->kinds[i].units[unit].devices);
        free(gres->kinds[i].units);
    }
    free(gres->kinds);
    free(gres->records.items);
    free(gres->cards.items);
    strv_clear(&gres->record_files);
    strv_clear(&gres->devices);
}
