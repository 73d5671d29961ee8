/* Reads the lines of gres.conf that are for this node. */
#include "common/alloc.h"
#include "proto/hostlist.h"
#include "slurmd/conf/gres_load.h"

#include <string.h>

/* clang-format off */
const struct key gres_keys[] = {
    { "NodeName", KEY_HONOURED }, { "Name", KEY_HONOURED }, { "Type", KEY_HONOURED },
    { "File", KEY_HONOURED }, { "Files", KEY_HONOURED }, { "MultipleFiles", KEY_HONOURED },
    { "Count", KEY_HONOURED }, { "Cores", KEY_HONOURED }, { "CPUs", KEY_HONOURED },
    { "Link", KEY_HONOURED }, { "Links", KEY_HONOURED },
    { "AutoDetect=off", KEY_HONOURED },
    { "AutoDetect=nvml", KEY_HONOURED, .anywhere = true },
    { "AutoDetect=nvidia", KEY_HONOURED, .anywhere = true },
    { "AutoDetect=rsmi", KEY_HONOURED, .anywhere = true },
    { "AutoDetect=full", KEY_HONOURED, .anywhere = true },
    { "AutoDetect=*", KEY_UNSUPPORTED,
      "drover detects only NVIDIA's and AMD's GPUs: name each of the others with File=" },
    { "Flags=CountOnly", KEY_HONOURED }, { "Flags=explicit", KEY_HONOURED },
    { "Flags=nvidia_gpu_env", KEY_HONOURED }, { "Flags=amd_gpu_env", KEY_HONOURED },
    { "Flags=intel_gpu_env", KEY_HONOURED }, { "Flags=opencl_env", KEY_HONOURED },
    { "Flags=no_gpu_env", KEY_HONOURED },
    { "Flags=env_uuid", KEY_HONOURED },
    { "Flags=one_sharing", KEY_HONOURED }, { "Flags=all_sharing", KEY_HONOURED },
    { 0 },
};
/* clang-format on */

struct reading {
    struct load *load;
    struct gres_lines *lines;
    size_t file_counts[2];                          /* of devices, and of their shares */
    struct setting common_detection, own_detection; /* AutoDetect */
};

#define AUTO_SECTION __attribute__((cleanup(section_clear)))

/* A key, or else its other spelling; NULL if neither is given. */
static const struct setting *either(const struct section *keys, const char *name, const char *other)
{
    const struct setting *setting = section_setting(keys, section_value(keys, name) ? name : other);
    return setting->value ? setting : NULL;
}

static int blame(const struct setting *setting, struct err *err)
{
    return err_wrap(err, "%s=%.80s", setting->key, setting->value);
}

/* No release has added a key, and a mistyped File= would leave a device unguarded. */
static int collect_keys(struct section *keys, struct setting *setting, struct err *err)
{
    int more = 1;
    for (; more > 0; more = reader_next(setting, err)) {
        const struct key *key = section_find(keys, setting->key);
        if (!key)
            return err_set(err, 0, "unknown key %.60s", setting->key);
        if (key != gres_keys && strlen(setting->value) > CONF_LONGEST_VALUE)
            return err_set(err, 0, "%s is longer than %d bytes", setting->key, CONF_LONGEST_VALUE);
        section_set(keys, key, setting);
    }
    return more;
}

static int take_files(struct reading *reading, const struct section *keys, struct gres_line *line,
                      struct err *err)
{
    const struct setting *each = either(keys, "File", "Files");
    const struct setting *together = section_setting(keys, "MultipleFiles");
    if (each && together->value)
        return err_set(err, 0, "File and MultipleFiles exclude each other");
    if (!each && !together->value)
        return 0;
    const struct setting *files = each ?: together;
    size_t *count = &reading->file_counts[gres_is_shared(line->record.name)];
    if (gres_parse_files(files->value, GRES_MAX_FILES - *count, &line->files, err))
        return blame(files, err);
    *count += line->files.count;
    line->record.flags |= GRES_HAS_FILE | (each ? 0 : GRES_HAS_MULTIPLE_FILES);
    line->record.count = each ? line->files.count : 1;
    return 0;
}

