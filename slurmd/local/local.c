/* Describes the command as a step, has it watched, and turns the result into an exit code. */
#include "slurmd/local/local.h"

#include "cgroup/cgroup.h"
#include "common/alloc.h"
#include "common/file.h"
#include "common/kernel.h"
#include "slurmd/diag/account.h"
#include "slurmd/local/caller.h"
#include "slurmd/local/options.h"
#include "slurmd/local/own_node.h"
#include "slurmd/local/watch.h"
#include "stepd/shared/journal.h"

#include <sched.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum {
    EXIT_TIMEOUT = 124, /* these four as timeout(1) has them */
    EXIT_DROVER,
    EXIT_CANNOT_RUN,
    EXIT_NOT_FOUND,
    EXIT_SIGNAL = 128,
    KILL_WAIT = 5, /* seconds */
};

struct run {
    struct run_options options;
    struct step_spec spec;
    struct facts facts;
    struct own_node node;
    char *cpus; /* a list, or NULL for all */
    int report;
};

static int complain(const struct err *err)
{
    char safe[2 * sizeof err->text];
    fprintf(stderr, "drover run: %s\n", text_escape(safe, sizeof safe, err->text));
    return EXIT_DROVER;
}

/*
 * Opens /dev/null on any of 0, 1 and 2 that is closed. Otherwise one of drover's own descriptors
 * would get that number, and the command would inherit it.
 */
static void fill_closed_stdio(void)
{
    int fd;
    do
        fd = open("/dev/null", O_RDWR);
    while (fd >= 0 && fd <= STDERR_FILENO);
    close_fd(&fd);
}

/* Counts on from the CPU that the scheduler chose for this process, so that runs spread out. */
static int pick_cpus(struct run *run, struct err *err)
{
    cpu_set_t allowed, picked;
    CPU_ZERO(&picked);
    if (sched_getaffinity(0, sizeof allowed, &allowed) < 0)
        return err_set(err, errno, "list the CPUs");
    if (run->options.cpus > (uint64_t)CPU_COUNT(&allowed))
        return err_set(err, 0, "--cpus %ju: only %d can be used here", (uintmax_t)run->options.cpus,
                       CPU_COUNT(&allowed));
    size_t size;
    AUTO_FCLOSE FILE *list = xopen_memstream(&run->cpus, &size);
    for (int cpu = MAX(sched_getcpu(), 0); (uint64_t)CPU_COUNT(&picked) < run->options.cpus;
         cpu = (cpu + 1) % CPU_SETSIZE)
        if (CPU_ISSET(cpu, &allowed)) {
            fprintf(list, "%s%d", CPU_COUNT(&picked) ? "," : "", cpu);
            CPU_SET(cpu, &picked);
        }
    return sched_setaffinity(0, sizeof picked, &picked) < 0 ? err_set(err, errno, "pick CPUs") : 0;
}

static int describe_command(struct run *run, struct err *err)
{
    struct step_spec *spec = &run->spec;
    struct accepted *step = &spec->accepted.accepted;
    spec->accepted.type = RECORD_ACCEPTED;
    *step = (struct accepted){
        .id = { .job = getpid() },
        .task_count = 1,
        .array_task = NOT_IN_ARRAY,
        .step_memory = run->options.memory,
        .kill_wait = KILL_WAIT,
        .reach = REACH_ALL,
    };
    text_copy(step->name, sizeof step->name, basename(run->options.command[0]));
    for (char **word = run->options.command; *word; word++)
        strv_add(&spec->argv, *word);
    spec_add_task(spec);
    spec->plain_command = spec->plain_messages = spec->foreground = spec->ends_with_daemon = true;
    for (int number = 1; number < NSIG; number++)
        spec->ignored_signals |= (uint64_t)watch_ignores(number) << (number - 1);
    spec->umask = umask(0);
    umask(spec->umask);
    return read_boot_id(step->boot_id, err) < 0 ? -1 : caller_describe(spec, err);
}

