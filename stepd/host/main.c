/* drover-host. Only drover's other programs start it. */
#include "common/log.h"
#include "stepd/host/host.h"
#include "stepd/shared/control.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>

static const char USAGE[] =
    "usage: drover-host --step STEP-DESCRIPTION DESCRIPTOR...\n"
    "       drover-host --daemon|--prolog|--epilog|--check LEVEL SLURM.CONF FOLDERS PLUGIN...\n"
    "drover's other programs start this one; it is not run by hand.\n";

enum {
    EXIT_USAGE = 2
};

static uint32_t number_in(const char *variable)
{
    return strtoul(getenv(variable) ?: "0", NULL, 10);
}

static int call_for_job(enum call call, const struct stack_spec *stack, struct err *err)
{
    host.context = CONTEXT_JOB_SCRIPT;
    host.spec.accepted.accepted = (struct accepted){ { number_in("SLURM_JOB_ID"), 0, STEP_BATCH },
                                                     number_in("SLURM_JOB_UID"),
                                                     number_in("SLURM_JOB_GID") };
    return plugins_load(stack, err) < 0 ? -1 : plugins_call(call, NO_TASK, err);
}

/* It lasts until the daemon hangs up. */
static int accompany_daemon(const struct stack_spec *stack, struct err *err)
{
    struct host_message outcome = { HOST_READY };
    host.context = CONTEXT_DAEMON;
    if (plugins_load(stack, err) < 0 || plugins_call(CALL_INIT, NO_TASK, err) < 0) {
        outcome.kind = HOST_FAILED;
        text_copy(outcome.text, sizeof outcome.text, err->text);
    }
    outcome.value = (plugins_implement(CALL_JOB_PROLOG) ? HOST_HAS_PROLOG : 0) |
                    (plugins_implement(CALL_JOB_EPILOG) ? HOST_HAS_EPILOG : 0);
    host_send(CONTROL_FD, outcome);
    if (outcome.kind == HOST_FAILED)
        return 0;
    TEMP_FAILURE_RETRY(read(CONTROL_FD, &outcome, sizeof outcome));
    return plugins_call(CALL_SLURMD_EXIT, NO_TASK, err);
}

static int run_without_step(char **arguments, struct err *err)
{
    const char *mode = arguments[0];
    static struct stack_spec stack;
    stack = (struct stack_spec){ .slurm_conf = arguments[2], .folders = arguments[3] };
    log_set_level(strtoul(arguments[1], NULL, 10));
    setenv("SLURM_CONF", stack.slurm_conf, true);
    for (char **plugin = arguments + 4; *plugin; plugin++)
        strv_add(&stack.plugins, *plugin);
    if (strcmp(mode, "--daemon") == 0)
        return accompany_daemon(&stack, err);
    if (strcmp(mode, "--prolog") == 0)
        return call_for_job(CALL_JOB_PROLOG, &stack, err);
    if (strcmp(mode, "--epilog") == 0)
        return call_for_job(CALL_JOB_EPILOG, &stack, err);
    if (strcmp(mode, "--check") != 0)
        return err_set(err, 0, "no such mode");
    plugins_check(&stack);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--version") == 0)
        return puts(HOST_PROGRAM " " DROVER_VERSION) < 0;
    if (argc == 3 && strcmp(argv[1], "--await") == 0)
        runtime_await((pid_t)strtol(argv[2], NULL, 10));
    bool has_step = argc >= 3 && strcmp(argv[1], "--step") == 0;
    if (!has_step && argc < 5) {
        fputs(USAGE, stderr);
        return EXIT_USAGE;
    }
    reset_signals();
    signal(SIGPIPE, SIG_IGN);
    fcntl(CONTROL_FD, F_SETFD, FD_CLOEXEC);
    fcntl(CONTROL_FD, F_SETFL, 0);
    watch_for_crashes(NULL);
    struct err err;
    int status = has_step ? host_step(argv[2], argv + 3, &err) : run_without_step(argv + 1, &err);
    if (status < 0)
        log_error(HOST_PROGRAM ": %s", err.text);
    fflush(NULL);
    _exit(status < 0); /* a plugin's threads may still be in what exit() would tear down */
}