static int take_count(const struct section *keys, struct node_gres *record, struct err *err)
{
    const struct setting *given = section_setting(keys, "Count");
    uint64_t count = record->count;
    if (given->value && gres_parse_count(given->value, &count, err) < 0)
        return blame(given, err);
    if (record->flags & GRES_HAS_FILE && count != record->count && !gres_is_shared(record->name))
        return err_set(err, 0, "Count=%.40s, but its files make %ju", given->value,
                       (uintmax_t)record->count);
    record->count = count;
    return 0;
}

static void take_cores(struct load *load, const struct section *keys, struct gres_line *line)
{
    const struct setting *cores = either(keys, "Cores", "CPUs");
    if (!cores || !*cores->value)
        return;
    uint32_t count = load->conf.layout.sockets * load->conf.layout.cores;
    AUTO_FREE bool *marks = xcalloc(count, sizeof *marks);
    AUTO_FREE char *near =
        ranges_read(load, cores, marks, count) ? ranges_text(marks, count) : NULL;
    line->near_cores = near ? load_keep(load, near) : NULL;
    line->record.cores = load_keep(load, cores->value);
}

static void take_links(struct load *load, const struct section *keys, struct node_gres *record)
{
    const struct setting *links = either(keys, "Link", "Links");
    struct err why;
    if (links && gres_check_links(links->value, &why) < 0)
        load_add_slip(load, links, "%s, so it is ignored", why.text);
    else if (links)
        record->links = load_keep(load, links->value);
}

static uint32_t flags_in(const char *text)
{
    static const struct {
        const char *word;
        uint32_t flag;
    } flags[] = { { "CountOnly", GRES_COUNT_ONLY },     { "explicit", GRES_EXPLICIT },
                  { "nvidia_gpu_env", GRES_ENV_NVML },  { "amd_gpu_env", GRES_ENV_RSMI },
                  { "intel_gpu_env", GRES_ENV_ONEAPI }, { "opencl_env", GRES_ENV_OPENCL },
                  { "env_uuid", GRES_ENV_UUID } };
    uint32_t found = 0;
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        found |= strcasestr(text, flags[i].word) ? flags[i].flag : 0;
    return found;
}

uint32_t gres_sharing_flags(const char *name, const char *text)
{
    bool keeps_to_one = strcasestr(text, "one_sharing") ||
                        (strcasecmp(name, "mps") == 0 && !strcasestr(text, "all_sharing"));
    return GRES_SHARED | (keeps_to_one ? GRES_ONE_SHARING : 0);
}

/* The first GPU line chooses the variables for those that follow. */
static int take_flags(const char *text, struct node_gres *record, const struct gres_line *first,
                      struct err *err)
{
    record->flags |= flags_in(text);
    if (gres_is_shared(record->name))
        record->flags |= gres_sharing_flags(record->name, text);
    uint32_t chosen = record->flags & GRES_ENV_ALL;
    bool none = strcasestr(text, "no_gpu_env") != NULL;
    if (chosen && none)
        return err_set(err, 0, "Flags=%.80s: no_gpu_env excludes the other *_env flags", text);
    if (strcasecmp(record->name, "gpu") != 0)
        return 0;
    uint32_t usual = (first ? first->record.flags : UINT32_MAX) & (GRES_ENV_ALL | GRES_ENV_DEFAULT);
    if (!chosen && !none)
        record->flags |= usual;
    else if (first && chosen != (usual & GRES_ENV_ALL))
        return err_set(err, 0, "Flags=%.80s differs from line %u", text, first->place.line);
    return 0;
}

static int check_likeness(const struct node_gres *record, const struct gres_line *first,
                          struct err *err)
{
    uint32_t differences = record->flags ^ first->record.flags;
    if (differences & (GRES_HAS_FILE | GRES_HAS_TYPE))
        return err_set(err, 0, "only one of this line and line %u gives %.60s a %s",
                       first->place.line, record->name,
                       differences & GRES_HAS_FILE ? "File" : "Type");
    if (!(record->flags & (GRES_HAS_FILE | GRES_HAS_TYPE)))
        return err_set(err, 0, "line %u has %.60s already", first->place.line, record->name);
    return 0;
}

static const struct gres_line *earlier_namesake(const struct gres_lines *lines,
                                                const struct gres_line *line)
{
    for (const struct gres_line *other = lines->items; other < line; other++)
        if (strcasecmp(other->record.name, line->record.name) == 0)
            return other;
    return NULL;
}

