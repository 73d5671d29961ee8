#include "stepd/task/container.h"

#include "common/alloc.h"

#include <string.h>

static const char HARMLESS[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./+-";

/* `quote` is the one that the site's text has open here, or 0. */
static void put_word(FILE *out, const char *word, char quote)
{
    if (*word && !word[strspn(word, HARMLESS)]) {
        fputs(word, out);
        return;
    }
    fprintf(out, "%.1s'", (char[]){ quote, 0 });
    for (; *word; word++)
        if (*word == '\'')
            fputs("'\\''", out);
        else
            fputc(*word, out);
    fprintf(out, "'%.1s", (char[]){ quote, 0 });
}

/* NULL for a letter that stands for nothing. */
static char *value_of(char letter, const struct task *task, const struct container_names *names)
{
    const struct step_spec *spec = task->spec;
    const struct accepted *step = &spec->accepted.accepted;
    /* clang-format off */
    switch (letter) {
    case 'b': return xstrdup(names->bundle ?: spec->container.bundle);
    case 'r': return xstrdup(names->root ?: spec->container.bundle);
    case 'e': return xasprintf("%s/environment", names->folder ?: "");
    case 'm': return xstrdup(names->folder ?: "");
    case 'j': return xasprintf("%u", step->id.job);
    case 's': return xasprintf("%u", step->id.step);
    case 't': return xasprintf("%u", task->index);
    case 'p': return xasprintf("%d", names->folder ? getpid() : 0);
    case 'n': return xstrdup(spec->node);
    case 'u': return xstrdup(spec->user.name ?: "");
    case 'U': return xasprintf("%u", step->uid);
    case 'Z': return xstrdup(spec->work_dir);
    default:  return NULL;
    }
    /* clang-format on */
}

char *container_expand(const char *pattern, const struct task *task,
                       const struct container_names *names, bool is_command)
{
    char *text, quote = 0;
    size_t size;
    FILE *out = xopen_memstream(&text, &size);
    for (const char *at = pattern; *at; at++) {
        AUTO_FREE char *value = *at == '%' ? value_of(at[1], task, names) : NULL;
        if (value && is_command) {
            put_word(out, value, quote);
            at++;
        } else if (value) {
            fputs(value, out);
            at++;
        } else if (*at == '%' && at[1] == '@') {
            for (char **word = names->command; word && *word; word++) {
                fputs(word == names->command ? "" : " ", out);
                put_word(out, *word, quote);
            }
            at++;
        } else if (*at == '\\' && quote != '\'' && at[1]) {
            fprintf(out, "%.2s", at++);
        } else {
            if ((*at == '\'' || *at == '"') && (!quote || quote == *at))
                quote = quote ? '\0' : *at;
            fputc(*at, out);
            at += *at == '%' && at[1] == '%';
        }
    }
    fclose(out);
    return text;
}

char *container_folder(const struct task *task)
{
    const struct step_spec *spec = task->spec;
    AUTO_FREE char *parent =
        container_expand(spec->container.parent, task, &(struct container_names){ 0 }, false);
    return xasprintf("%s/%s", parent, spec->tasks[task->index].container_name);
}
