/* PowerAction lines: the programs that the controller may have a node run. */
#include "common/alloc.h"
#include "slurmd/conf/keys.h"

#include <string.h>
#include <sys/stat.h>

/* Root will run it, and stock refuses the same. */
static const char *fault_of(const char *command)
{
    struct stat file;
    AUTO_FREE char *program = xstrndup(command, strcspn(command, " "));
    if (*program != '/')
        return "its Program needs a full path, so it is not run";
    if (stat(program, &file) == 0 && file.st_mode & (S_IWGRP | S_IWOTH))
        return "others can write to its Program, so it is not run";
    return NULL;
}

int parse_power_action_line(struct load *load, struct setting *line, struct err *err)
{
    struct conf *conf = &load->conf;
    struct setting part = *line;
    const char *command = "";
    bool runs_here = false;
    int more;
    while ((more = reader_next(&part, err)) > 0)
        if (strcasecmp(part.key, "Location") == 0)
            runs_here = strcasecmp(part.value, "slurmd") == 0;
        else if (strcasecmp(part.key, "Program") == 0)
            command = part.value;
    if (more < 0 || !runs_here)
        return more;
    const char *fault = fault_of(command);
    if (fault)
        return load_add_finding(load, line, fault, false, err);
    if (conf->power_action_count == CONF_MAX_SCRIPTS)
        return err_set(err, 0, "PowerAction is given more than %d times", CONF_MAX_SCRIPTS);
    conf->power_actions = xreallocarray(conf->power_actions, conf->power_action_count + 1,
                                        sizeof *conf->power_actions);
    conf->power_actions[conf->power_action_count++] =
        (struct conf_power_action){ load_keep(load, line->value), load_keep(load, command) };
    return 0;
}

const char *conf_find_power_action(const struct conf *conf, const char *name)
{
    for (size_t i = 0; name && i < conf->power_action_count; i++)
        if (strcasecmp(conf->power_actions[i].name, name) == 0)
            return conf->power_actions[i].command;
    return NULL;
}