/* Before the command runs, so that a wrong path wastes no work. */
static int open_report(struct run *run, struct err *err)
{
    const char *path = run->options.report;
    if (caller_become(&run->spec, err) < 0)
        return -1;
    run->report = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_NOCTTY | O_CLOEXEC, 0666);
    int status = run->report < 0 ? err_set(err, errno, "--report %s", path) : 0;
    caller_leave();
    return status;
}

static int write_report(struct run *run, struct err *err)
{
    json_auto_t *entry = account_of(&run->facts);
    put(entry, "delivery", NULL); /* there is no controller to deliver to */
    put(entry, "delivery_text", NULL);
    AUTO_FREE char *text = json_dumps(entry, JSON_INDENT(2) | JSON_REAL_PRECISION(16));
    if (caller_become(&run->spec, err) < 0)
        return -1;
    bool written = text && dprintf(run->report, "%s\n", text) > 0 && close(run->report) == 0;
    int status = written ? 0 : err_set(err, errno, "write %s", run->options.report);
    caller_leave();
    return status;
}

/* A user's systemd seldom delegates cpuset; there, the inherited affinity has to do. */
static int make_cgroup(const struct run *run, struct err *err)
{
    struct step_id id = run->spec.accepted.accepted.id;
    struct cgroup_limits job = { .swappiness = -1, .cpus = cgroup_has_cpuset() ? run->cpus : NULL };
    struct cgroup_limits step = job;
    step.memory = step.memory_and_swap = run->options.memory;
    return cgroup_create(id, &job, &step, err) < 0 ? -1 : witness_add_step(id, err);
}

/* Returns as watch_step does. */
static int launch(struct run *run, struct err *err)
{
    struct step_spec *spec = &run->spec;
    if (own_node_open(&run->node, err) < 0 || make_cgroup(run, err) < 0)
        return -1;
    spec->node = xstrdup(run->node.name);
    spec->run_dir = xstrdup(run->node.folder);
    spec->journal = xasprintf("%s/journal", run->node.folder);
    spec->witnessed = witness_present();
    facts_add(&run->facts, &spec->accepted);
    AUTO_FREE char *path = xasprintf("%s/step", run->node.folder);
    if (journal_merge(spec->journal, &run->facts, err) < 0 || spec_write(spec, path, err) < 0)
        return -1;
    return watch_step(&run->facts, path, run->options.seconds, err);
}

/* A task that fails on its way to exec has said why itself. */
static int failure_code(const struct facts *facts)
{
    const struct launch_failed *failure = facts->failure;
    if (!facts->tasks_started)
        fprintf(stderr, "drover run: %s\n", failure->text);
    if (strcmp(failure->stage, "exec") != 0)
        return EXIT_DROVER;
    return failure->error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

static int exit_code(const struct facts *facts)
{
    if (facts->stop_interrupted && facts->stop.reason == STOP_TIME_LIMIT) {
        fputs("drover run: the command was stopped at its time limit\n", stderr);
        return EXIT_TIMEOUT;
    }
    if (facts->failure)
        return failure_code(facts);
    int status = facts->tasks[0].end.status;
    if (WIFSIGNALED(status))
        return EXIT_SIGNAL + WTERMSIG(status);
    return !status && facts->result.oom_kills ? EXIT_SIGNAL + SIGKILL : WEXITSTATUS(status);
}

int local_main(int argc, char **argv)
{
    static struct run run;
    struct err err;
    fill_closed_stdio();
    if (run_options_parse(&run.options, argc, argv, &err) < 0 || kernel_check(&err) < 0 ||
        (run.options.cpus && pick_cpus(&run, &err) < 0) || describe_command(&run, &err) < 0 ||
        (run.options.report && open_report(&run, &err) < 0))
        return complain(&err);

    umask(022);
    watch_hold_signals();
    int early_signal = launch(&run, &err);
    int code = early_signal < 0 ? complain(&err)
               : early_signal   ? EXIT_SIGNAL + early_signal
                                : exit_code(&run.facts);
    if (own_node_close(&run.node, &err) < 0)
        complain(&err); /* the next run tries again */
    if (run.options.report && run.facts.result_us && write_report(&run, &err) < 0)
        return complain(&err);
    return code;
}
