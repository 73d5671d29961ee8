/* drover-slurmd: the node daemon. */
#include "cgroup/witness.h"
#include "common/alloc.h"
#include "common/loop.h"
#include "slurmd/configless/configless.h"
#include "slurmd/controller/registration.h"
#include "slurmd/diag/events.h"
#include "slurmd/diag/listener.h"
#include "slurmd/doctor/doctor.h"
#include "slurmd/jobs/narrate.h"
#include "slurmd/jobs/recovery.h"
#include "slurmd/jobs/spawn.h"
#include "slurmd/jobs/spool.h"
#include "slurmd/keeper.h"
#include "slurmd/lane.h"
#include "slurmd/local/local.h"
#include "slurmd/logging.h"
#include "slurmd/node.h"
#include "slurmd/rpc/server.h"
#include "slurmd/scripts/programs.h"
#include "slurmd/service.h"
#include "slurmd/stepsock/stepsock.h"

#include <getopt.h>
#include <malloc.h>
#include <string.h>
#include <sys/resource.h>

static const char USAGE[] =
    "usage: drover-slurmd [OPTION]...\n"
    "A compute node's daemon for Slurm, in place of slurmd.\n"
    "\n"
    "  --conf-server HOST[:PORT],...\n"
    "             get the configuration from a controller (default: $SLURM_CONF_SERVER)\n"
    "  -C         print this machine's hardware as a NodeName line, and exit\n"
    "  -D         stay in the foreground, and log to stderr too\n"
    "  -f FILE    read FILE as slurm.conf (default: $SLURM_CONF, then the usual places)\n"
    "  -L FILE    log to FILE rather than SlurmdLogFile\n"
    "  -n NICE    run at this nice value\n"
    "  -N NODE    be this node (default: the one with this host's name)\n"
    "  -s         as -D; slurmd's service files use it\n"
    "  -v         log in detail\n"
    "  -V         print the version, and exit\n"
    "  -h         print this text, and exit\n";

enum {
    EXIT_USAGE = 2,
    OPTION_CONF_SERVER = 256
};

struct options {
    const char *conf_path, *conf_server, *node_name;
    struct logging_options logging;
};

__attribute__((noreturn)) static void refuse_option(const char *name, const char *why)
{
    fprintf(stderr, "drover-slurmd: %s %s\n", name, why);
    exit(EXIT_USAGE);
}

static int print_hardware(void)
{
    struct hardware hardware;
    struct err err;
    if (hardware_detect(&hardware, NULL, &err) < 0) {
        fprintf(stderr, "drover-slurmd: %s\n", err.text);
        return EXIT_FAILURE;
    }
    AUTO_FREE char *text = hardware_describe(&hardware);
    hardware_clear(&hardware);
    return fputs(text, stdout) < 0;
}

static void set_nice(const char *text)
{
    uint64_t size;
    bool negative = *text == '-';
    if (!text_to_number(text + negative, 20, &size))
        refuse_option("-n", "takes a number from -20 to 19");
    if (setpriority(PRIO_PROCESS, 0, negative ? -(int)size : (int)size) < 0)
        log_warning("cannot set the nice value to %s: %m", text);
}

static struct options parse_options(int argc, char **argv)
{
    static const struct option long_options[] = {
        { "help", no_argument, NULL, 'h' },
        { "version", no_argument, NULL, 'V' },
        { "conf-server", required_argument, NULL, OPTION_CONF_SERVER },
        { 0 },
    };
    struct options options = { 0 };
    for (int key;
         (key = getopt_long(argc, argv, "bcCd:Df:F::GhL:Mn:N:svVZ", long_options, NULL)) >= 0;)
        switch (key) {
        case 'C':
            exit(print_hardware());
        case 'D':
        case 's':
            options.logging.foreground = true;
            break;
        case 'f':
            options.conf_path = optarg;
            break;
        case 'h':
            exit(fputs(USAGE, stdout) < 0);
        case 'L':
            options.logging.file = optarg;
            break;
        case 'n':
            set_nice(optarg);
            break;
        case 'N':
            options.node_name = optarg;
            break;
        case 'v':
            options.logging.verbosity++;
            break;
        case 'V':
            exit(puts("drover-slurmd " DROVER_VERSION) < 0);
        case OPTION_CONF_SERVER:
            options.conf_server = optarg;
            break;
        case '?':
            refuse_option("-h", "lists the options");
        default:
            refuse_option((char[]){ '-', key, 0 }, "is an option of slurmd that is not supported");
        }
    if (optind < argc)
        refuse_option(argv[optind], "is not an option; -h lists them");
    return options;
}

