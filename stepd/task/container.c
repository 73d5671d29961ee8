#include "stepd/task/container.h"

#include "common/alloc.h"

#include <string.h>
#include <sys/stat.h>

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

/* Whether the user can have a folder there, and no other user could then put another in its place.
 */
static bool is_usable(const char *path)
{
    struct stat last = { 0 }, link;
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        AUTO_FREE char *part = xstrndup(path, end - path);
        if (lstat(part, &link) < 0)
            return errno == ENOENT && last.st_uid == getuid();
        if (stat(part, &last) < 0 || (link.st_uid && link.st_uid != getuid()) ||
            (last.st_uid && last.st_uid != getuid()))
            return false;
    }
    return *path == '/' && access(path, W_OK | X_OK) == 0;
}

char *container_folder(const struct task *task)
{
    const struct container_spec *oci = &task->spec->container;
    AUTO_FREE char *wanted =
        container_expand(oci->parent ?: "", task, &(struct container_names){ 0 }, false);
    return xasprintf("%s/%s", is_usable(wanted) ? wanted : oci->usual_parent,
                     task->spec->tasks[task->index].container_name);
}
