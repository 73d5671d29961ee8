/* Cuts from the lines of gres.conf what each entry of Gres= asks for. */
#include "common/alloc.h"
#include "slurmd/conf/gres_load.h"

#include <string.h>

void gres_pieces_add(struct gres_pieces *pieces, struct gres_piece piece)
{
    pieces->items = xreallocarray(pieces->items, pieces->count + 1, sizeof piece);
    pieces->items[pieces->count++] = piece;
}

struct strv gres_piece_units(const struct gres_piece *piece)
{
    struct strv units = { 0 };
    const char *between = piece->record.flags & GRES_HAS_MULTIPLE_FILES ? "" : ",";
    AUTO_FREE char *files = xstrdup(piece->files);
    for (char *rest = files, *unit; (unit = strsep(&rest, between));)
        strv_add(&units, unit);
    return units;
}

/* Of a line that is not taken whole, the first. Shares keep all their files. */
static const char *files_of(struct load *load, const struct gres_line *line, uint64_t count)
{
    bool keeps_all = line->record.flags & (GRES_HAS_MULTIPLE_FILES | GRES_SHARED);
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = xopen_memstream(&text, &size);
    for (size_t i = 0; i < line->files.count && (keeps_all || i < count); i++)
        fprintf(out, "%s%s", i ? "," : "", line->files.items[i]);
    fclose(out);
    return *text ? load_keep(load, text) : NULL;
}

/* Takes from the line as much as the entry lacks. An entry without a type drops the line's. */
static struct gres_piece cut(struct load *load, struct gres_entry *entry, struct gres_line *line)
{
    struct node_gres record = line->record;
    record.name = entry->name;
    record.count = MIN(record.count, entry->count);
    record.type = entry->type ? record.type : NULL;
    entry->count -= record.count;
    line->record.count -= record.count;
    line->used = true;
    return (struct gres_piece){ line->place, record, files_of(load, line, record.count),
                                line->near_cores };
}

static bool can_fill(const struct gres_line *line, const struct gres_entry *entry)
{
    return !line->used && strcasecmp(line->record.name, entry->name) == 0 &&
           (!entry->type || strcasecmp(line->record.type ?: "", entry->type) == 0);
}

/* For what no line gives. GPUs have the variables that the first line of theirs chose. */
static uint32_t usual_flags(const struct gres_lines *lines, const char *name)
{
    if (gres_is_shared(name))
        return gres_sharing_flags(name, "");
    if (strcmp(name, "gpu") != 0)
        return strcmp(name, "nic") ? GRES_COUNT_ONLY : 0;
    for (size_t i = 0; i < lines->count; i++)
        if (strcasecmp(lines->items[i].record.name, name) == 0)
            return lines->items[i].record.flags & ~(GRES_HAS_FILE | GRES_HAS_MULTIPLE_FILES);
    return GRES_ENV_ALL | GRES_ENV_DEFAULT;
}

void gres_cut_pieces(struct load *load, struct gres_entry entry, struct gres_lines *lines,
                     struct gres_pieces *pieces)
{
    for (int names_node = 0; names_node <= 1; names_node++)
        for (size_t i = 0; entry.count && i < lines->count; i++)
            if (lines->items[i].names_node == names_node && can_fill(&lines->items[i], &entry))
                gres_pieces_add(pieces, cut(load, &entry, &lines->items[i]));
    struct node_gres rest = { .name = entry.name,
                              .type = entry.type,
                              .count = entry.count,
                              .flags = usual_flags(lines, entry.name) };
    if (entry.count)
        gres_pieces_add(pieces,
                        (struct gres_piece){ *section_setting(&load->own_line, "Gres"), rest });
}

void gres_split_pieces(struct load *load, struct gres_pieces *pieces)
{
    struct gres_pieces singles = { 0 };
    for (size_t i = 0; i < pieces->count; i++) {
        struct gres_piece piece = pieces->items[i];
        AUTO_STRV struct strv units = piece.files ? gres_piece_units(&piece) : (struct strv){ 0 };
        uint64_t count = piece.record.count;
        piece.record.count = 1;
        for (size_t unit = 0; unit < count && singles.count <= GRES_MAX_FILES; unit++) {
            piece.files = units.count ? load_keep(load, units.items[unit]) : NULL;
            gres_pieces_add(&singles, piece);
        }
    }
    free(pieces->items);
    *pieces = singles;
}
