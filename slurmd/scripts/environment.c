#include "slurmd/scripts/environment.h"

#include "common/alloc.h"
#include "common/env.h"
#include "proto/hostlist.h"
#include "proto/per_node.h"
#include "proto/release_env.h"
#include "slurmd/conf/node.h"
#include "slurmd/gres/units.h"

#include <string.h>
#include <sys/wait.h>

/* More could keep the site's programs from starting, and so let a user drain the node. */
static const size_t MAX_JOB_CONTROL_BYTES = 96 * KIB;

struct script_subject script_subject_of(const struct job_cred *cred)
{
    return (struct script_subject){ .job = cred->id.job,
                                    .restart = cred->restart_count,
                                    .uid = cred->uid,
                                    .gid = cred->gid,
                                    .credential_time = cred->created,
                                    .dialect = cred->dialect,
                                    .nodes = cred->job_nodes,
                                    .cred = cred,
                                    .gres = &cred->job_gres };
}

/* They keep the node's numbers, since these scripts can open every device. */
static void name_gpus(struct strv *env, const struct gres_list *held, uint32_t job_rank)
{
    const struct gres_kind *kind = conf_gres_kind(&node.conf->gres, "gpu");
    if (!kind)
        return;
    struct units units = units_held(kind, held, job_rank);
    units_set_variables(env, kind, FOR_PROLOG, &units, &units);
    units_set_mps_variable(env, kind, held, job_rank);
}

static void add_credential(struct strv *env, const struct job_cred *cred)
{
    env_set_if(env, "SLURM_JOB_USER", cred->user_name);
    env_set_if(env, "SLURM_JOB_ACCOUNT", cred->account);
    env_set_if(env, "SLURM_JOB_COMMENT", cred->comment);
    env_set_if(env, "SLURM_JOB_CONSTRAINTS", cred->constraints);
    env_set_if(env, "SLURM_JOB_PARTITION", cred->partition);
    env_set_if(env, "SLURM_JOB_RESERVATION", cred->reservation);
    env_set_if(env, "SLURM_JOB_STDIN", cred->stdin_name);
    env_set_if(env, "SLURM_JOB_STDOUT", cred->stdout_name);
    env_set_if(env, "SLURM_JOB_STDERR", cred->stderr_name);
    env_set_if(env, "SLURM_NODE_ALIASES", cred->alias_list);
    env_set(env, "SLURM_JOB_RESTART_COUNT", "%u", cred->restart_count);
    if (cred->job_task_count)
        env_set(env, "SLURM_JOB_NTASKS", "%u", cred->job_task_count);
    if (cred->job_node_count)
        env_set(env, "SLURM_JOB_NUM_NODES", "%u", cred->job_node_count);
    struct per_node cpus = per_node_cpus(&cred->cpus);
    if (cpus.count)
        per_node_export(env, "SLURM_JOB_CPUS_PER_NODE", cpus);
    free(cpus.of);
    release_env_for_script(env, cred);
}

/* These are the user's, and root gets them, so each is forced into a name that means nothing. */
static void add_job_control(struct strv *env, struct strings given)
{
    size_t bytes = 0;
    for (uint32_t i = 0; i < given.count; i++) {
        const char *entry = given.items[i];
        bytes += strlen(entry) + 64;
        if (bytes > MAX_JOB_CONTROL_BYTES)
            return;
        AUTO_FREE char *forced =
            xasprintf("%s%s", text_starts_with(entry, "SPANK_") ? "" : "SPANK_", entry);
        if (strchr(forced, '='))
            env_put(env, forced);
    }
}

bool script_subject_is_heterogeneous(const struct script_subject *subject)
{
    return subject->het_job && subject->het_job != NO_VAL32;
}

void script_environment(struct strv *env, const struct script_subject *subject, const char *context)
{
    add_job_control(env, subject->spank_env);
    env_set_if(env, "SLURM_SCRIPT_CONTEXT", context);
    env_set_if(env, "SLURMD_NODENAME", node.name);
    env_set_if(env, "SLURM_CONF", node.conf->path);
    env_set_if(env, "SLURM_CLUSTER_NAME", node.conf->cluster_name);
    env_set_if(env, "SLURM_NODELIST", subject->nodes);
    env_set_if(env, "SLURM_JOB_NODELIST", subject->nodes);
    env_set_if(env, "SLURM_JOB_WORK_DIR", subject->work_dir);
    env_set(env, "SLURM_JOB_ID", "%u", subject->job);
    env_set(env, "SLURM_JOBID", "%u", subject->job);
    env_set(env, "SLURM_JOB_UID", "%u", subject->uid);
    env_set(env, "SLURM_UID", "%u", subject->uid);
    env_set(env, "SLURM_JOB_GID", "%u", subject->gid);
    if (script_subject_is_heterogeneous(subject)) {
        env_set(env, "SLURM_HET_JOB_ID", "%u", subject->het_job);
        env_set(env, "SLURM_PACK_JOB_ID", "%u", subject->het_job);
    }
    struct err not_ours;
    int rank = subject->gres ? hostlist_index(subject->nodes, node.name, &not_ours) : -1;
    if (rank >= 0)
        name_gpus(env, subject->gres, rank);
    if (subject->cred)
        add_credential(env, subject->cred);
}

void script_environment_of_end(struct strv *env, uint32_t status, uint32_t derived_status)
{
    if (status == INFINITE32)
        return;
    env_set(env, "SLURM_JOB_EXIT_CODE", "%u", status);
    env_set(env, "SLURM_JOB_EXIT_CODE2", "%u:%u", WIFEXITED(status) ? WEXITSTATUS(status) : 0,
            WIFSIGNALED(status) ? WTERMSIG(status) : 0);
    env_set(env, "SLURM_JOB_DERIVED_EC", "%u", derived_status);
}
