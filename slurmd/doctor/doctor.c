/* Reads the options, and runs the checks side by side under deadlines. */
#include "slurmd/doctor/doctor.h"

#include "common/alloc.h"
#include "slurmd/conf/node.h"
#include "slurmd/doctor/exams.h"

#include <fcntl.h>
#include <getopt.h>
#include <poll.h>
#include <signal.h>

static const char USAGE[] =
    "usage: drover doctor [-N NODE] [-f FILE] [-Z] [--conf TEXT] [--socket PATH] [--timeout S]\n"
    "                     [--json]\n"
    "Checks whether this node can serve Slurm, with the daemon up or down. Changes nothing.\n"
    "\n"
    "  -N NODE        check this node (default: that of --socket, then $SLURMD_NODENAME,\n"
    "                 then the one with this host's name)\n"
    "  -f FILE        read FILE as slurm.conf (default: the daemon's, then $SLURM_CONF)\n"
    "  -Z, --conf TEXT\n"
    "                 check a dynamic node with these options (default: the daemon's)\n"
    "  --socket PATH  the daemon's diagnostic socket\n"
    "  --timeout S    wait S seconds for each answer (default: 3)\n"
    "  --json         print JSON\n"
    "\n"
    "Exits 0 if no check failed (warnings are allowed), 1 if one did, 2 for a wrong option.\n"
    "\n"
    "Examples:\n"
    "  sudo drover doctor\n"
    "  drover doctor --json | jq '.checks[] | select(.ok | not)'\n";

enum {
    EXIT_USAGE = 2,
    LONGEST_TIMEOUT = 3600,
    CHECKS_IN_A_ROW = 4,
};

static bool set_timeout(const char *text)
{
    uint64_t seconds;
    if (!text_to_number(text, LONGEST_TIMEOUT, &seconds) || !seconds) {
        fprintf(stderr, "drover doctor: --timeout takes 1 to %d seconds\n", LONGEST_TIMEOUT);
        return false;
    }
    answer_seconds = (int)seconds;
    return true;
}

static bool parse_options(int argc, char **argv, struct patient *patient, bool *json)
{
    static const struct option long_options[] = {
        { "help", no_argument, NULL, 'h' },
        { "json", no_argument, NULL, 'j' },
        { "node", required_argument, NULL, 'N' },
        { "socket", required_argument, NULL, 's' },
        { "conf", required_argument, NULL, 'c' },
        { "timeout", required_argument, NULL, 't' },
        { 0 },
    };
    argv[0] = "drover doctor"; /* for getopt's complaints */
    for (int key; (key = getopt_long(argc, argv, "f:hN:Z", long_options, NULL)) >= 0;)
        if (key == 'f')
            patient->conf_path = optarg;
        else if (key == 'N')
            patient->node = optarg;
        else if (key == 'c' || key == 'Z')
            patient->dynamic_settings = key == 'c' ? optarg : patient->dynamic_settings ?: "";
        else if (key == 's')
            patient->socket = optarg;
        else if (key == 'j')
            *json = true;
        else if (key == 'h')
            exit(fputs(USAGE, stdout) < 0);
        else if (key != 't' || !set_timeout(optarg))
            return false;
    if (optind < argc)
        fputs("drover doctor: takes only options\n", stderr);
    return optind == argc;
}

/* Runs the call in a process of its own. */
#define ASIDE(call)                                                                                \
    do {                                                                                           \
        if (fork() == 0) {                                                                         \
            call;                                                                                  \
            _exit(EXIT_SUCCESS);                                                                   \
        }                                                                                          \
    } while (0)

static void skip_the_rest(const char *why)
{
    for (enum check_id id = CHECK_CONFIGURATION + 1; id < CHECK_END; id++)
        check_skip(id, "%s", why);
}

static void examine(struct checkup *checkup, const struct patient *patient)
{
    skip_the_rest("needs the configuration");
    examine_kernel();
    gpu_finder = find_gpus;
    struct daemon_state daemon = { 0 };
    if (patient->socket)
        daemon = daemon_ask(patient->socket);
    if (!(node.conf = examine_configuration(patient, &daemon)))
        return;
    node.name = xstrdup(node.conf->node.name);
    node.run_dir = xasprintf("/run/drover/%s", node.name);
    text_escape(checkup->node, sizeof checkup->node, node.name);

    for (enum check_id id = CHECK_CONFIGURATION + 1; id < CHECK_END; id++)
        if (id != CHECK_KERNEL)
            check_fail(id, "the check could not be started");
    examine_settings();
    ASIDE(examine_hardware());
    ASIDE(examine_cluster());
    ASIDE(examine_cgroup());
    ASIDE(examine_cgrules());
    ASIDE(examine_spool());
    ASIDE(examine_energy());
    ASIDE(examine_plugins());
    if (!patient->socket)
        daemon = daemon_ask(xasprintf("%s/drover.sock", node.conf->spool_dir));
    examine_daemon(&daemon);
    examine_gpus(&daemon);
    ASIDE(examine_bpf(&daemon));
    examine_port(&daemon);
}

/* A process that is stuck must not hold the caller's pipes open. */
static void detach(void)
{
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGALRM, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
}

/* The pipe closes when the last process has ended, but one may be stuck where no alarm reaches. */
static int examine_and_wait(struct checkup *checkup, const struct patient *patient)
{
    int ends[2];
    pid_t pid = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    if (pid < 0)
        return -1;
    if (pid == 0) {
        detach();
        examine(checkup, patient);
        _exit(EXIT_SUCCESS);
    }
    close(ends[1]);
    poll(&(struct pollfd){ ends[0], POLLIN }, 1, CHECKS_IN_A_ROW * CHECK_SECONDS * 1000);
    return close(ends[0]);
}

int doctor_main(int argc, char **argv)
{
    struct patient patient = { 0 };
    bool json = false;
    if (!parse_options(argc, argv, &patient, &json)) {
        fputs("Try `drover doctor --help`.\n", stderr);
        return EXIT_USAGE;
    }
    struct checkup *checkup = checkup_new();
    if (examine_and_wait(checkup, &patient) < 0) {
        perror("drover doctor: start the checks");
        return EXIT_FAILURE;
    }
    if (json)
        print_json(checkup);
    else
        print_text(checkup);
    return count_grades(checkup, GRADE_FAILED) > 0 || fflush(stdout) != 0;
}
