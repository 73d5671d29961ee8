/*
 * `--hook task-epilog STEP-DESCRIPTION TASK`. It sends the daemon the end of what the epilogs wrote
 * to stderr, as one message, and the daemon takes the hook's own end for theirs.
 */
#include "stepd/hooks/kinds.h"

#include "cgroup/cgroup.h"
#include "common/alloc.h"
#include "stepd/shared/control.h"
#include "stepd/shared/host_link.h"
#include "stepd/task/task.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

static int pass_on(int errors, struct err *err)
{
    char text[TASK_EPILOG_MAX_TEXT];
    off_t end = lseek(errors, 0, SEEK_END);
    ssize_t size =
        end < 0 ? -1 : pread(errors, text, sizeof text, MAX(0, end - (off_t)sizeof text));
    if (size < 0 || (size > 0 && send(CONTROL_FD, text, size, 0) < 0))
        return err_set(err, errno, "pass on its output");
    return 0;
}

static bool is_own_mount_namespace(const char *path)
{
    struct stat own, other;
    return stat("/proc/self/ns/mnt", &own) == 0 && stat(path, &other) == 0 &&
           own.st_ino == other.st_ino;
}

/* As under stock, an epilog has the variables and the mounts that plugins gave the tasks. */
static void follow_host(struct step_spec *spec)
{
    struct step_id id = spec->accepted.accepted.id;
    AUTO_FREE char *path = host_spec_path(spec->run_dir, id);
    AUTO_FREE char *lock = host_state_path(spec->run_dir, id);
    static struct step_spec changed;
    if (spec_read(&changed, path, &(struct err){ 0 }) == 0) {
        strv_clear(&spec->env);
        strv_add_all(&spec->env, &changed.env);
    }
    struct host_state state;
    AUTO_CLOSE int host = process_open_lock_holder(lock);
    if (host < 0 || spec->namespace.pin || !host_read_state(spec->run_dir, id, &state))
        return;
    AUTO_FREE char *mounts = xasprintf("/proc/%d/ns/mnt", state.pid);
    if (!is_own_mount_namespace(mounts)) /* to enter even that would leave a chroot */
        spec->namespace.pin = TAKE(mounts);
}

int hook_task_epilog(char **arguments, struct err *err)
{
    static struct step_spec spec;
    uint64_t index;
    if (spec_read(&spec, arguments[0], err) < 0 || spec_check_features(&spec, err) < 0 ||
        spec_open_cgroups(&spec, err) < 0)
        return -1;
    if (!text_to_number(arguments[1], UINT32_MAX, &index) || index >= spec.task_count)
        return err_set(err, 0, "the step has no task %s", arguments[1]);
    if (spec.host.stack.plugins.count || spec.host.uses_pam)
        follow_host(&spec);
    /* Unlike a pipe, it needs no reader. The epilog's cgroup pays for what it holds. */
    AUTO_CLOSE int errors = memfd_create("stderr", MFD_CLOEXEC);
    if (errors < 0 || fcntl(errors, F_SETFL, O_APPEND) < 0)
        return err_set(err, errno, "make a file for its output");
    AUTO_NAMESPACE struct job_namespace namespace = NO_NAMESPACE;
    if (namespace_open(&namespace, spec.namespace.pin, err) < 0 ||
        namespace_pass_on_pids(&namespace, err) < 0)
        return -1;
    pid_t pid = cgroup_fork(spec.accepted.accepted.id, index, err);
    if (pid == 0)
        task_run_epilogs(&(struct task){ &spec, index, -1, -1, { -1, -1, errors } });
    if (pid < 0)
        return -1;
    return waitpid(pid, NULL, 0) < 0 ? err_set(err, errno, "wait for it") : pass_on(errors, err);
}
