/* The syntax that Slurm's files share: comments, continued lines, Include and Key=Value. */
#pragma once

#include "common/err.h"
#include "common/strv.h"

#define CONF_MAX_BYTES (64 * MIB) /* in all files together */
#define CONF_MAX_FILES 4096
#define CONF_DEEPEST_INCLUDE 16

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct setting {
    const char *key;
    const char *value;
    char *rest; /* of the line */
    const char *file;
    unsigned line;
};

/* Takes the first setting of a line. The reader puts the file and line in front of an error. */
typedef int line_handler(void *context, struct setting *first, struct err *err);

/* Settings point into it, and last until reader_clear. */
struct reader {
    void (*passed_over)(struct reader *reader, const struct setting *include, const char *why);
    const char *main_path;    /* slurm.conf */
    const char *cluster_name; /* for %c in an Include */
    bool skips_globs;         /* DebugFlags=GLOB_SILENCE, once slurm.conf is read */
    uint32_t hash;            /* of everything read so far */
    size_t bytes;
    size_t files;
    struct strv kept;
};

int reader_read(struct reader *reader, const char *path, line_handler *handle, void *context,
                struct err *err);
void reader_clear(struct reader *reader);

/* Moves `setting` on to the next one of its line. Returns 1, 0 at the end of the line, or -1. */
int reader_next(struct setting *setting, struct err *err);
/* Fails if more follows `setting` on its line. */
int reader_expect_end(const struct setting *setting, struct err *err);

/* Whether an optional file is missing, or is such as /dev/null or a folder, which Slurm passes. */
bool reader_finds_nothing(const char *path);
/* The text of a regular file, counted against the limits and kept until reader_clear; or NULL. */
char *reader_text(struct reader *reader, const char *path, struct err *err);

/* `name`, made relative to the folder that holds `file`. The caller frees it. */
char *path_beside(const char *file, const char *name);
/* `text` with the first `mark` replaced. The caller frees it. */
char *replace_first(const char *text, const char *mark, const char *replacement);
