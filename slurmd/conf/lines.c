/* The lines of slurm.conf that are taken as they come: the cluster, controllers and scripts. */
#include "common/alloc.h"
#include "slurmd/conf/keys.h"

#include <ctype.h>
#include <string.h>

#define LONGEST_CLUSTER_NAME 255

int skip_line(UNUSED struct load *load, UNUSED struct setting *line, UNUSED struct err *err)
{
    return 0;
}

/* Taken at once, since the next Include may use it. */
int parse_cluster_line(struct load *load, struct setting *line, struct err *err)
{
    if (strlen(line->value) > LONGEST_CLUSTER_NAME)
        return err_set(err, 0, "ClusterName is longer than %d bytes", LONGEST_CLUSTER_NAME);
    AUTO_FREE char *name = xstrdup(line->value);
    for (char *at = name; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    load->conf.cluster_name = load->reader.cluster_name = load_keep(load, name);
    return reader_expect_end(line, err);
}

static void add_controller(struct conf *conf, struct conf_controller controller)
{
    controller.address = controller.address ?: controller.name;
    conf->controllers =
        xreallocarray(conf->controllers, conf->controller_count + 1, sizeof controller);
    conf->controllers[conf->controller_count++] = controller;
}

int parse_controller_line(struct load *load, struct setting *line, struct err *err)
{
    AUTO_FREE char *copy = xstrdup(line->value);
    char *rest = copy;
    const char *name = strsep(&rest, "(");
    const char *address = strsep(&rest, ")");
    if (!*name || strchr(name, ')') || (address && (!*address || !rest || *rest)))
        return err_set(err, 0, "SlurmctldHost=%.80s: expected name or name(address)", line->value);
    if (load->conf.controller_count == CONF_MAX_CONTROLLERS)
        return err_set(err, 0, "more than %d controllers", CONF_MAX_CONTROLLERS);
    add_controller(&load->conf,
                   (struct conf_controller){ load_keep(load, name),
                                             address ? load_keep(load, address) : NULL });
    return reader_expect_end(line, err);
}

int controllers_finish(struct load *load, const struct section *section, struct err *err)
{
    static const char *const old_keys[] = { "ControlMachine", "ControlAddr", "BackupController",
                                            "BackupAddr" };
    struct conf *conf = &load->conf;
    for (size_t i = 0; conf->controller_count && i < COUNT_OF(old_keys); i++)
        if (section_value(section, old_keys[i]))
            load_add_slip(load, section_setting(section, old_keys[i]),
                          "it is ignored, since SlurmctldHost is given");
    if (conf->controller_count)
        return 0;
    if (!load->old_primary.name)
        return err_set(err, 0, "%s has no SlurmctldHost", conf->path);
    add_controller(conf, load->old_primary);
    if (load->old_backup.name)
        add_controller(conf, load->old_backup);
    return 0;
}

/* A relative name is one that the controller sends to configless nodes. */
static int add_script(struct load *load, struct strv *scripts, struct setting *line,
                      struct err *err)
{
    if (check_value(load, line, err) < 0)
        return err_wrap(err, "%s=%.80s", line->key, line->value);
    if (scripts->count == CONF_MAX_SCRIPTS)
        return err_set(err, 0, "%s is given more than %d times", line->key, CONF_MAX_SCRIPTS);
    if (scripts->count && *line->value && load->conf.slip_count < CONF_MAX_FINDINGS) {
        load_add_slip(load, line, "under this release it replaces the earlier %s lines", line->key);
        load->conf.slips[load->conf.slip_count - 1].only_before = CONF_SCRIPTS_ADD_UP;
    }
    if (*line->value)
        strv_take(scripts, path_beside(load->conf.path, line->value));
    return reader_expect_end(line, err);
}

int parse_prolog_line(struct load *load, struct setting *line, struct err *err)
{
    return add_script(load, &load->conf.prolog, line, err);
}

int parse_epilog_line(struct load *load, struct setting *line, struct err *err)
{
    return add_script(load, &load->conf.epilog, line, err);
}
