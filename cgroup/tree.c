/* The paths of the node's cgroups, and the note that tells them to shepherds and later daemons. */
#include "cgroup/tree.h"

#include "cgroup/places.h"
#include "common/alloc.h"
#include "common/file.h"

#include <libgen.h>
#include <string.h>

const char *const controller_names[N_CONTROLLERS] = { "memory", "freezer", "cpuacct", "cpuset",
                                                      "devices" };

#define JOBS_KEY "jobs."

struct cgroup_tree cgroup_tree;

void tree_clear(void)
{
    for (enum controller each = 0; each < N_CONTROLLERS; each++) {
        free(cgroup_tree.home[each]);
        free(cgroup_tree.jobs[each]);
    }
    places_clear();
    free(cgroup_tree.scope);
    free(cgroup_tree.slice);
    cgroup_tree = (struct cgroup_tree){ 0 };
}

static char *note_path(const char *run_dir)
{
    return xasprintf("%s/cgroup", run_dir);
}

/* One "key value" a line. A reader skips keys that it does not know. */
int tree_write_note(const char *run_dir, struct err *err)
{
    AUTO_FREE char *path = note_path(run_dir);
    AUTO_FREE char *draft = xasprintf("%s.new", path);
    AUTO_FCLOSE FILE *note = fopen(draft, "we");
    if (!note)
        return err_set(err, errno, "create %s", draft);
    fprintf(note, "version %d\n", cgroup_tree_version());
    if (cgroup_tree.scope)
        fprintf(note, "scope %s\n", cgroup_tree.scope);
    for (enum controller each = 0; each < N_CONTROLLERS; each++)
        if (cgroup_tree.home[each])
            fprintf(note, "%s %s\n", controller_names[each], cgroup_tree.home[each]);
    for (enum controller each = 0; each < N_CONTROLLERS; each++)
        if (cgroup_tree.jobs[each])
            fprintf(note, JOBS_KEY "%s %s\n", controller_names[each], cgroup_tree.jobs[each]);
    if (fflush(note) != 0 || rename(draft, path) < 0)
        return err_set(err, errno, "write %s", path);
    return 0;
}

void tree_remove_note(const char *run_dir)
{
    AUTO_FREE char *path = note_path(run_dir);
    unlink(path);
}

static void take_note_line(const char *key, const char *value)
{
    if (strcmp(key, "version") == 0)
        cgroup_tree.backend = strcmp(value, "1") == 0 ? &cgroup_v1 : &cgroup_v2;
    if (strcmp(key, "scope") == 0 && !cgroup_tree.scope)
        cgroup_tree.scope = xstrdup(value);
    bool is_for_jobs = text_starts_with(key, JOBS_KEY);
    const char *controller = is_for_jobs ? key + strlen(JOBS_KEY) : key;
    char **folders = is_for_jobs ? cgroup_tree.jobs : cgroup_tree.home;
    for (enum controller each = 0; each < N_CONTROLLERS; each++)
        if (strcmp(controller, controller_names[each]) == 0 && !folders[each])
            folders[each] = xstrdup(value);
}

int cgroup_tree_open(const char *run_dir, struct err *err)
{
    AUTO_FREE char *path = note_path(run_dir);
    AUTO_FREE char *note = file_read(AT_FDCWD, path, 64 * KIB, NULL, err);
    if (!note)
        return -1;
    tree_clear();
    for (char *rest = note, *line; (line = strsep(&rest, "\n"));) {
        const char *key = strsep(&line, " ");
        if (line)
            take_note_line(key, line);
    }
    if (!cgroup_tree.backend || !cgroup_tree.home[MEMORY])
        return err_set(err, 0, "%s names no cgroup", path);
    return 0;
}

int cgroup_tree_version(void)
{
    return cgroup_tree.backend->version;
}

bool tree_has_own_hierarchy(enum controller controller)
{
    char *const *home = cgroup_tree.home;
    if (!home[controller])
        return false;
    for (enum controller earlier = 0; earlier < controller; earlier++)
        if (home[earlier] && strcmp(home[earlier], home[controller]) == 0)
            return false;
    return true;
}

char *tree_base_path(void)
{
    AUTO_FREE char *home = xstrdup(cgroup_tree.home[MEMORY]);
    return xstrdup(dirname(dirname(home)));
}

char *tree_shepherds_path(void)
{
    return xasprintf("%s/shepherds", cgroup_tree.home[MEMORY]);
}

char *tree_job_path(enum controller controller, struct step_id id)
{
    AUTO_FREE char *place = place_of(id);
    if (place)
        return xasprintf("%s/%s", cgroup_tree.jobs[controller], place);
    return xasprintf("%s/job_%u_%u", cgroup_tree.home[controller], id.job, id.restart);
}

char *tree_step_path(enum controller controller, struct step_id id)
{
    AUTO_FREE char *job = tree_job_path(controller, id);
    return xasprintf("%s/step_%s", job, step_label(id.step).text);
}

char *tree_task_path(enum controller controller, struct step_id id, uint32_t task)
{
    if (task == WHOLE_JOB)
        return tree_job_path(controller, id);
    AUTO_FREE char *step = tree_step_path(controller, id);
    if (task == WHOLE_STEP)
        return TAKE(step);
    if (cgroup_tree_version() == 1)
        return xasprintf("%s/task_%u", step, task == ADOPTED ? 0 : task);
    return task == ADOPTED ? xasprintf("%s/user/task_special", step)
                           : xasprintf("%s/user/task_%u", step, task);
}

char *tree_leaf_path(enum controller controller, struct step_id id, uint32_t task)
{
    AUTO_FREE char *own = tree_task_path(controller, id, task);
    return file_is_missing(own) ? tree_step_path(controller, id) : TAKE(own);
}
