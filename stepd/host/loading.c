/* Finds and loads the plugins, and Slurm's library for those that expect it to be there. */
#include "common/alloc.h"
#include "common/log.h"
#include "stepd/host/host.h"

#include <dlfcn.h>
#include <glob.h>
#include <link.h>
#include <string.h>
#include <utlist.h>

/* As plugin_version has them, without the last part. */
enum {
    OLDEST_RELEASE = 22 << 8 | 5,
    NEWEST_RELEASE = 26 << 8 | 5
};

/* The caller frees it. */
static char *find_file(const char *name, const char *folders)
{
    if (*name == '/')
        return xstrdup(name);
    AUTO_FREE char *copy = xstrdup(folders);
    for (char *rest = copy, *folder; (folder = strtok_r(rest, ":", &rest));) {
        AUTO_FREE char *pattern = xasprintf("%s/%s", folder, name);
        __attribute__((cleanup(globfree))) glob_t found = { 0 };
        if (glob(pattern, 0, NULL, &found) == 0)
            return xstrdup(found.gl_pathv[0]);
    }
    return NULL;
}

static void start_slurm_library(void *library, const struct stack_spec *stack)
{
    static void (*started)(const char *);
    void (*start)(const char *) = library ? dlsym(library, "slurm_init") : NULL;
    if (!start || start == started)
        return;
    started = start;
    note_whereabouts("libslurm", "slurm_init");
    start(stack->slurm_conf);
}

/* As under stock, a symbol may stay missing: only srun may ever need it. */
static void *open_library(const char *path, const struct stack_spec *stack, struct err *err)
{
    note_whereabouts(basename(path), "the loading");
    void *library = dlopen(path, RTLD_NOW);
    if (!library && strstr(dlerror(), "undefined symbol")) {
        AUTO_FREE char *slurm = find_file("libslurmfull.so", stack->folders);
        start_slurm_library(slurm ? dlopen(slurm, RTLD_LAZY | RTLD_GLOBAL) : NULL, stack);
        note_whereabouts(basename(path), "the loading");
    }
    if (!library && !(library = dlopen(path, RTLD_LAZY)))
        err_fill(err, 0, "%s", dlerror());
    if (!dlsym(RTLD_DEFAULT, "slurm_init")) /* it may be linked with the library */
        start_slurm_library(library, stack);
    note_whereabouts(NULL, NULL);
    return library;
}

static int identify(struct plugin *plugin, struct err *err)
{
    const uint32_t *version = dlsym(plugin->library, "plugin_version");
    const char *type = dlsym(plugin->library, "plugin_type");
    plugin->name = dlsym(plugin->library, "plugin_name");
    if (!version || !type || !plugin->name || strcmp(type, "spank") != 0)
        return err_set(err, 0, "%s is no SPANK plugin", plugin->path);
    plugin->version = *version;
    unsigned year = *version >> 16 & 0xff, month = *version >> 8 & 0xff, fix = *version & 0xff;
    size_t size = sizeof *plugin->version_texts;
    snprintf(plugin->version_texts[0], size, "%u.%02u.%u", year, month, fix);
    snprintf(plugin->version_texts[1], size, "%u", year);
    snprintf(plugin->version_texts[2], size, "%02u", month);
    snprintf(plugin->version_texts[3], size, "%u", fix);
    if (*version >> 8 < OLDEST_RELEASE || *version >> 8 > NEWEST_RELEASE)
        return err_set(err, 0, "%s was built for Slurm %s, and not for one from 22.05 to 26.05",
                       plugin->path, plugin->version_texts[0]);
    return 0;
}

static int load(struct plugin *plugin, const char *line, const struct stack_spec *stack,
                struct err *err)
{
    AUTO_FREE char *words = xstrdup(line);
    char *rest = words;
    plugin->is_required = strcmp(strsep(&rest, " "), "required") == 0;
    const char *name = strsep(&rest, " ") ?: "";
    while (rest)
        strv_add(&plugin->arguments, strsep(&rest, " "));
    if (!(plugin->path = find_file(name, stack->folders)))
        return err_set(err, 0, "%s is in none of %s; set PluginDir", name, stack->folders);
    plugin->library = open_library(plugin->path, stack, err);
    return plugin->library ? identify(plugin, err) : -1;
}

static void free_plugin(struct plugin **plugin)
{
    if (!*plugin)
        return;
    free((*plugin)->path);
    strv_clear(&(*plugin)->arguments);
    free(*plugin);
}

#define AUTO_PLUGIN __attribute__((cleanup(free_plugin)))

static bool is_loaded(const struct plugin *plugin)
{
    for (const struct plugin *other = host.plugins; other; other = other->next)
        if (other->library == plugin->library)
            return true;
    return false;
}

int plugins_load(const struct stack_spec *stack, struct err *err)
{
    for (size_t i = 0; i < stack->plugins.count; i++) {
        AUTO_PLUGIN struct plugin *plugin = NEW(struct plugin);
        if (load(plugin, stack->plugins.items[i], stack, err) < 0) {
            if (plugin->is_required)
                return err_wrap(err, "a required SPANK plugin cannot be loaded");
            log_at(host.context == CONTEXT_DAEMON ? LEVEL_WARNING : LEVEL_DEBUG,
                   "an optional SPANK plugin is left out: %s", err->text);
        } else if (!is_loaded(plugin)) {
            options_add_table(plugin);
            LL_APPEND(host.plugins, plugin);
            plugin = NULL;
        }
    }
    return 0;
}

/* The loader has made the addresses of this table absolute. */
static const void *dynamic_entry(const struct link_map *map, ElfW(Sxword) tag)
{
    const ElfW(Dyn) *entry = map->l_ld;
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return (const void *)entry->d_un.d_ptr; /* NOLINT(performance-no-int-to-ptr) */
}

/* Only functions can be missing from a library that has loaded. */
static char *list_missing(void *library)
{
    char *text;
    size_t size;
    FILE *out = xopen_memstream(&text, &size);
    struct link_map *map;
    dlinfo(library, RTLD_DI_LINKMAP, (void *)&map);
    const ElfW(Rela) *calls = dynamic_entry(map, DT_JMPREL);
    const ElfW(Sym) *symbols = dynamic_entry(map, DT_SYMTAB);
    const char *names = dynamic_entry(map, DT_STRTAB);
    for (size_t i = 0; i < (uintptr_t)dynamic_entry(map, DT_PLTRELSZ) / sizeof *calls; i++) {
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(calls[i].r_info)];
        const char *name = names + symbol->st_name;
        if (ELF64_ST_BIND(symbol->st_info) == STB_GLOBAL && !dlsym(library, name) &&
            !dlsym(RTLD_DEFAULT, name))
            fprintf(out, "%s%s", ftell(out) ? ", " : "", name);
    }
    fclose(out);
    return text;
}

void plugins_check(const struct stack_spec *stack)
{
    for (size_t i = 0; i < stack->plugins.count; i++) {
        struct err err;
        AUTO_PLUGIN struct plugin *plugin = NEW(struct plugin);
        int status = load(plugin, stack->plugins.items[i], stack, &err);
        AUTO_FREE char *missing = status < 0 ? NULL : list_missing(plugin->library);
        if (!missing)
            printf("%s %s\n", plugin->is_required ? "failed" : "warning", err.text);
        else if (*missing)
            printf("warning %s will crash if it calls what nothing provides: %s\n", plugin->path,
                   missing);
        else
            printf("ok %s loads, and was built for Slurm %s\n", plugin->path,
                   plugin->version_texts[0]);
        fflush(stdout);
    }
}
