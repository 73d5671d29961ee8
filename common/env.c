#include "common/env.h"

#include "common/alloc.h"

#include <stdarg.h>
#include <string.h>

/* `name` ends at a NUL or at '='. */
static char **find(const struct strv *env, const char *name)
{
    size_t length = strcspn(name, "=");
    for (size_t i = 0; i < env->count; i++)
        if (strncmp(env->items[i], name, length) == 0 && env->items[i][length] == '=')
            return &env->items[i];
    return NULL;
}

const char *env_get(const struct strv *env, const char *name)
{
    char **entry = find(env, name);
    return entry ? strchr(*entry, '=') + 1 : NULL;
}

static void replace(struct strv *env, char *entry)
{
    char **old = find(env, entry);
    if (!old) {
        strv_take(env, entry);
        return;
    }
    free(*old);
    *old = entry;
}

void env_put(struct strv *env, const char *entry)
{
    replace(env, xstrdup(entry));
}

void env_set(struct strv *env, const char *name, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *value = xvasprintf(format, args);
    va_end(args);
    replace(env, xasprintf("%s=%s", name, value));
}

void env_set_if(struct strv *env, const char *name, const char *text)
{
    if (text)
        env_set(env, name, "%s", text);
}

void env_unset(struct strv *env, const char *name)
{
    char **kept = find(env, name);
    if (!kept)
        return;
    size_t length = strcspn(*kept, "=") + 1;
    AUTO_FREE char *first = *kept;
    for (char **entry = kept + 1; *entry; entry++) {
        if (strncmp(*entry, first, length) == 0)
            free(*entry);
        else
            *kept++ = *entry;
    }
    *kept = NULL;
    env->count = kept - env->items;
}
