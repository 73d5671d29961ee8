/* drover-slurmd: the node daemon. */
#include "cgroup/witness.h"
#include "common/alloc.h"
#include "common/kernel.h"
#include "common/loop.h"
#include "common/worker.h"
#include "slurmd/advance.h"
#include "slurmd/clocks/clocks.h"
#include "slurmd/cluster/ask.h"
#include "slurmd/conf/logging.h"
#include "slurmd/conf/node.h"
#include "slurmd/configless/configless.h"
#include "slurmd/controller/controller.h"
#include "slurmd/controller/drain.h"
#include "slurmd/controller/future.h"
#include "slurmd/controller/registration.h"
#include "slurmd/controller/reload.h"
#include "slurmd/delivery/owner.h"
#include "slurmd/diag/events.h"
#include "slurmd/diag/listener.h"
#include "slurmd/diag/metrics.h"
#include "slurmd/diag/step_events.h"
#include "slurmd/doctor/doctor.h"
#include "slurmd/energy/meter.h"
#include "slurmd/gpu/detect.h"
#include "slurmd/gpu/monitor.h"
#include "slurmd/gpu/process.h"
#include "slurmd/jobs/job.h"
#include "slurmd/jobs/spool.h"
#include "slurmd/launch/resources.h"
#include "slurmd/local/local.h"
#include "slurmd/options.h"
#include "slurmd/recovery.h"
#include "slurmd/requests/dispatch.h"
#include "slurmd/requests/stopping.h"
#include "slurmd/rpc/server.h"
#include "slurmd/sack/keeper.h"
#include "slurmd/sack/process.h"
#include "slurmd/scope_holder.h"
#include "slurmd/scripts/features.h"
#include "slurmd/scripts/nursery.h"
#include "slurmd/scripts/plugins.h"
#include "slurmd/scripts/programs.h"
#include "slurmd/scripts/spawn.h"
#include "slurmd/service.h"
#include "slurmd/stand_in/process.h"
#include "slurmd/steps/step_energy.h"
#include "slurmd/stepsock/stepsock.h"

#include <malloc.h>
#include <string.h>
#include <sys/mman.h>

enum {
    DEVICE_WAIT_SECONDS = 20 /* as in stock */
};

static void on_signal(UNUSED struct ev_loop *loop, ev_signal *watcher, UNUSED int events)
{
    if (watcher->signum == SIGHUP)
        node_reload();
    else if (watcher->signum == SIGUSR2)
        logging_reopen();
    else
        stopping_begin();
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
    if (!node.conf->witness)
        witness_unload(node.name); /* one that still has steps stays in use */
    for (enum witness_half half = 0; half < WITNESS_HALVES; half++) {
        struct err err = { .text = "drover.conf turns it off" };
        struct witness_words words = witness_words(half);
        bool refused = node.conf->witness && witness_load(node.name, half, &err) < 0;
        if (!witness_has(half))
            log_warning("running without the BPF witness of %s (%s); %s", words.name, err.text,
                        words.loss);
        else if (refused)
            log_warning("the BPF witness of %s stays as an earlier daemon left it (%s)", words.name,
                        err.text);
    }
}

static void announce_start(void)
{
    struct event event = { .type = EVENT_DAEMON_START,
                           .time_us = wall_clock_us(),
                           .pid = getpid() };
    snprintf(event.text, sizeof event.text, "drover %s serves node %s on port %u, with cgroup v%d",
             DROVER_VERSION, node.name, node.conf->node.port, cgroup_tree_version());
    events_publish(&event);
}

/* Until the controller has named a future node, it reads the files as a new one. */
static int load_as_future_node(const char *path, struct node_choice choice, const char *feature,
                               struct err *err)
{
    struct node_reading nameless = { (char *)path, choice };
    node_read_files(&nameless);
    *err = nameless.err;
    AUTO_FREE char *name = nameless.conf ? future_find_name(&nameless, feature, err) : NULL;
    node_reading_clear(&nameless);
    return name
               ? node_load(path, (struct node_choice){ name, .parameters = choice.parameters }, err)
               : -1;
}

static int load_configuration(const struct options *options, struct err *err)
{
    struct node_choice choice = options->choice;
    bool is_future = choice.dynamic == DYNAMIC_FUTURE;
    if (is_future)
        choice = (struct node_choice){ .dynamic = DYNAMIC_NEW, .parameters = choice.parameters };
    AUTO_FREE char *cached = NULL;
    const char *servers = getenv("SLURM_CONF_SERVER") ?: options->conf_server;
    if ((options->conf_server || (!options->conf_path && !conf_is_local())) &&
        !(cached = configless_start(servers, options->auth_info, &choice, err)))
        return -1;
    const char *path = cached ?: options->conf_path;
    return is_future ? load_as_future_node(path, choice, options->wanted_feature, err)
                     : node_load(path, choice, err);
}

