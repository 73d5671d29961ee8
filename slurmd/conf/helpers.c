/* helpers.conf: this node's changeable features, and the program that reads and sets each. */
#include "common/alloc.h"
#include "proto/hostlist.h"
#include "slurmd/conf/keys.h"

#include <string.h>

enum {
    MAX_FEATURES = 1024,
    USUAL_SECONDS = 10
};

const struct conf_feature *conf_find_feature(const struct conf *conf, const char *name)
{
    for (size_t i = 0; i < conf->feature_count; i++)
        if (strcmp(conf->features[i].name, name) == 0)
            return &conf->features[i];
    return NULL;
}

static int add_feature(struct load *load, struct conf_feature feature, struct err *err)
{
    struct conf *conf = &load->conf;
    const struct conf_feature *earlier = conf_find_feature(conf, feature.name);
    if (earlier && strcmp(earlier->helper, feature.helper) != 0)
        return err_set(err, 0, "feature %.80s has two helpers", feature.name);
    if (earlier)
        return 0;
    if (conf->feature_count == MAX_FEATURES)
        return err_set(err, 0, "more than %d features", MAX_FEATURES);
    feature.name = load_keep(load, feature.name);
    conf->features = xreallocarray(conf->features, conf->feature_count + 1, sizeof feature);
    conf->features[conf->feature_count++] = feature;
    return 0;
}

struct feature_line {
    const char *nodes, *names, *helper, *flags;
};

static int read_feature_line(struct setting *part, struct feature_line *line, struct err *err)
{
    int more = 1;
    for (; more > 0; more = reader_next(part, err))
        if (strcasecmp(part->key, "NodeName") == 0)
            line->nodes = part->value;
        else if (strcasecmp(part->key, "Feature") == 0)
            line->names = part->value;
        else if (strcasecmp(part->key, "Helper") == 0)
            line->helper = part->value;
        else if (strcasecmp(part->key, "Flags") == 0)
            line->flags = part->value;
        else
            return err_set(err, 0, "unknown key %.60s", part->key);
    return more;
}

static int take_features(struct load *load, struct setting *first, struct err *err)
{
    struct feature_line line = { 0 };
    if (read_feature_line(first, &line, err) < 0)
        return -1;
    if (line.nodes && hostlist_index(line.nodes, load->conf.node.name, err) < 0)
        return err->code == ENOENT ? 0 : -1;
    if (!line.names || !line.helper)
        return err_set(err, 0, "expected a Feature and its Helper");
    struct conf_feature feature = { .helper = load_keep(load, line.helper),
                                    .needs_reboot = !strcasestr(line.flags ?: "", "rebootless") };
    AUTO_FREE char *names = xstrdup(line.names);
    for (char *rest = names; (feature.name = strtok_r(rest, ",", &rest));)
        if (add_feature(load, feature, err) < 0)
            return -1;
    return 0;
}

static bool is_for_the_controller(const char *key)
{
    return strcasecmp(key, "AllowUserBoot") == 0 || strcasecmp(key, "BootTime") == 0 ||
           strcasecmp(key, "MutuallyExclusive") == 0;
}

static int take_line(void *context, struct setting *part, struct err *err)
{
    struct load *load = context;
    int more = 1;
    for (; more > 0; more = reader_next(part, err))
        if (strcasecmp(part->key, "ExecTime") == 0) {
            if (parse_u16(load, &load->conf.helper_timeout, part->value, err) < 0)
                return err_wrap(err, "ExecTime=%.80s", part->value);
        } else if (!is_for_the_controller(part->key)) {
            return take_features(load, part, err);
        }
    return more;
}

int helpers_read(struct load *load, struct err *err)
{
    AUTO_FREE char *path = path_beside(load->conf.path, "helpers.conf");
    load->conf.helper_timeout = USUAL_SECONDS;
    return load->has_helpers ? reader_read(&load->reader, path, take_line, load, err) : 0;
}
