/* A step's host: launches it for the shepherd, and then makes the last calls for the daemon. */
#include "common/alloc.h"
#include "common/crashpoint.h"
#include "common/file.h"
#include "common/log.h"
#include "common/unix_socket.h"
#include "stepd/entry/enter_job.h"
#include "stepd/host/host.h"
#include "stepd/shared/control.h"

#include <libgen.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

enum {
    PREDECESSOR_GRACE_MS = 5000,
    LOOK_FOR_STEP_MS = 600000
};

static bool has_initialised;

static bool is_readable(int fd, int milliseconds)
{
    return TEMP_FAILURE_RETRY(poll(&(struct pollfd){ fd, POLLIN }, 1, milliseconds)) > 0;
}

/* A launch is repeated if its shepherd dies before the gate opens. */
static void dismiss_predecessor(const char *state, const char *socket)
{
    AUTO_CLOSE int process = process_open_lock_holder(state);
    if (process < 0)
        return;
    AUTO_CLOSE int link = unix_connect(socket, SOCK_SEQPACKET, &(struct err){ 0 });
    host_send(link, (struct host_message){ HOST_STEP_ENDED });
    if (!is_readable(process, PREDECESSOR_GRACE_MS))
        process_signal(process, SIGKILL);
}

/* Returns the socket. It listens before the lock is taken, so who finds a host can reach it. */
static int take_place(const char *spec_path, struct err *err)
{
    struct step_id id = host.spec.accepted.accepted.id;
    AUTO_FREE char *state = host_state_path(host.spec.run_dir, id), *folder = xstrdup(state);
    AUTO_FREE char *socket = host_socket_path(host.spec.run_dir, id);
    dismiss_predecessor(state, socket);
    if (make_folders(dirname(folder), 0700, err) < 0 ||
        file_replace(state, &(struct host_state){ getpid() }, sizeof(struct host_state), err) < 0)
        return -1;
    int file = open(state, O_RDWR | O_CLOEXEC);
    void *mapped = mmap(NULL, sizeof *host.state, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (mapped == MAP_FAILED)
        return err_set(err, errno, "map %s", state);
    close(file);
    host.state = mapped;
    AUTO_CLOSE int listener = unix_listen(socket, SOCK_SEQPACKET, 0600, err);
    if (listener < 0 || process_lock_file(state, err) < 0)
        return -1;
    if (!file_is_missing(spec_path))
        return take_fd(&listener);
    unlink(state);
    unlink(socket);
    return err_set(err, 0, "the step has ended");
}

static int take_descriptor(char ***words)
{
    int fd = **words ? (int)strtol(*(*words)++, NULL, 10) : -1;
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    return fd;
}

static void take_descriptors(struct task_supplies *supplies, char **words)
{
    supplies->gate = take_descriptor(&words);
    supplies->reports = take_descriptor(&words);
    supplies->stdio = xcalloc(host.spec.task_count + 1, sizeof *supplies->stdio);
    host.tasks = xcalloc(host.spec.task_count + 1, sizeof *host.tasks);
    for (size_t i = 0; i < host.spec.task_count; i++) {
        host.tasks[i].status = NO_STATUS;
        for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
            supplies->stdio[i][stream] = take_descriptor(&words);
    }
}

/* Among pids of its own, a job has a /proc in which the host would not find itself. */
static int enter_mounts(struct job_namespace *namespace, struct err *err)
{
    if (namespace->pid >= 0)
        return 0;
    int status = namespace_enter_mounts(namespace, err);
    close_fd(&namespace->mount);
    return status;
}

static int call_as_user(struct job_namespace *namespace, struct err *err)
{
    const struct step_spec *spec = &host.spec;
    struct identity user = identity_of_step(spec), own;
    if (borrow_groups(&user, &own, err) < 0 ||
        (spec->host.uses_pam && pam_session_open(spec->user.name, err) < 0) ||
        (spec->host.enters_namespace && enter_mounts(namespace, err) < 0) ||
        borrow_uid(&user, err) < 0) {
        resume_identity(&own);
        return -1;
    }
    if (chdir(spec->work_dir) < 0) { /* the task tells the user */
        UNUSED int either_way = chdir("/tmp");
    }
    messages_tell_user_on(CONTROL_FD);
    int status = plugins_call(CALL_USER_INIT, NO_TASK, err);
    resume_identity(&own);
    return status;
}

/* A failure with the code SPANK_JOB_FAILURE is the job's own. */
static int initialise(struct job_namespace *namespace, struct err *err)
{
    const struct step_spec *spec = &host.spec;
    if (namespace_open(namespace, spec->namespace.pin, err) < 0 ||
        (spec->namespace.wraps_steps && enter_mounts(namespace, err) < 0) ||
        plugins_load(&spec->host.stack, err) < 0)
        return -1;
    has_initialised = true;
    if (plugins_call(CALL_INIT, NO_TASK, err) < 0)
        return -1;
    options_take();
    return plugins_call(CALL_INIT_POST_OPT, NO_TASK, err);
}

/* Root must not look for anything there. */
static void leave_users_folder(void)
{
    if (chdir("/") < 0)
        abort();
}

static int check_still_wanted(struct err *err)
{
    return is_readable(CONTROL_FD, 0) ? err_set(err, 0, "the launch is called off") : 0;
}

/* So that task epilogs get the variables that plugins have set. */
static void leave_description(void)
{
    struct err err;
    AUTO_FREE char *path = host_spec_path(host.spec.run_dir, host.spec.accepted.accepted.id);
    if (host.spec.accepted.accepted.has_task_epilog && spec_write(&host.spec, path, &err) < 0) {
        log_warning("%s", err.text); /* a plugin's mount may hide the place */
        unlink(path);
    }
}

static int launch(struct task_supplies *supplies, struct err *err)
{
    static struct err doom;
    int status = check_still_wanted(err) < 0 ? -1 : initialise(&supplies->namespace, err);
    if (!host.spec.task_count)
        return status < 0 ? -1 : plugins_call(CALL_TASK_POST_FORK, NO_TASK, err);
    if (status < 0 && err->code == SPANK_JOB_FAILURE) {
        doom = *err;
        supplies->doom = &doom;
    } else if (status < 0 || call_as_user(&supplies->namespace, err) < 0) {
        return -1;
    }
    leave_description();
    if (check_still_wanted(err) < 0 || tasks_fork(supplies, err) < 0)
        return -1;
    leave_users_folder();
    for (uint32_t i = 0; i < host.spec.task_count; i++) {
        host_send(CONTROL_FD, (struct host_message){ HOST_FORKED, i, host.tasks[i].pid });
        host.tasks[i].has_ended = supplies->doom; /* no plugin knows of it */
    }
    for (uint32_t i = 0; !supplies->doom && i < host.spec.task_count; i++)
        if (plugins_call(CALL_TASK_POST_FORK, i, err) < 0)
            return -1;
    host.tasks_run = true;
    return 0;
}

static void call_at_end(enum call call, uint32_t task)
{
    struct err err;
    crash_point("before_host_call", call_name(call));
    if (plugins_call(call, task, &err) < 0)
        log_error("%s: %s", step_id_title(host.spec.accepted.accepted.id).text, err.text);
}

static void take_task_end(int daemon, struct host_message message)
{
    struct hosted_task *task = &host.tasks[message.task];
    if (host.tasks_run && !task->has_ended) {
        task->has_ended = true;
        task->status = message.value;
        messages_tell_user_on(daemon);
        call_at_end(CALL_TASK_EXIT, message.task);
        messages_tell_user_on(-1);
    }
    host_send(daemon, (struct host_message){ HOST_DONE, message.task });
}

/* Returns whether the step has ended. */
static bool serve(int daemon)
{
    struct host_message message;
    while (is_readable(daemon, -1) && host_receive(daemon, &message) >= 0) {
        if (message.kind == HOST_STEP_ENDED)
            return true;
        if (message.kind == HOST_TASK_ENDED && message.task < host.spec.task_count)
            take_task_end(daemon, message);
    }
    return false;
}

/* With the run folder removed, no daemon can come any more. */
static void await_end(int listener, int description)
{
    for (struct stat file; fstat(description, &file) < 0 || file.st_nlink;) {
        is_readable(listener, LOOK_FOR_STEP_MS);
        AUTO_CLOSE int daemon = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        if (daemon >= 0 && serve(daemon))
            return;
        if (daemon < 0 && errno != EAGAIN)
            sleep(1);
    }
}

int host_step(const char *spec_path, char **descriptors, struct err *err)
{
    static struct task_supplies supplies;
    struct step_spec *spec = &host.spec;
    host.context = CONTEXT_STEP;
    setsid();
    int description = open(spec_path, O_PATH | O_CLOEXEC); /* a plugin may hide its path */
    if (spec_read(spec, spec_path, err) < 0 || spec_check_features(spec, err) < 0 ||
        spec_open_cgroups(spec, err) < 0 || drop_oom_protection(err) < 0 ||
        (supplies.listener = take_place(spec_path, err)) < 0)
        return -1;
    log_set_level(spec->host.stack.log_level);
    setenv("SLURM_CONF", spec->host.stack.slurm_conf, true);
    take_descriptors(&supplies, descriptors);
    crash_point("host_start", NULL);

    struct host_message outcome = { launch(&supplies, err) < 0 ? HOST_FAILED : HOST_READY };
    text_copy(outcome.text, sizeof outcome.text, outcome.kind == HOST_FAILED ? err->text : "");
    leave_users_folder();
    supplies_close(&supplies);
    namespace_close(&supplies.namespace);
    messages_tell_user_on(-1);
    host_send(CONTROL_FD, outcome);
    close(CONTROL_FD);
    crash_point("host_ready", NULL);

    await_end(supplies.listener, description);
    if (has_initialised)
        call_at_end(CALL_EXIT, NO_TASK);
    pam_session_close();
    host.state->has_finished = true;
    return 0;
}