/* At a boot, a driver may make its devices later than the daemon starts. */
static int load_once_devices_exist(const struct options *options, struct err *err)
{
    for (int waited = 0; load_configuration(options, err) < 0; waited++) {
        if (err->code != ENODEV || waited == DEVICE_WAIT_SECONDS)
            return -1;
        if (!waited)
            log_warning("waiting up to %d s: %s", DEVICE_WAIT_SECONDS, err->text);
        sleep(1);
    }
    return 0;
}

static bool has_running_step(void)
{
    for (const struct job *job = job_first(); job; job = job_next(job))
        for (const struct step *step = job->steps; step; step = step->next)
            if (!step->facts.result_us)
                return true;
    return false;
}

static void apply_options(const struct options *options)
{
    node.extra = options->extra;
    node.instance_id = options->instance_id;
    node.instance_type = options->instance_type;
    /* A restart under running jobs is no boot, and the controller would end them for one. */
    node.claimed_boot = options->claims_boot && !has_running_step() ? node.started : 0;
    if (options->locks_memory && mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) < 0)
        log_warning("cannot lock the daemon's memory: %m");
    for (size_t i = 0; i < options->passed_over.count; i++)
        log_warning("%s", options->passed_over.items[i]);
}

/* So that a sick node gets no job. */
static void register_if_healthy(void)
{
    programs_check_health_first(registration_send);
}

static void on_reload(void)
{
    nursery_retire(); /* tasks inherit the CPUs that the daemon had when it started that */
    sack_renew();
    plugins_renew();
    monitor_renew();
    meter_renew();
    features_read(registration_send);
}

static int start(const struct options *options, struct err *err)
{
    gpu_finder = gpu_detect_or_recall;
    if (kernel_check(err) < 0 || load_once_devices_exist(options, err) < 0)
        return -1;
    if (geteuid() != 0)
        return err_set(err, 0, "only root can run a node");
    logging_open(&options->logging);
    if (!options->logging.foreground && service_detach(err) < 0)
        return -1;
    node_log_findings(node.conf);
    watch_signals();
    if (service_claim(err) < 0 || spawn_prepare(err) < 0 || server_listen(err) < 0 ||
        spool_take_over(node.conf, err) < 0 ||
        cgroup_tree_create(node.name, node.run_dir, resources_cgroup_site(), err) < 0)
        return -1;
    sack_renew();
    load_witness();
    logging_use_worker();
    if (events_open(err) < 0)
        return -1;
    announce_start();
    stepsock_sweep();
    step_watchers = (struct step_watchers){ step_advance, step_events_emit };
    job_scripts_watcher = metrics_count_script;
    reload_watcher = on_reload;
    meter_watcher = step_energy_update_all;
    meter_renew();
    dispatch_open();
    owner_open();
    struct err trouble;
    bool has_plugins = plugins_start(&trouble) == 0;
    if (recover_node(err) < 0)
        return -1;
    if (!has_plugins && !step_count())
        return err_set(err, 0, "%s", trouble.text);
    if (!has_plugins) /* the results of its jobs need a daemon */
        drain_node_for(&trouble);
    clocks_recover();
    apply_options(options);
    step_events_catch_up();
    registration_hold(node.conf->feature_count);
    ev_invoke_pending(main_loop()); /* results become reports, which a registration waits for */
    listener_open();
    features_read(register_if_healthy);
    configless_catch_up();
    scope_holder_watch();
    service_ready();
    return 0;
}

/* Jobs run on, and the next daemon takes them up. An idle node leaves nothing in the kernel. */
static void stop(void)
{
    log_info("stopping; any jobs run on");
    listener_close();
    plugins_stop();
    nursery_stop();
    witness_unload(node.name);
    cgroup_tree_remove(node.run_dir);
    service_release();
    worker_flush(WORKER_SPOOL);
    events_flush();
    worker_flush(WORKER_LOG);
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "--doctor") == 0)
        return doctor_main(argc - 1, argv + 1);
    if (argc > 1 && strcmp(argv[1], "--run") == 0)
        return local_main(argc - 1, argv + 1);
    if (argc > 1 && strcmp(argv[1], "--ask-cluster") == 0)
        return cluster_main(argc - 2, argv + 2);
    if (argc > 1 && strcmp(argv[1], "--gpus") == 0)
        return gpu_process_main(argc - 2, argv + 2);
    mallopt(M_ARENA_MAX, 1); /* the workers allocate little, and an arena each would cost memory */
    if (argc > 1 && strcmp(argv[1], "--stand-in") == 0)
        return stand_in_main(argc - 2, argv + 2);
    if (argc > 1 && strcmp(argv[1], "--sack") == 0)
        return sack_main(argc - 2, argv + 2);
    struct options options = options_parse(argc, argv);
    struct err err;
    if (start(&options, &err) < 0) {
        log_error("%s", err.text);
        if (node.conf && !options.logging.foreground)
            fprintf(stderr, "drover-slurmd: %s\n", err.text);
        worker_flush(WORKER_LOG);
        return EXIT_FAILURE;
    }
    ev_run(main_loop(), 0);
    stop();
    _exit(EXIT_SUCCESS); /* a worker may still be in a library that exit() would tear down */
}
