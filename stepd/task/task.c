#include "stepd/task/stages.h"

#include "cgroup/devices.h"
#include "common/alloc.h"
#include "common/unix_socket.h"
#include "stepd/entry/enter_job.h"
#include "stepd/shared/stock_words.h"
#include "stepd/shared/verdict.h"

#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

static const char FALLBACK_WORK_DIR[] = "/tmp";

/* For task_complain. A child only ever works for one step. */
static const struct step_spec *own_step;

void task_complain(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    char safe[1024];
    AUTO_FREE char *line = own_step->plain_messages
                               ? xasprintf("drover: %s", text_escape(safe, sizeof safe, text))
                               : stock_line(&own_step->accepted.accepted, "error: %s", text);
    dprintf(STDERR_FILENO, "%s\n", line);
}

void task_report(const struct task *task, struct task_report report, int fd)
{
    report.task = task->index;
    unix_send(task->reports, &(struct iovec){ &report, sizeof report }, 1, fd);
}

/* Sets the step's rules again, so that no crash of the daemon can have left them half set. */
static int give_up_devices(struct task *task, struct err *err)
{
    return devices_enter(task->spec->accepted.accepted.id, &task->spec->denied_devices, task->index,
                         &task_spec_of(task)->denied_devices, err);
}

static int shed_protection(UNUSED struct task *task, struct err *err)
{
    reset_signals();
    return drop_oom_protection(err);
}

/* Undoes what the shepherd has blocked and ignored, but keeps the effect of, say, nohup. */
static int restore_signals(struct task *task, UNUSED struct err *err)
{
    reset_signals();
    for (int number = 1; number < NSIG; number++)
        if (task->spec->ignored_signals >> (number - 1) & 1)
            signal(number, SIG_IGN);
    return 0;
}

/* Only a terminal needs a session. */
static int start_group(struct task *task, struct err *err)
{
    if (!task->spec->stream.pty || task->stdio[STDIN_FILENO] < 0)
        return setpgid(0, 0) < 0 ? err_set(err, errno, "start a process group") : 0;
    if (setsid() < 0 || ioctl(STDIN_FILENO, TIOCSCTTY, 0) < 0)
        return err_set(err, errno, "take the terminal");
    return 0;
}

static int set_priority(struct task *task, struct err *err)
{
    if (task->spec->renice && setpriority(PRIO_PROCESS, 0, task->spec->nice) < 0 && errno != EACCES)
        return err_set(err, errno, "set priority %d", task->spec->nice);
    return 0;
}

static int wait_at_gate(struct task *task, UNUSED struct err *err)
{
    char go;
    task_report(task, (struct task_report){ TASK_READY }, -1);
    if (read(task->gate, &go, 1) != 1)
        raise(SIGKILL);
    close_fd(&task->gate);
    return 0;
}

static int check_support(struct task *task, struct err *err)
{
    const char *feature = task->spec->refusal, *option = task->spec->unknown_option;
    if (option && !task->index) /* as under stock: a plugin may serve srun alone */
        task_complain("no SPANK plugin on this node has the option --%.*s",
                      (int)strcspn(option, ":"), option);
    return feature ? err_set(err, 0, "this node's drover does not support %s", feature) : 0;
}

static int enter_work_dir(struct task *task, struct err *err)
{
    if (!task->spec->work_dir || chdir(task->spec->work_dir) == 0)
        return 0;
    task_complain("couldn't chdir to `%s': %m: going to %s instead", task->spec->work_dir,
                  FALLBACK_WORK_DIR);
    return chdir(FALLBACK_WORK_DIR) < 0 ? err_set(err, errno, "chdir to %s", FALLBACK_WORK_DIR) : 0;
}

struct stage {
    const char *name;
    int (*run)(struct task *task, struct err *err);
    enum fault fault;
};

/* The two lists lie on either side of the change of user, and end with a row of zeroes. */
struct sequence {
    bool joins_cgroup;
    bool may_lack_root; /* a user may have started the shepherd, and then stays who they are */
    const struct stage *as_root, *as_user;
};

