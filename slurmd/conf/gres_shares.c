/* shard and mps: how many shares each GPU has. */
#include "common/alloc.h"
#include "slurmd/conf/gres_load.h"

#include <string.h>

static bool has_type(const struct gres_piece *gpu, const char *type)
{
    return !type || strcasecmp(gpu->record.type ?: "", type) == 0;
}

/* What does not divide evenly goes to the last. */
static void spread(const struct gres_piece *piece, const struct gres_pieces *gpus, uint64_t *shares)
{
    size_t takers = 0;
    for (size_t i = 0; i < gpus->count; i++)
        takers += has_type(&gpus->items[i], piece->record.type);
    const char *type = takers ? piece->record.type : NULL;
    takers = takers ?: gpus->count;
    uint64_t left = piece->record.count;
    for (size_t i = 0; takers && i < gpus->count; i++) {
        if (!has_type(&gpus->items[i], type))
            continue;
        uint64_t part = left / takers--;
        shares[i] += part;
        left -= part;
    }
}

static int give_to_files(struct load *load, const struct gres_piece *piece,
                         const struct gres_pieces *gpus, uint64_t *shares, struct err *err)
{
    AUTO_STRV struct strv files = gres_piece_units(piece);
    for (size_t each = 0; each < files.count; each++) {
        size_t i = 0;
        while (i < gpus->count && strcmp(gpus->items[i].files, files.items[each]) != 0)
            i++;
        struct setting file = piece->place;
        file.key = "File";
        file.value = files.items[each];
        if (i < gpus->count)
            shares[i] += piece->record.count / files.count;
        else if (load_add_finding(load, &file, "it is none of the node's GPUs, so it is not shared",
                                  false, err) < 0)
            return -1;
    }
    return 0;
}

int gres_share_gpus(struct load *load, struct gres_pieces *pieces, const struct gres_pieces *gpus,
                    struct err *err)
{
    AUTO_FREE uint64_t *shares = xcalloc(gpus->count + 1, sizeof *shares);
    struct gres_piece first = pieces->items[0];
    for (size_t i = 0; i < pieces->count; i++) {
        const struct gres_piece *piece = &pieces->items[i];
        if (piece->files && give_to_files(load, piece, gpus, shares, err) < 0)
            return -1;
        if (!piece->files && !first.files)
            spread(piece, gpus, shares);
    }
    pieces->count = 0;
    for (size_t i = 0; i < gpus->count; i++) {
        struct gres_piece piece = gpus->items[i];
        piece.record.name = first.record.name;
        piece.record.count = shares[i];
        piece.record.links = NULL;
        piece.record.flags |= first.record.flags & (GRES_SHARED | GRES_ONE_SHARING | GRES_EXPLICIT);
        gres_pieces_add(pieces, piece);
    }
    return 0;
}
