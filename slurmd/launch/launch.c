#include "slurmd/launch/launch.h"

#include "common/alloc.h"
#include "common/env.h"
#include "proto/codes.h"
#include "proto/hostlist.h"
#include "proto/peers.h"
#include "proto/release_env.h"
#include "slurmd/conf/node.h"
#include "slurmd/controller/controller.h"
#include "slurmd/jobs/job.h"
#include "slurmd/jobs/spool.h"
#include "slurmd/launch/clock_claim.h"
#include "slurmd/launch/gres.h"
#include "slurmd/launch/oom_retry.h"
#include "slurmd/launch/resources.h"
#include "slurmd/launch/surroundings.h"

#include <ctype.h>
#include <string.h>
#include <sys/resource.h>

enum {
    LEAST_KILL_WAIT = 5, /* stock's, whatever KillWait says */
    PROPAGATE_IF_NICER = 2
};

/* Variables that are instructions from sbatch or srun. */
static void follow_instructions(struct step_spec *spec, uint32_t step)
{
    const char *mask = env_get(&spec->env, "SLURM_UMASK");
    spec->umask = mask ? strtoul(mask, NULL, 8) & 0777 : node.umask_at_start;
    if (step == STEP_BATCH || step == STEP_INTERACTIVE)
        env_unset(&spec->env, "SLURM_UMASK");

    if (!node.conf->propagate_priority)
        return;
    const char *asked = env_get(&spec->env, "SLURM_PRIO_PROCESS");
    long nice = asked ? strtol(asked, NULL, 10) : 0;
    if (node.conf->propagate_priority == PROPAGATE_IF_NICER)
        nice = MAX(nice, getpriority(PRIO_PROCESS, 0) + 1);
    spec->renice = true;
    spec->nice = MAX(PRIO_MIN, MIN(nice, PRIO_MAX));
    env_unset(&spec->env, "SLURM_PRIO_PROCESS");
}

static void set_node_variables(struct strv *env, const struct job_cred *cred)
{
    const struct conf *conf = node.conf;
    env_set(env, "SLURM_CONF", "%s", conf->path);
    env_unset(env, "SLURM_CONF_SERVER");
    env_set(env, "SLURMD_NODENAME", "%s", node.name);
    env_set(env, "SLURM_TOPOLOGY_ADDR", "%s", conf->topology_address);
    env_set(env, "SLURM_TOPOLOGY_ADDR_PATTERN", "%s", conf->topology_pattern);
    env_set(env, "SLURM_JOB_UID", "%u", cred->uid);
    env_set(env, "SLURM_JOB_GID", "%u", cred->gid);
    if (cred->user_name)
        env_set(env, "SLURM_JOB_USER", "%s", cred->user_name);
    env_set(env, "SLURM_WORKING_CLUSTER", "%s:%s:%u:%u:%u", conf->cluster_name,
            conf->controller_address ? conf->controller_address : conf->controllers[0].address,
            conf->controller_port, cred->dialect << 8,
            conf->cores_are_consumable ? SELECT_CONS_TRES : SELECT_LINEAR);
}

static const char *unsupported_feature(const struct job_cred *cred,
                                       const struct launch_options *options)
{
    const struct conf *conf = node.conf;
    if (options->container && !conf->oci.run && !conf->oci.create)
        return "--container without oci.conf";
    if (cred->selinux_context)
        return "--context";
    if (cred->x11 && !conf->forwards_x11)
        return "--x11 without PrologFlags=X11";
    if (options->wants_stepmgr)
        return "--stepmgr";
    return options->unsupported;
}

static enum reach reach_of_signals(void)
{
    if (node.conf->signal_descendants)
        return REACH_DESCENDANTS;
    if (node.conf->signal_groups)
        return REACH_GROUPS;
    return node.conf->signal_children ? REACH_ALL : REACH_TASKS;
}

/* An older srun gets an older credential, and the controller may not have answered yet. */
static enum dialect release_of(const struct job_cred *cred)
{
    return MAX(cred->dialect, controller_dialect());
}