/* clang-format off */
static const struct sequence slurm_task = {
    .joins_cgroup = true,
    .as_root = (const struct stage[]){
        { "descriptors", task_take_descriptors,       FAULT_NODE },
        { "protection",  shed_protection,             FAULT_NODE },
        { "cores",       task_allow_cores,            FAULT_NODE },
        { "session",     start_group,                 FAULT_NODE },
        { "priority",    set_priority,                FAULT_NODE }, /* raising it needs root */
        { STAGE_MPI,     task_join_mpi,               FAULT_NODE }, /* only root reaches the socket */
        { "devices",     give_up_devices,             FAULT_NODE },
        { STAGE_FILES,   task_open_files_outside,     FAULT_USER },
        { "namespace",   task_enter_namespace,        FAULT_NODE },
        { STAGE_FILES,   task_open_files_for_plugins, FAULT_USER },
        { STAGE_PLUGINS, task_call_plugins_as_root,   FAULT_USER },
        { 0 },
    },
    .as_user = (const struct stage[]){
        /* Before the gate, so that all tasks have truncated a shared file before any writes. */
        { STAGE_FILES,   task_open_files,             FAULT_USER },
        /* A relaunch repeats the stages above, so none of the user's code may run before here. */
        { "gate",        wait_at_gate,                FAULT_NODE },
        /* After the files, so that the refusal reaches the job's stderr. */
        { "support",     check_support,               FAULT_USER },
        { STAGE_PLUGINS, task_meet_doom,              FAULT_USER },
        { "login",       task_load_login_environment, FAULT_USER },
        { "workdir",     enter_work_dir,              FAULT_NODE },
        { "environment", task_complete_environment,   FAULT_USER },
        { "binding",     task_bind,                   FAULT_USER },
        { STAGE_PLUGINS, task_call_plugins,           FAULT_USER },
        { "task prolog", task_call_prologs,           FAULT_USER },
        { "tmpdir",      task_make_tmpdir,            FAULT_USER },
        /* Last, so that they bind only the user's program. */
        { "limits",      task_set_limits,             FAULT_USER },
        { "container",   task_enter_container,        FAULT_USER },
        { "exec",        task_exec,                   FAULT_USER },
        { 0 },
    },
};

/* It keeps the stdio, session, folder and OOM score of whoever called `drover run`. */
static const struct sequence plain_command = {
    .joins_cgroup = true,
    .may_lack_root = true,
    .as_root = (const struct stage[]){
        { "descriptors", task_close_descriptors, FAULT_NODE },
        { "signals",     restore_signals,        FAULT_NODE },
        { 0 },
    },
    .as_user = (const struct stage[]){
        { "gate",        wait_at_gate,           FAULT_NODE },
        { "limits",      task_set_limits,        FAULT_USER },
        { "exec",        task_exec_plain,        FAULT_USER },
        { 0 },
    },
};

static const struct sequence task_epilogs = {
    .joins_cgroup = true,
    .as_root = (const struct stage[]){
        { "descriptors", task_take_descriptors },
        { "protection",  shed_protection },
        { "session",     start_group },
        { "devices",     give_up_devices },
        { "namespace",   task_enter_namespace },
        { 0 },
    },
    .as_user = (const struct stage[]){
        { "workdir",     enter_work_dir },
        { "environment", task_complete_environment },
        { "task epilog", task_call_epilogs },
        { 0 },
    },
};

static const struct sequence stderr_reopening = {
    .as_root = (const struct stage[]){
        { "descriptors", task_take_descriptors },
        { "namespace",   task_enter_namespace_of_files },
        { 0 },
    },
    .as_user = (const struct stage[]){ { STAGE_FILES,   task_append_to_stderr }, { 0 } },
};
/* clang-format on */

/* Exits as users know it from stock: with exec's errno, or the status of a prolog. */
__attribute__((noreturn)) static void fail(const struct task *task, enum fault fault,
                                           const char *stage, const struct err *err)
{
    task_complain("%s", err->text);
    struct record record = record_of_failure(fault, stage, err);
    task_report(task, (struct task_report){ TASK_FAILED, .failure = record.launch_failed }, -1);
    _exit(task->exit_code ? task->exit_code : EXIT_FAILURE);
}

static void run_stages(const struct stage *stage, struct task *task)
{
    for (struct err err; stage->run; stage++)
        if (stage->run(task, &err) < 0)
            fail(task, stage->fault, stage->name, &err);
}

struct task_entry {
    struct job_entry job;
    struct task *task;
    const struct stage *as_root;
};

static void run_root_stages(struct job_entry *job)
{
    const struct task_entry *entry = CONTAINER_OF(job, struct task_entry, job);
    run_stages(entry->as_root, entry->task);
}

__attribute__((noreturn)) static void run_sequence(const struct sequence *sequence,
                                                   struct task *task)
{
    const struct step_spec *spec = task->spec;
    const struct accepted *step = &spec->accepted.accepted;
    own_step = spec;

    struct identity user = identity_of_step(spec);
    struct task_entry entry = {
        .job = { .step = sequence->joins_cgroup ? &step->id : NULL,
                 .task = task->index,
                 .while_root = run_root_stages,
                 .user = sequence->may_lack_root && geteuid() != 0 ? NULL : &user },
        .task = task,
        .as_root = sequence->as_root,
    };
    struct err err;
    if (enter_job(&entry.job, &err) < 0)
        fail(task, FAULT_NODE, entry.job.failed_stage, &err);
    umask(spec->umask);
    run_stages(sequence->as_user, task);
    _exit(EXIT_SUCCESS);
}

void task_run(struct task *task)
{
    run_sequence(task->spec->plain_command ? &plain_command : &slurm_task, task);
}

void task_reopen_stderr(struct task *task)
{
    run_sequence(&stderr_reopening, task);
}

void task_run_epilogs(struct task *task)
{
    run_sequence(&task_epilogs, task);
}
