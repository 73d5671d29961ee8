/* drover-stepd: the shepherd of one step. Only the daemon starts it. */
#include "cgroup/cgroup.h"
#include "common/crashpoint.h"
#include "common/log.h"
#include "common/loop.h"
#include "stepd/hook_main.h"
#include "stepd/nursery.h"
#include "stepd/shared/stock_words.h"
#include "stepd/shepherd.h"
#include "stepd/title.h"

#include <string.h>

static const char USAGE[] = "usage: drover-stepd [--adopt] STEP-DESCRIPTION\n"
                            "       drover-stepd --nursery RUN-FOLDER\n"
                            "       drover-stepd --hook KIND ARGUMENT...\n"
                            "drover-slurmd starts this program; it is not run by hand.\n";

enum {
    EXIT_USAGE = 2
};

/*
 * What the nursery does for its shepherds. A first shepherd must lead no session, since it is to
 * leave its tasks' one. This may return in a new process.
 */
static int settle_in(const struct shepherd *shepherd, struct err *err)
{
    if (cgroup_enter_shepherds(err) < 0)
        return -1;
    pid_t pid = !shepherd->adopting && getsid(0) == getpid() ? fork() : 0;
    if (pid > 0)
        _exit(EXIT_SUCCESS);
    return pid < 0 ? err_set(err, errno, "fork") : 0;
}

/* This leaves no trace, so it can be done while the daemon is still admitting the step. */
static int get_ready(struct shepherd *shepherd, struct err *err)
{
    if (spec_read(&shepherd->spec, shepherd->spec_path, err) < 0)
        return -1;
    /* The daemon has already said why, if there is no witness. */
    if (shepherd->spec.witnessed && witness_open(shepherd->spec.node, err) < 0 &&
        err->code != ENOENT)
        return -1;
    return 0;
}

/* The lock lets a step have one shepherd at most, and lets the daemon find one that is silent. */
static int take_charge(struct shepherd *shepherd, bool is_from_nursery, struct err *err)
{
    if (spec_open_cgroups(&shepherd->spec, err) < 0 ||
        (!is_from_nursery && settle_in(shepherd, err) < 0) ||
        process_lock_file(shepherd->spec_path, err) < 0)
        return -1;
    const struct step_spec *spec = &shepherd->spec;
    /* An adopter leaves such a step to the daemon. A first shepherd records a failed launch. */
    if (shepherd->adopting && spec_check_features(spec, err) < 0)
        return -1;
    if (!spec->plain_messages)
        title_set("[%s]",
                  stock_step_name(&spec->accepted.accepted, &spec->placement.placement).text);
    if (spec->foreground)
        shepherd->stderr_fd = STDERR_FILENO;
    return daemon_link_open(shepherd, err);
}

int main(int argc, char **argv)
{
    static struct shepherd shepherd = { .journal = -1, .stderr_fd = -1 };
    title_prepare(argc, argv);
    if (argc > 1 && strcmp(argv[1], "--hook") == 0)
        return hook_main(argc - 2, argv + 2);
    if (argc == 2 && strcmp(argv[1], "--version") == 0)
        return puts("drover-stepd " DROVER_VERSION) < 0;
    shepherd.adopting = argc == 3 && strcmp(argv[1], "--adopt") == 0;
    bool is_nursery = argc == 3 && strcmp(argv[1], "--nursery") == 0;
    const char *path = argv[argc - 1];
    if (argc != 2 + (shepherd.adopting || is_nursery) || *path != '/') {
        fputs(USAGE, stderr);
        return EXIT_USAGE;
    }
    struct err err;
    shepherd.spec_path = is_nursery ? nursery_run(path, &err) : path;
    if (!shepherd.spec_path) {
        log_error("drover-stepd: nursery: %s", err.text);
        return EXIT_FAILURE;
    }

    /* A shepherd leaves when its step is over, not when a terminal or a service goes. */
    static const int ignored[] = { SIGPIPE, SIGHUP,  SIGINT,  SIGQUIT,
                                   SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ };
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        signal(ignored[i], SIG_IGN);

    crash_point("start", NULL);
    bool is_ready = get_ready(&shepherd, &err) == 0;
    if (!daemon_link_await()) /* the step may be over, and its description gone */
        return EXIT_SUCCESS;
    if (!is_ready || take_charge(&shepherd, is_nursery, &err) < 0) {
        log_error("drover-stepd: %s: %s", shepherd.spec_path, err.text);
        return EXIT_FAILURE;
    }
    ev_run(main_loop(), 0);
    return EXIT_SUCCESS;
}
