/* plugstack.conf: the SPANK plugins, in order. Only a host loads them. */
#include "common/alloc.h"
#include "common/text.h"
#include "slurmd/conf/load.h"

#include <glob.h>
#include <string.h>

#define SPACE " \t\r"

enum {
    MAX_PLUGINS = 64
};

static int read_file(struct load *load, const char *path, int depth, struct err *err);

static int read_includes(struct load *load, const struct setting *line, int depth, struct err *err)
{
    if (depth == CONF_DEEPEST_INCLUDE)
        return err_set(err, 0, "%s:%u: includes nest more than %d deep", line->file, line->line,
                       CONF_DEEPEST_INCLUDE);
    AUTO_FREE char *pattern = path_beside(line->file, line->value);
    __attribute__((cleanup(globfree))) glob_t found = { 0 };
    if (glob(pattern, 0, NULL, &found) == GLOB_NOSPACE)
        return err_set(err, ENOMEM, "%s:%u: include", line->file, line->line);
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (!reader_finds_nothing(found.gl_pathv[i]) &&
            read_file(load, found.gl_pathv[i], depth + 1, err) < 0)
            return -1;
    return 0;
}

static int add_plugin(struct load *load, struct setting *line, bool required, struct err *err)
{
    if (load->conf.plugins.count == MAX_PLUGINS)
        return err_set(err, 0, "%s:%u: more than %d plugins", line->file, line->line, MAX_PLUGINS);
    char *words;
    size_t size;
    FILE *out = xopen_memstream(&words, &size);
    fprintf(out, "%s %s", required ? "required" : "optional", line->value);
    for (const char *word; (word = strtok_r(NULL, SPACE, &line->rest));)
        fprintf(out, " %s", word);
    fclose(out);
    strv_take(&load->conf.plugins, words);
    if (size > CONF_LONGEST_VALUE)
        return err_set(err, 0, "%s:%u: the line is longer than %d bytes", line->file, line->line,
                       CONF_LONGEST_VALUE);
    return 0;
}

static int read_line(struct load *load, struct setting *line, int depth, struct err *err)
{
    *strchrnul(line->rest, '#') = '\0';
    line->key = strtok_r(line->rest, SPACE, &line->rest);
    if (!line->key)
        return 0;
    line->value = strtok_r(NULL, SPACE, &line->rest) ?: "";
    bool includes = strcasecmp(line->key, "include") == 0;
    bool required = strcasecmp(line->key, "required") == 0;
    if (!*line->value || (!includes && !required && strcasecmp(line->key, "optional") != 0)) {
        load_add_slip(load, line,
                      "expected required, optional or include, and a file, so the "
                      "line is ignored");
        return 0;
    }
    if (includes)
        return read_includes(load, line, depth, err);
    return add_plugin(load, line, required, err);
}

static int read_file(struct load *load, const char *path, int depth, struct err *err)
{
    char *text = reader_text(&load->reader, path, err);
    if (!text)
        return -1;
    if (text_starts_with(text, BYTE_ORDER_MARK))
        text += strlen(BYTE_ORDER_MARK);
    for (struct setting line = { .file = path, .line = 1 }; text; line.line++) {
        line.rest = strsep(&text, "\n");
        if (read_line(load, &line, depth, err) < 0)
            return -1;
    }
    return 0;
}

int plugstack_read(struct load *load, struct err *err)
{
    AUTO_FREE char *path = path_beside(load->conf.path, load->plugstack ?: "plugstack.conf");
    return reader_finds_nothing(path) ? 0 : read_file(load, path, 0, err);
}
