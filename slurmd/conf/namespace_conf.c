/* job_container.conf, and what it has in common with namespace.yaml. */
#include "common/alloc.h"
#include "common/file.h"
#include "proto/hostlist.h"
#include "slurmd/conf/keys.h"
#include "stepd/shared/surroundings.h"

#include <string.h>
#include <sys/stat.h>

enum {
    MAX_FOLDERS = 64,
    USUAL_SECONDS = 10
};

/* What goes with a NodeName or a BasePath counts for more than what stands alone. */
struct reading {
    struct load *load;
    struct section alone, bound, line;
};

static void reading_clear(struct reading *reading)
{
    section_clear(&reading->alone);
    section_clear(&reading->bound);
    section_clear(&reading->line);
}

static int take_line(void *context, struct setting *part, struct err *err)
{
    struct reading *reading = context;
    struct section *line = &reading->line;
    memset(line->given, 0, line->size * sizeof *line->given);
    int more = 1;
    for (; more > 0; more = reader_next(part, err)) {
        const struct key *key = section_find(line, part->key);
        if (!key)
            return err_set(err, 0, "unknown key %.60s", part->key);
        section_set(line, key, part);
    }
    const char *nodes = section_value(line, "NodeName");
    if (more < 0 || (nodes && hostlist_index(nodes, reading->load->conf.node.name, err) < 0))
        return more == 0 && err->code == ENOENT ? 0 : -1;
    struct section *to =
        nodes || section_value(line, "BasePath") ? &reading->bound : &reading->alone;
    for (size_t i = 0; i < line->size; i++)
        if (line->given[i].value)
            to->given[i] = line->given[i];
    return 0;
}

static int read_conf(struct load *load, const char *path, struct setting *place, struct err *err)
{
    __attribute__((cleanup(reading_clear))) struct reading reading = {
        load, section_new(namespace_keys), section_new(namespace_keys), section_new(namespace_keys)
    };
    if (reader_read(&load->reader, path, take_line, &reading, err) < 0 ||
        section_apply(&reading.alone, load, err) < 0 ||
        section_apply(&reading.bound, load, err) < 0)
        return -1;
    const struct setting *own = section_setting(&reading.bound, "NodeName");
    if (own->value && !load->conf.namespace.base)
        return err_set(err, 0, "%s:%u: expected a BasePath, which may be none", own->file,
                       own->line);
    const struct setting *folders = section_setting(&reading.bound, "Dirs");
    folders = folders->value ? folders : section_setting(&reading.alone, "Dirs");
    *place = folders->value ? *folders : *section_setting(&reading.bound, "BasePath");
    return 0;
}

/*
 * Nodes that share a base would remove each other's files. Some builds of Slurm give each a folder
 * in it, which is then still there.
 */
static char *own_part_of(const struct load *load, const char *base)
{
    AUTO_STRV struct strv names = { 0 };
    bool is_shared = load->conf.shares_host;
    folder_list(base, &names, &(struct err){ 0 });
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        AUTO_FREE char *path = xasprintf("%s/%s", base, name);
        struct stat status;
        is_shared |= name[strspn(name, "0123456789")] && conf_find_node(&load->conf, name) &&
                     lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == 0;
    }
    return is_shared ? xasprintf("%s/%s", base, load->conf.node.name) : xstrdup(base);
}

int namespace_add_folder(struct load *load, const char *path, const char *backing,
                         const char *options, struct err *err)
{
    struct conf_namespace *conf = &load->conf.namespace;
    if (*path != '/')
        return err_set(err, 0, "the private folder %.80s is no full path", path);
    for (size_t i = 0; i < conf->folders.count; i++)
        if (strcmp(conf->folders.items[i], path) == 0)
            return 0;
    if (conf->folders.count == MAX_FOLDERS)
        return err_set(err, 0, "more than %d private folders", MAX_FOLDERS);
    backing = strcmp(path, "/dev/shm") == 0 ? BACKED_BY_TMPFS : backing ?: "";
    strv_add(&conf->folders, path);
    strv_take(&conf->backings, *backing == '/' ? own_part_of(load, backing) : xstrdup(backing));
    strv_add(&conf->options, options ?: "");
    return 0;
}

static int finish(struct load *load, struct err *err)
{
    struct conf_namespace *conf = &load->conf.namespace;
    if (conf->base && strncasecmp(conf->base, "none", strlen("none")) == 0)
        conf->base = NULL;
    if (!conf->base) {
        conf->wraps_steps = false;
        return 0;
    }
    if (*conf->base != '/')
        return err_set(err, 0, "the base %.80s is no full path", conf->base);
    AUTO_FREE char *list =
        xstrdup(conf->folders.count ? "" : load->private_folders ?: "/tmp,/dev/shm");
    for (char *rest = list, *path; (path = strtok_r(rest, ", \t", &rest));)
        if (namespace_add_folder(load, path, NULL, NULL, err) < 0)
            return -1;
    size_t length = strlen(conf->base);
    for (size_t i = 0; i < conf->folders.count; i++) {
        const char *path = conf->folders.items[i];
        if (strncmp(path, conf->base, length) == 0 && (!path[length] || path[length] == '/'))
            return err_set(err, 0, "the private folder %.80s lies in the base", path);
    }
    AUTO_FREE char *own = own_part_of(load, conf->base);
    conf->makes_base |= strcmp(own, conf->base) != 0 && !file_is_missing(conf->base);
    conf->base = load_keep(load, own);
    conf->script_seconds = conf->script_seconds ?: USUAL_SECONDS;
    conf->epilog_seconds = conf->epilog_seconds ?: USUAL_SECONDS;
    return 0;
}

int namespace_read(struct load *load, struct err *err)
{
    bool is_linux = load->conf.namespace.is_linux;
    if (!is_linux && !load->has_namespace)
        return 0;
    AUTO_FREE char *path =
        path_beside(load->conf.path, is_linux ? "namespace.yaml" : "job_container.conf");
    struct setting place = { .file = path, .line = 1 };
    load->conf.namespace.wraps_steps = is_linux;
    if (is_linux ? namespace_read_yaml(load, path, err) < 0
                 : read_conf(load, path, &place, err) < 0)
        return -1;
    return finish(load, err) < 0 ? err_wrap(err, "%s:%u", place.file, place.line) : 0;
}