static void on_signal(struct ev_loop *loop, ev_signal *watcher, UNUSED int events)
{
    if (watcher->signum == SIGHUP)
        node_reload();
    else if (watcher->signum == SIGUSR2)
        logging_reopen();
    else
        ev_break(loop, EVBREAK_ALL);
}

static void watch_signals(void)
{
    static const int numbers[] = { SIGTERM, SIGINT, SIGHUP, SIGUSR2 };
    static ev_signal watchers[COUNT_OF(numbers)];
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, the kernel would discard exit statuses */
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        ev_signal_init(&watchers[i], on_signal, numbers[i]);
        ev_signal_start(main_loop(), &watchers[i]);
    }
}

static void load_witness(void)
{
    struct err err = { .text = "drover.conf turns it off" };
    if (node.conf->witness)
        witness_load(node.name, &err);
    else
        witness_unload(node.name); /* one that still has steps stays in use */
    if (!witness_present())
        log_warning("running without the BPF witness (%s): OOM victims have no names, "
                    "and a step "
                    "that loses both its shepherd and this daemon is orphaned",
                    err.text);
}

static void announce_start(void)
{
    struct event event = { .type = EVENT_DAEMON_START,
                           .time_us = wall_clock_us(),
                           .pid = getpid() };
    snprintf(event.text, sizeof event.text, "drover %s serves node %s on port %u, with cgroup v%d",
             DROVER_VERSION, node.name, node.conf->node.port, cgroup_version());
    events_publish(&event);
}

static int load_configuration(const struct options *options, struct err *err)
{
    if (!options->conf_server && (options->conf_path || conf_is_local()))
        return node_load(options->conf_path, options->node_name, err);
    const char *servers = options->conf_server ?: getenv("SLURM_CONF_SERVER");
    if (!servers)
        return err_set(err, 0,
                       "found no /etc/slurm/slurm.conf: give -f or --conf-server (DNS SRV "
                       "records are not supported)");
    AUTO_FREE char *path = configless_start(servers, options->node_name, err);
    return path ? node_load(path, options->node_name, err) : -1;
}

static int start(const struct options *options, struct err *err)
{
    if (load_configuration(options, err) < 0)
        return -1;
    if (geteuid() != 0)
        return err_set(err, 0, "only root can run a node");
    if (logging_open(&options->logging, err) < 0 ||
        (!options->logging.foreground && service_detach(err) < 0))
        return -1;
    node_log_findings(node.conf);
    watch_signals();
    if (service_claim(err) < 0 || spawn_prepare(err) < 0 || server_listen(err) < 0 ||
        spool_make_folders(node.spool_dir, err) < 0 ||
        cgroup_tree_create(node.name, node.run_dir, err) < 0)
        return -1;
    load_witness();
    logging_use_lane();
    if (events_open(err) < 0)
        return -1;
    announce_start();
    stepsock_sweep();
    if (recover_node(err) < 0)
        return -1;
    narrate_catch_up();
    listener_open();
    programs_check_health_first(registration_send); /* so that a sick node gets no job */
    configless_catch_up();
    keeper_watch();
    service_ready();
    return 0;
}

/* Jobs run on, and the next daemon takes them up. An idle node leaves nothing in the kernel. */
static void stop(void)
{
    log_info("stopping; any jobs run on");
    listener_close();
    witness_unload(node.name);
    cgroup_tree_remove(node.run_dir);
    service_release();
    lane_flush(LANE_SPOOL);
    events_flush();
    lane_flush(LANE_LOG);
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "--doctor") == 0)
        return doctor_main(argc - 1, argv + 1);
    if (argc > 1 && strcmp(argv[1], "--run") == 0)
        return local_main(argc - 1, argv + 1);
    mallopt(M_ARENA_MAX, 1); /* the lanes allocate little, and an arena each would cost memory */
    struct options options = parse_options(argc, argv);
    struct err err;
    if (start(&options, &err) < 0) {
        log_error("%s", err.text);
        if (node.conf && !options.logging.foreground)
            fprintf(stderr, "drover-slurmd: %s\n", err.text);
        return EXIT_FAILURE;
    }
    ev_run(main_loop(), 0);
    stop();
    _exit(EXIT_SUCCESS); /* a lane may still be in a library that exit() would tear down */
}