static int add_line(struct reading *reading, const struct section *keys, struct err *err)
{
    struct gres_lines *lines = reading->lines;
    const char *type = section_value(keys, "Type");
    if (lines->count == GRES_MAX_LINES)
        return err_set(err, 0, "more than %d lines are for this node", GRES_MAX_LINES);
    lines->items = xreallocarray(lines->items, lines->count + 1, sizeof *lines->items);
    struct gres_line *line = &lines->items[lines->count++];
    *line = (struct gres_line){
        .place = *section_setting(keys, "Name"),
        .record = { .name = section_value(keys, "Name"),
                    .type = type ? load_keep(reading->load, type) : NULL,
                    .count = 1,
                    .flags = type ? GRES_HAS_TYPE : 0 },
        .names_node = section_value(keys, "NodeName") != NULL,
    };
    const struct gres_line *first = earlier_namesake(lines, line);
    if (take_files(reading, keys, line, err) < 0 || take_count(keys, &line->record, err) < 0 ||
        take_flags(section_value(keys, "Flags") ?: "", &line->record, first, err) < 0 ||
        (first && check_likeness(&line->record, first, err) < 0))
        return -1;
    take_cores(reading->load, keys, line);
    take_links(reading->load, keys, &line->record);
    return section_apply(keys, reading->load, err);
}

static bool is_in_gres_types(const struct load *load, const char *name)
{
    AUTO_FREE char *names = xstrdup(load->gres_names);
    for (char *rest = names, *listed; (listed = strtok_r(rest, ", \t", &rest));)
        if (strcasecmp(listed, name) == 0)
            return true;
    return false;
}

static int take_line(void *context, struct setting *first, struct err *err)
{
    struct reading *reading = context;
    struct load *load = reading->load;
    const struct setting start = *first;
    AUTO_SECTION struct section keys = section_new(gres_keys);
    if (collect_keys(&keys, first, err) < 0)
        return -1;
    const struct setting *nodes = section_setting(&keys, "NodeName");
    if (nodes->value && hostlist_index(nodes->value, load->conf.node.name, err) < 0) {
        if (err->code != ENOENT)
            load_add_slip(load, nodes, "%s, so the line is ignored", err->text);
        return 0;
    }

    struct setting *detection = section_setting(&keys, "AutoDetect");
    bool detects = detection->value != NULL;
    if (detects && strcasecmp(start.key, "Name") == 0)
        load_add_slip(load, detection, "the line does not start with NodeName, so it is ignored");
    else if (detects)
        *(nodes->value ? &reading->own_detection : &reading->common_detection) = *detection;
    detection->value = NULL; /* judged at the end, since the node's own overrides the common one */
    const char *name = section_value(&keys, "Name");
    if (name && is_in_gres_types(load, name))
        return add_line(reading, &keys, err);
    if (name)
        load_add_slip(load, section_setting(&keys, "Name"),
                      "GresTypes lacks this name, so the line is ignored");
    else if (!nodes->value && strcasecmp(start.key, "AutoDetect") != 0)
        return err_set(err, 0, "the line has neither Name nor NodeName");
    else if (!detects)
        load_add_slip(load, nodes, "the line has no Name, so it is ignored");
    return 0;
}

static enum gpu_method method_in(const char *text)
{
    for (enum gpu_method method = DETECT_FULL; text && method; method--)
        if (strcasestr(text, gpu_method_name(method)))
            return method;
    return DETECT_NOTHING;
}

int gres_read_lines(struct load *load, struct gres_lines *lines, struct err *err)
{
    AUTO_FREE char *path = path_beside(load->conf.path, "gres.conf");
    struct reading reading = { load, lines };
    if (reader_finds_nothing(path))
        return 0;
    if (reader_read(&load->reader, path, take_line, &reading, err) < 0)
        return -1;
    AUTO_SECTION struct section keys = section_new(gres_keys);
    *section_setting(&keys, "AutoDetect") =
        reading.own_detection.value ? reading.own_detection : reading.common_detection;
    lines->names_method = section_value(&keys, "AutoDetect");
    lines->method = method_in(section_value(&keys, "AutoDetect"));
    return section_apply(&keys, load, err);
}

void gres_lines_clear(struct gres_lines *lines)
{
    for (size_t i = 0; i < lines->count; i++)
        strv_clear(&lines->items[i].files);
    free(lines->items);
}
