/*
 * `--hook script DESCRIPTION SECONDS MODE [STEP-DESCRIPTION]`: runs the site's programs as root, in
 * that step's cgroup if one is named, and leaves their wait status in DESCRIPTION.status. It
 * outlives the daemon, which finds it again by its lock.
 *
 * MODE "each" runs what each of the description's arguments matches as a glob, until one fails;
 * "serial" does so one hook at a time; "command" runs the arguments as one command; "lasting" does
 * so too, and spares the helpers that it leaves behind; "query" keeps the command's output in
 * DESCRIPTION.output. The first two also do the description's work on a namespace.
 */
#include "stepd/hooks/kinds.h"

#include "cgroup/cgroup.h"
#include "common/alloc.h"
#include "common/crashpoint.h"
#include "common/env.h"
#include "common/log.h"
#include "stepd/hooks/namespace.h"
#include "stepd/hooks/program.h"

#include <fcntl.h>
#include <glob.h>
#include <pwd.h>
#include <string.h>
#include <sys/file.h>
#include <sys/wait.h>

/* In reverse order, as stock does. */
static int run_matches(const char *pattern, const struct terms *terms)
{
    glob_t matches;
    if (glob(pattern, GLOB_ERR, NULL, &matches) != 0) {
        log_error("no program matches %s", pattern);
        return W_EXITCODE(EXIT_CANNOT_RUN, 0);
    }
    int status = 0;
    for (size_t i = matches.gl_pathc; i-- && !status;)
        status = program_run((char *[]){ matches.gl_pathv[i], NULL }, terms);
    globfree(&matches);
    return status;
}

/* As under stock, a plugin's failure does not keep the site's programs from running. */
static int run_all(const struct step_spec *spec, const struct terms *terms)
{
    int first = spec->first_command.count ? program_run(spec->first_command.items, terms) : 0;
    int status = 0;
    for (size_t i = 0; !status && i < spec->argv.count; i++)
        status = run_matches(spec->argv.items[i], terms);
    struct err err;
    if (status || first || namespace_make(spec, &err) == 0)
        return status ?: first;
    log_error("job %u gets no namespace: %s", spec->accepted.accepted.id.job, err.text);
    return W_EXITCODE(EXIT_FAILURE, 0);
}

static void name_the_user(struct step_spec *spec)
{
    bool is_missing =
        env_get(&spec->env, "SLURM_JOB_UID") && !env_get(&spec->env, "SLURM_JOB_USER");
    const struct passwd *user = is_missing ? getpwuid(spec->accepted.accepted.uid) : NULL;
    if (user)
        env_set(&spec->env, "SLURM_JOB_USER", "%s", user->pw_name);
}

/* A link comes into being with its text, so a crash leaves all of the status or none. */
static int leave_status(const char *name, int status, struct err *err)
{
    AUTO_FREE char *text = xasprintf("%d", status);
    crash_point("before_script_status", NULL);
    return symlink(text, name) < 0 ? err_set(err, errno, "make %s", name) : 0;
}

static int find_step(const char *description, const struct step_id **id, struct err *err)
{
    static struct step_spec step;
    if (spec_read(&step, description, err) < 0 || spec_check_features(&step, err) < 0)
        return -1;
    *id = &step.accepted.accepted.id;
    return spec_open_cgroups(&step, err);
}

int hook_script(char **arguments, struct err *err)
{
    static struct step_spec spec;
    const char *path = arguments[0], *mode = arguments[2];
    AUTO_FREE char *status_path = xasprintf("%s.status", path);
    uint64_t seconds;
    if (!text_to_number(arguments[1], INT_MAX / 1000, &seconds))
        return err_set(err, 0, "%s is no time limit", arguments[1]);
    if (spec_read(&spec, path, err) < 0 || cgroup_tree_open(spec.run_dir, err) < 0 ||
        cgroup_enter_shepherds(err) < 0 || process_lock_file(path, err) < 0)
        return -1;
    if (faccessat(AT_FDCWD, status_path, F_OK, AT_SYMLINK_NOFOLLOW) == 0) /* by an earlier hook */
        return 0;
    name_the_user(&spec);
    namespace_clear_away(&spec); /* which may take too long for others to wait */
    if (strcmp(mode, "serial") == 0)
        flock(open(spec.run_dir, O_RDONLY | O_CLOEXEC), LOCK_EX);
    crash_point("before_script", NULL);
    struct terms terms = { .env = spec.env.items,
                           .seconds = seconds,
                           .spares_helpers = strcmp(mode, "lasting") == 0,
                           .copy = -1 };
    AUTO_FREE char *output_path = xasprintf("%s.output", path);
    if (strcmp(mode, "query") == 0 &&
        (terms.copy = open(output_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)) < 0)
        return err_set(err, errno, "make %s", output_path);
    if (arguments[3] && find_step(arguments[3], &terms.step, err) < 0)
        return -1;
    bool is_command = strcmp(mode, "each") != 0 && strcmp(mode, "serial") != 0;
    int status = is_command ? program_run(spec.argv.items, &terms) : run_all(&spec, &terms);
    return leave_status(status_path, status, err);
}
