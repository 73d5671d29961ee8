/* What the gres*.c files share while the generic resources are being read. */
#pragma once

#include "slurmd/conf/gres.h"
#include "slurmd/conf/keys.h"

#include <strings.h>

#define GRES_ENV_ALL (GRES_ENV_NVML | GRES_ENV_RSMI | GRES_ENV_OPENCL | GRES_ENV_ONEAPI)

extern const struct key gres_keys[];

/* These hand out parts of a GPU. */
static inline bool gres_is_shared(const char *name)
{
    return strcasecmp(name, "mps") == 0 || strcasecmp(name, "shard") == 0;
}

/* A line of gres.conf that is for this node. */
struct gres_line {
    struct setting place; /* its Name= */
    struct node_gres record;
    struct strv files;
    const char *near_cores; /* as gres_unit.cores; the record has the text as it was written */
    bool names_node;        /* such lines are used after the others */
    bool used;
};

struct gres_lines {
    struct gres_line *items;
    size_t count;
    enum gpu_method method;
    bool names_method; /* if only as "off" */
};

/* An entry of Gres=, such as gpu:a100:2. */
struct gres_entry {
    const char *name, *type; /* the type may be NULL */
    uint64_t count;
};

struct gres_entries {
    struct gres_entry *items;
    size_t count;
};

/* What an entry takes of one line; or the rest of it, which has no files. */
struct gres_piece {
    struct setting place;
    struct node_gres record;
    const char *files; /* with commas between them; or NULL */
    const char *near_cores;
    const struct gpu_card *card;
};

struct gres_pieces {
    struct gres_piece *items;
    size_t count;
};

/* gres_pieces.c */
void gres_pieces_add(struct gres_pieces *pieces, struct gres_piece piece);
void gres_cut_pieces(struct load *load, struct gres_entry entry, struct gres_lines *lines,
                     struct gres_pieces *pieces);
/* Into pieces of one unit each. */
void gres_split_pieces(struct load *load, struct gres_pieces *pieces);
/* The files of each of its units. */
struct strv gres_piece_units(const struct gres_piece *piece);

/* gres_detect.c. For single GPUs. One that contradicts its card is left with a count of 0. */
int gres_match_cards(struct load *load, struct gres_pieces *gpus, const struct gpu_cards *cards,
                     struct err *err);

/* gres_shares.c. Replaces the pieces, of which there are some, with one for each single GPU. */
int gres_share_gpus(struct load *load, struct gres_pieces *pieces, const struct gres_pieces *gpus,
                    struct err *err);

/* gres_units.c */
void gres_add_record(struct load *load, const struct gres_piece *piece);
int gres_add_units(struct load *load, struct gres_kind *kind, const struct gres_piece *piece,
                   struct err *err);

/* gres_file.c. A missing file has no lines. */
int gres_read_lines(struct load *load, struct gres_lines *lines, struct err *err);
void gres_lines_clear(struct gres_lines *lines);
/* For shard or mps, with this text of Flags=. */
uint32_t gres_sharing_flags(const char *name, const char *text);

/* gres_values.c. An error gives the cause alone. */
int gres_parse_count(const char *text, uint64_t *count, struct err *err);
int gres_parse_files(const char *text, size_t most, struct strv *files, struct err *err);
int gres_check_links(const char *text, struct err *err);
/* Entries of one name and type are added up. The caller frees the items, also on failure. */
int gres_parse_entries(struct load *load, const struct setting *gres, struct gres_entries *entries,
                       struct err *err);
