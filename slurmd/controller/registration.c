#include "slurmd/controller/registration.h"

#include "common/loop.h"
#include "slurmd/conf/node.h"
#include "slurmd/controller/controller.h"
#include "slurmd/controller/reload.h"
#include "slurmd/controller/tres.h"
#include "slurmd/energy/meter.h"

#include <sys/utsname.h>
#include <time.h>

static enum dialect last_dialect; /* 0 before the first registration */
static bool is_held;
static struct outbox_message *held;
static void (*after_next)(void), (*after_this)(void);

static void add_step(struct slurm_steps *list, struct slurm_step id)
{
    list->items = xreallocarray(list->items, list->count + 1, sizeof id);
    list->items[list->count++] = id;
}

/* A name outlasts an attempt that is withheld, but not an outage: the job may then run again. */
static void add_run(struct slurm_steps *list, const struct local_job *job, const struct run *run)
{
    struct slurm_step name = slurm_step_of(job->id, NO_VAL32);
    name.run = job->view.run_id;
    if (run->is_named && monotonic_seconds() < run->not_before)
        add_step(list, name);
    else if (run_is_in_prolog(job, run))
        add_step(list, slurm_step_in(run, &(struct step_end){ NO_VAL32 }));
    for (const struct report *report = run->reports; report; report = report->next)
        if (report_is_listed(run, report))
            add_step(list, slurm_step_in(run, &report->end));
}

static struct slurm_steps list_steps(void)
{
    struct slurm_steps list = { 0 };
    for (struct local_job *job = driver.jobs; job; job = job->next) {
        driver_look(&driver, job);
        for (struct run *run = job->runs; run; run = run->next)
            add_run(&list, job, run);
    }
    return list;
}

static bool may_send(UNUSED void *context)
{
    return driver_may_register(&driver);
}

/* Which GPUs a new dynamic node has depends on a release that it does not know at first. */
static bool has_gpus_unasked(enum dialect release)
{
    return node.conf->line_without_gpus && release < V26_05;
}

static void on_answer(void *message, struct answer *answer)
{
    if (answer && answer->type == MSG_REGISTRATION_REPLY) {
        if (last_dialect != controller_dialect()) {
            log_info("registered with controller %s, in the protocol of Slurm %s",
                     controller_status().name, dialect_release(controller_dialect()));
            node_log_slips_under(controller_dialect());
        }
        last_dialect = controller_dialect();
        tres_learn(TAKE(answer->body));
        if (has_gpus_unasked(last_dialect) && !node.choice.only_told_gpus) {
            node.choice.only_told_gpus = true;
            node_reload();
        }
    } else if (answer && !answer->is_withheld) {
        log_error("the controller did not accept this node%s%s; see `scontrol show node %s`",
                  answer->rc ? ": " : "", answer->rc ? rc_text(answer->rc) : "", node.name);
    }
    if (answer && !answer->is_withheld && after_this)
        TAKE(after_this)();
    /* The controller asks again when it wants to, so any answer will do. */
    driver_end_attempt(&driver, message, outcome_of(answer));
}

static void fit_to_release(void *msg, enum dialect release)
{
    struct msg_registration *message = msg;
    struct cpu_layout layout = hardware_registration(&node.hardware, node.conf, release);
    message->cpus = layout.cpus;
    message->boards = layout.boards;
    message->sockets = layout.sockets;
    message->cores_per_socket = layout.cores;
    message->threads_per_core = layout.threads;
    if (message->node_line)
        message->node_line =
            has_gpus_unasked(release) ? node.conf->line_without_gpus : node.conf->node_line;
}

static void send_registration(struct outbox_message *pending)
{
    if (is_held) {
        held = pending;
        return;
    }
    after_this = TAKE(after_next) ?: after_this;
    struct utsname system;
    uname(&system);
    AUTO_FREE char *os = xasprintf("%s %s %s", system.sysname, system.release, system.version);
    struct msg_registration message = {
        .node = node.name,
        .hostname = node.conf->host,
        .arch = system.machine,
        .os = os,
        .version = DROVER_VERSION "-drover",
        .now = time(NULL),
        .daemon_started = node.started,
        .uptime_seconds =
            node.claimed_boot ? MAX(time(NULL) - node.claimed_boot, 0) : hardware_uptime(),
        .flags = REGISTRATION_WANTS_REPLY,
        .conf_hash = node.conf->hash,
        .specialized_cpus = node.hardware.reserved_cpus,
        .specialized_memory_mib = node.conf->reserved_memory_mib,
        .memory_mib = node.hardware.memory_mib,
        .tmp_disk_mib = node.tmp_disk_mib,
        .steps = list_steps(),
        .gres = node.conf->gres.records,
        .energy = meter_of_node(),
        .parameters = node.choice.parameters,
        .available_features = node.available_features,
        .active_features = node.active_features,
    };
    if (!last_dialect) { /* later on, these would undo an `scontrol update` or `delete` */
        message.extra = node.extra;
        message.instance_id = node.instance_id ?: ""; /* which clears the last instance's */
        message.instance_type = node.instance_type ?: "";
        message.node_line = node.conf->node_line;
        message.dynamic_kind = message.node_line ? DYNAMIC_NEW : DYNAMIC_NONE;
    }
    hardware_usage(&message.load_hundredths, &message.free_memory_mib);
    controller_call(&(struct controller_question){ MSG_REGISTRATION, &message, on_answer, pending,
                                                   may_send, fit_to_release });
    free(message.steps.items);
}

void registration_open(void)
{
    driver.registration.send = send_registration;
}

void registration_send(void)
{
    driver_register(&driver, false);
}

void registration_renew(void)
{
    if (last_dialect)
        registration_send();
}

void registration_hold(bool holds)
{
    is_held = holds;
    if (!holds && held)
        send_registration(TAKE(held));
}

void registration_follow(void (*then)(void))
{
    after_next = then;
}
