#include "slurmd/local/watch.h"

#include "common/alloc.h"
#include "common/log.h"
#include "common/loop.h"
#include "common/unix_socket.h"
#include "stepd/shared/control.h"
#include "stepd/shared/ending.h"
#include "stepd/shared/task_end.h"
#include "stepd/shared/verdict_words.h"

#include <libgen.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

static struct {
    struct facts *facts;
    struct channel shepherd;
    struct ending ending; /* only if the shepherd dies */
    sigset_t passed_on;
    ev_io signals;
    int early_signal;
    ev_signal child_ended;
    ev_timer time_limit;
    double seconds;
} watch;

bool watch_ignores(int signal)
{
    struct sigaction action;
    return sigaction(signal, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

/* The shepherd inherits the mask, so that a Ctrl-C, which reaches it too, waits for the command. */
void watch_hold_signals(void)
{
    static const int numbers[] = { SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                   SIGUSR1, SIGUSR2, SIGALRM, SIGPIPE };
    sigemptyset(&watch.passed_on);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (!watch_ignores(numbers[i]))
            sigaddset(&watch.passed_on, numbers[i]);
    sigprocmask(SIG_BLOCK, &watch.passed_on, NULL);
    sigdelset(&watch.passed_on, SIGPIPE); /* that one is about this process's own output */
}

static void add_record(struct record *record)
{
    if (!facts_add(watch.facts, record))
        return;
    channel_send_records(&watch.shepherd, (const uint8_t *)record,
                         RECORD_HEADER_SIZE + record->size);
    ending_update(&watch.ending);
    if (watch.facts->result_us)
        ev_break(main_loop(), EVBREAK_ALL);
}

static void stop(enum stop_reason reason, enum stop_force force)
{
    add_record(&(struct record){ .type = RECORD_STOP, .stop = { reason, force } });
}

static void on_time_limit(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
    stop(STOP_TIME_LIMIT, FORCE_TERM);
}

/* A terminal signals the whole process group, but tells only a session's leader of a hang-up. */
static bool reached_command(const struct signalfd_siginfo *signal)
{
    return signal->ssi_code == SI_KERNEL && signal->ssi_signo != SIGALRM &&
           (signal->ssi_signo != SIGHUP || getsid(0) != getpid());
}

static void pass_signals_on(void)
{
    const struct task_started *command = &watch.facts->tasks[0].start;
    for (struct signalfd_siginfo signal; read(watch.signals.fd, &signal, sizeof signal) > 0;)
        if (!command->pid) {
            watch.early_signal = signal.ssi_signo;
            stop(STOP_CANCEL, FORCE_KILL);
        } else if (!reached_command(&signal)) {
            AUTO_CLOSE int pidfd = process_open(command->pid, command->start_time);
            if ((pidfd < 0 || process_signal(pidfd, signal.ssi_signo) < 0) && errno != ESRCH)
                log_error("pass on signal %u: %m", signal.ssi_signo);
        }
}

static void on_signal(UNUSED struct ev_loop *loop, UNUSED ev_io *signals, UNUSED int events)
{
    pass_signals_on();
}

static void on_message(UNUSED struct channel *channel, struct control_message *message)
{
    struct record_cursor cursor = { message->bytes, message->size };
    for (struct record record; message->kind == CONTROL_RECORDS && records_next(&cursor, &record);)
        if (facts_add(watch.facts, &record) && record.type == RECORD_TASK_STARTED &&
            watch.seconds > 0)
            timer_set(&watch.time_limit, watch.seconds);
}

/* This process is the subreaper, so a dead shepherd's command is its child. */
static void on_child_ended(UNUSED struct ev_loop *loop, UNUSED ev_signal *watcher,
                           UNUSED int events)
{
    for (struct child_end end; child_peek(&end); child_reap(end.pid))
        if (end.pid == watch.facts->tasks[0].start.pid) {
            struct record record = task_end_from_child(watch.facts, 0, &end, SOURCE_DAEMON);
            add_record(&record);
        }
}

static void record_for_ending(UNUSED struct ending *ending, struct record *record)
{
    if (record->type == RECORD_OOM_KILL) {
        AUTO_FREE char *what = oom_kill_describe(watch.facts, &record->oom_kill);
        fprintf(stderr, "drover: %s\n", what);
    }
    add_record(record);
}

static void on_hang_up(UNUSED struct channel *channel)
{
    if (watch.facts->result_us || !watch.facts->tasks_started) {
        ev_break(main_loop(), EVBREAK_ALL);
        return;
    }
    add_record(
        &(struct record){ .type = RECORD_INCIDENT, .incident = { INCIDENT_SHEPHERD_DIED, 1 } });
    ending_start(&watch.ending);
    ev_signal_start(main_loop(), &watch.child_ended);
    ev_feed_event(main_loop(), &watch.child_ended, EV_SIGNAL);
}

/* Unlike the daemon's, it shares this process's descriptors, session and process group. */
static int spawn_shepherd(const char *spec_path, struct err *err)
{
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    if (!self)
        return err_set(err, errno, "find drover-stepd");
    AUTO_CLOSE int ours = -1;
    AUTO_CLOSE int theirs = -1;
    if (unix_pair(SOCK_SEQPACKET, &ours, &theirs, err) < 0)
        return -1;
    AUTO_FREE char *program = xasprintf("%s/drover-stepd", dirname(self));

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, theirs, CONTROL_FD);
    posix_spawn_file_actions_addclosefrom_np(&files, CONTROL_FD + 1);
    char *argv[] = { program, (char *)spec_path, NULL };
    int error = posix_spawn(NULL, program, &files, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&files);
    return error ? err_set(err, error, "start %s", program) : take_fd(&ours);
}

int watch_step(struct facts *facts, const char *spec_path, double seconds, struct err *err)
{
    watch.facts = facts;
    watch.seconds = seconds;
    watch.ending = (struct ending){ .facts = facts, .record = record_for_ending };
    watch.shepherd = (struct channel){ .received = on_message, .hung_up = on_hang_up };
    ev_init(&watch.time_limit, on_time_limit);
    ev_signal_init(&watch.child_ended, on_child_ended, SIGCHLD);
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, the kernel would discard exit statuses */

    int signals = signalfd(-1, &watch.passed_on, SFD_NONBLOCK | SFD_CLOEXEC);
    if (signals < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        return err_set(err, errno, "prepare to watch the command");
    ev_io_init(&watch.signals, on_signal, signals, EV_READ);
    ev_io_start(main_loop(), &watch.signals);
    int connection = spawn_shepherd(spec_path, err);
    if (connection < 0)
        return -1;
    channel_open(&watch.shepherd, connection);
    channel_send_records(&watch.shepherd, facts->log, facts->log_size);
    pass_signals_on();
    channel_send(&watch.shepherd, CONTROL(CONTROL_BEGIN));
    ev_run(main_loop(), 0);
    channel_close(&watch.shepherd);
    if (!facts->result_us && !watch.early_signal)
        return err_set(err, 0, "drover-stepd ended before it had started the command");
    return watch.early_signal;
}
