/* Turns the config.json of a user's bundle into that of one task. */
#include "common/alloc.h"
#include "common/env.h"
#include "common/file.h"
#include "stepd/host/host.h"
#include "stepd/task/container.h"

#include <jansson.h>
#include <string.h>

/* Where a batch script finds itself and its files, as under stock. */
#define INSIDE "/tmp/slurm/"

static const size_t MAX_CONFIG_BYTES = 16 * MIB;

/* Makes it, or replaces one of another type. */
static json_t *part(json_t *object, const char *name, json_t *empty)
{
    json_t *found = json_object_get(object, name);
    if (found && json_typeof(found) == json_typeof(empty)) {
        json_decref(empty);
        return found;
    }
    json_object_set_new(object, name, empty);
    return empty;
}

static void add_mount(json_t *config, const char *source, const char *destination, const char *mode)
{
    if (strcmp(source, "/dev/null") != 0)
        json_array_append_new(part(config, "mounts", json_array()),
                              json_pack("{ss ss ss s[ss]}", "destination", destination, "type",
                                        "none", "source", source, "options", "bind", mode));
}

static void add_script(json_t *config, const struct task *task, json_t *arguments)
{
    const struct task_spec *files = &task->spec->tasks[task->index];
    const char *script = task->spec->argv.items[0];
    add_mount(config, files->input, INSIDE "stdin", "rw");
    add_mount(config, files->output, INSIDE "stdout", "rw");
    add_mount(config, files->error, INSIDE "stderr", "rw");
    add_mount(config, script, INSIDE "startup", "ro");
    size_t i;
    json_t *argument;
    json_array_foreach(arguments, i, argument)
        if (strcmp(json_string_value(argument), script) == 0)
            json_string_set(argument, INSIDE "startup");
}

static int set_list(json_t *process, const char *name, char **texts, struct err *err)
{
    json_object_set_new(process, name, json_array());
    for (; texts && *texts; texts++)
        if (json_array_append_new(json_object_get(process, name), json_string(*texts)) < 0)
            return err_set(err, 0, "a container can be given only UTF-8, and not '%.40s'", *texts);
    return 0;
}

/* As under stock, the image's variables win over the job's. */
static int describe_process(json_t *config, struct task *task, char **command, struct err *err)
{
    json_t *process = part(config, "process", json_object()), *variable;
    size_t i;
    json_array_foreach(json_object_get(process, "env"), i, variable)
        if (strchr(json_string_value(variable) ?: "", '='))
            env_put(&task->spec->env, json_string_value(variable));
    json_object_set_new(process, "terminal",
                        json_boolean(task->spec->stream.pty && isatty(STDIN_FILENO)));
    if (set_list(process, "env", task->spec->env.items, err) < 0 ||
        set_list(process, "args", command, err) < 0)
        return -1;
    if (task->spec->accepted.accepted.id.step == STEP_BATCH)
        add_script(config, task, json_object_get(process, "args"));
    return 0;
}

static void follow_site(json_t *config, const struct task *task, const char *folder)
{
    const struct container_spec *oci = &task->spec->container;
    AUTO_FREE char *hooks = xstrdup(oci->disabled_hooks ?: "");
    for (char *rest = hooks, *hook; (hook = strtok_r(rest, ", ", &rest));)
        json_object_del(json_object_get(config, "hooks"), hook);
    if (!oci->mount_point)
        return;
    AUTO_FREE char *point =
        container_expand(oci->mount_point, task, &(struct container_names){ 0 }, false);
    add_mount(config, folder, point, "rw");
}

char *bundle_copy(struct task *task, char **command, const char *folder, struct err *err)
{
    const char *bundle = task->spec->container.bundle;
    AUTO_FREE char *path = xasprintf("%s/config.json", bundle);
    AUTO_FREE char *text = file_read(AT_FDCWD, path, MAX_CONFIG_BYTES, NULL, err);
    json_error_t error;
    json_auto_t *config = text ? json_loads(text, 0, &error) : NULL;
    json_t *root = json_object_get(config, "root");
    const char *given = json_string_value(json_object_get(root, "path"));
    if (text && !config)
        err_fill(err, 0, "%s:%d: %s", path, error.line, error.text);
    else if (config && !given)
        err_fill(err, 0, "%s has no root.path", path);
    if (!given || describe_process(config, task, command, err) < 0)
        return NULL;
    AUTO_FREE char *whole = *given == '/' ? xstrdup(given) : xasprintf("%s/%s", bundle, given);
    json_object_set_new(root, "path", json_string_nocheck(whole));
    follow_site(config, task, folder);
    AUTO_FREE char *copy = xasprintf("%s/config.json", folder);
    if (json_dump_file(config, copy, JSON_COMPACT) == 0)
        return TAKE(whole);
    err_fill(err, errno, "write %s", copy);
    return NULL;
}
