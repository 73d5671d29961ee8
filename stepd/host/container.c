/* A task's last stage under --container: hands it to the runtime of oci.conf, as the user. */
#include "stepd/task/container.h"

#include "common/alloc.h"
#include "common/env.h"
#include "common/file.h"
#include "stepd/host/host.h"

#include <libgen.h>
#include <regex.h>
#include <string.h>
#include <sys/stat.h>

static void drop_variables(struct strv *env, const char *expression)
{
    regex_t hidden;
    if (!expression || regcomp(&hidden, expression, REG_EXTENDED | REG_NOSUB) != 0)
        return; /* the daemon has checked it */
    struct strv kept = { 0 };
    for (size_t i = 0; i < env->count; i++)
        if (regexec(&hidden, env->items[i], 0, NULL, 0) != 0)
            strv_add(&kept, env->items[i]);
    regfree(&hidden);
    strv_clear(env);
    *env = kept;
}

static int write_variables(const struct step_spec *spec, const char *folder, struct err *err)
{
    if (!spec->container.env_file)
        return 0;
    AUTO_FREE char *path = xasprintf("%s/environment", folder);
    AUTO_FCLOSE FILE *out = fopen(path, "we");
    bool has_lines = spec->container.env_file == ENV_FILE_WITH_LINES;
    for (size_t i = 0; out && i < spec->env.count; i++)
        if (!has_lines || !strchr(spec->env.items[i], '\n'))
            fprintf(out, "%s%c", spec->env.items[i], has_lines ? '\n' : '\0');
    return !out || fflush(out) != 0 ? err_set(err, errno, "write %s", path) : 0;
}

/* A container that has ended by itself is gone, so these may well fail. */
static int write_clean_up(const struct task *task, const struct container_names *names,
                          struct err *err)
{
    const struct container_spec *oci = &task->spec->container;
    AUTO_FREE char *query = container_expand(oci->query ?: "true", task, names, true);
    AUTO_FREE char *kill = container_expand(oci->kill ?: "true", task, names, true);
    AUTO_FREE char *delete = container_expand(oci->delete ?: "true", task, names, true);
    AUTO_FREE char *path = xasprintf("%s/" CONTAINER_CLEAN_UP, names->folder);
    AUTO_FREE char *text = xasprintf("exec >/dev/null 2>&1\nPATH=$PATH:'%s'\n"
                                     "(%s\n) || exit 0\n(%s\n)\n(%s\n)\nexit 0\n",
                                     getenv("PATH") ?: "", query, kill, delete);
    return file_replace(path, text, strlen(text), err);
}

static int make_folder(const char *folder, struct err *err)
{
    AUTO_FREE char *parent = xstrdup(folder);
    if (make_folders(dirname(parent), 0700, err) < 0)
        return -1;
    return mkdir(folder, 0700) < 0 ? err_set(err, errno, "make %s", folder) : 0;
}

static int hand_over(struct task *task, const struct container_names *names, struct err *err)
{
    const struct container_spec *oci = &task->spec->container;
    struct strv *env = &task->spec->env;
    drop_variables(env, oci->hidden_from_runtime);
    const char *own = env_get(env, "PATH"); /* which may lack the runtime's folder */
    env_set(env, "PATH", "%s%s%s", own ?: "", own ? ":" : "", getenv("PATH") ?: "/usr/bin");
    if (oci->run) {
        AUTO_FREE char *run = container_expand(oci->run, task, names, true);
        execve("/bin/sh", (char *[]){ "/bin/sh", "-c", run, NULL }, env->items);
        return err_set(err, errno, "run RunTimeRun");
    }
    AUTO_FREE char *create = container_expand(oci->create, task, names, true);
    AUTO_FREE char *query = container_expand(oci->query, task, names, true);
    AUTO_FREE char *start = container_expand(oci->start, task, names, true);
    return runtime_create_and_start(create, query, start, env->items, err);
}

int container_exec(struct task *task, struct err *err)
{
    struct step_spec *spec = task->spec;
    const struct strv *own = &spec->tasks[task->index].argv;
    AUTO_FREE char *folder = container_folder(task), *root = NULL;
    struct container_names names = { .folder = folder,
                                     .command = own->count ? own->items : spec->argv.items };
    if (!names.command)
        return err_set(err, 0, "No executable program specified for this task");
    drop_variables(&spec->env, spec->container.hidden_variables);
    if (make_folder(folder, err) < 0)
        return -1;
    if (!spec->container.ignores_config) {
        if (!(root = bundle_copy(task, names.command, folder, err)))
            return -1;
        names.root = root;
        names.bundle = folder;
    }
    if (write_variables(spec, folder, err) < 0 || write_clean_up(task, &names, err) < 0)
        return -1;
    return hand_over(task, &names, err);
}