int launch_prepare(struct launch *launch, const struct job_cred *cred, uint32_t step,
                   bool is_launcher, struct strings env, struct err *err)
{
    *launch = (struct launch){ cred, is_launcher, .subject = script_subject_of(cred) };
    if (cred_node_share(cred, node.name, &launch->share, err) < 0)
        return -1;

    struct step_id id = job_name_step(cred->id.job, cred->restart_count, step);
    uint64_t memory = launch->share.step_memory_mib * MIB;
    struct step_spec *spec = &launch->spec;
    *spec = (struct step_spec){
        .accepted = { .type = RECORD_ACCEPTED,
                      .accepted = { id, cred->uid, cred->gid, .array_task = NOT_IN_ARRAY,
                                    .credential_time = cred->created, .run = cred->id.run,
                                    .kill_wait = MAX(node.conf->kill_wait, LEAST_KILL_WAIT),
                                    .reach = reach_of_signals(), .release = release_of(cred) } },
        .node = xstrdup(node.name),
        .run_dir = xstrdup(node.run_dir),
        .journal = spool_journal_path(id),
        .witnessed = witness_present(),
        .groups = { xmemdup(cred->gids.items, cred->gids.count * sizeof(uint32_t)),
                    cred->gids.count },
        .append = node.conf->job_file_append,
        .propagated_limits = node.conf->propagate_limits,
        .resident_limit = memory,
        .address_limit = memory * node.conf->vsize_factor / 100,
    };
    for (uint32_t i = 0; i < env.count; i++)
        strv_add(&spec->env, env.items[i]);
    if (node.conf->accounting)
        spec->accepted.accepted.sample_period = node.conf->accounting_period;
    if (node.conf->task_prolog)
        strv_add(&spec->task_prologs, node.conf->task_prolog);
    if (node.conf->task_epilog)
        strv_add(&spec->task_epilogs, node.conf->task_epilog);
    gres_describe_step(launch);
    follow_instructions(spec, step);
    set_node_variables(&spec->env, cred);
    surroundings_prepare(launch);
    return 0;
}

bool launch_has_whole_job(const struct launch *launch)
{
    uint32_t step = launch->spec.accepted.accepted.id.step;
    return step == STEP_BATCH || step == STEP_EXTERN || step == STEP_INTERACTIVE;
}

uint32_t launch_cpu_count(const struct launch *launch)
{
    struct bitmap cores = launch->share.step_cores;
    uint32_t threads = node.hardware.registered.cpus / MAX(cores.size, 1);
    return MAX(bitmap_count(cores), 1) * MAX(threads, 1);
}

void launch_take_options(struct launch *launch, const struct launch_options *options)
{
    struct step_spec *spec = &launch->spec;
    const char *lacking = unsupported_feature(launch->cred, options);
    spec->refusal = lacking ? xstrdup(lacking) : clock_claim_describe(launch, options);
    launch->subject.work_dir = options->work_dir;
    launch->subject.spank_env = options->spank_env;
    spec->work_dir = xstrdup(options->work_dir ? options->work_dir : "/");
    surroundings_take_options(launch, options);
    spec->accepted.accepted.oom_kill_step = options->oom_kill_step;
    if (options->open_mode != OPEN_MODE_DEFAULT)
        spec->append = options->open_mode == OPEN_MODE_APPEND;

    /* --acctg-freq is "task=N" among other kinds, or a bare number. */
    const char *kinds = options->sample_frequency;
    const char *period = kinds ? strcasestr(kinds, "task=") : NULL;
    period = period ? period + strlen("task=") : kinds;
    if (node.conf->accounting && period && isdigit((unsigned char)*period))
        spec->accepted.accepted.sample_period = MIN(strtoul(period, NULL, 10), UINT16_MAX);
}

void launch_place(struct launch *launch, const char *nodes, uint32_t rank, uint32_t het_component,
                  enum dialect dialect)
{
    struct err ignored; /* the credential's lists have been read before */
    launch->spec.nodes = xstrdup(nodes);
    peers_add_all(&launch->spec.peers, launch->cred->job_nodes, &launch->cred->node_addresses,
                  &ignored);
    launch->spec.placement = (struct record){
        .type = RECORD_PLACEMENT,
        .placement = { rank, hostlist_count(nodes, &ignored), het_component, dialect },
    };
}

void launch_seal(struct launch *launch, struct facts *facts)
{
    struct accepted *accepted = &launch->spec.accepted.accepted;
    const char *name = env_get(&launch->spec.env, "SLURM_JOB_NAME");
    accepted->task_count = launch->spec.task_count;
    accepted->has_task_epilog =
        accepted->task_count && (launch->spec.task_epilogs.count || launch->spec.user_epilog ||
                                 launch->spec.container.bundle);
    surroundings_seal(launch);
    text_copy(accepted->boot_id, sizeof accepted->boot_id, node.boot_id);
    text_copy(accepted->name, sizeof accepted->name, name ? name : "");
    release_env_for_task(&launch->spec.env, launch->cred, accepted->oom_kill_step);
    for (uint32_t i = 0; node.usual_cpus && i < launch->spec.task_count; i++)
        if (!launch->spec.tasks[i].cpus) /* or it would inherit the reserved cores */
            launch->spec.tasks[i].cpus = xstrdup(node.usual_cpus);
    resources_describe(accepted, &launch->share);
    oom_retry_plan(launch);
    spec_to_facts(&launch->spec, facts);
    gres_record_gpus(launch, facts);
}
