/* The launch of a batch script. */
#include "slurmd/requests/handlers.h"

#include "common/env.h"
#include "slurmd/binding/binding.h"
#include "slurmd/conf/node.h"
#include "slurmd/jobs/spool.h"
#include "slurmd/launch/admit.h"
#include "slurmd/launch/batch_env.h"
#include "slurmd/launch/file_names.h"
#include "slurmd/requests/judging.h"

#include <string.h>
#include <zlib.h>

static void name_files(struct task_spec *task, const struct msg_batch_launch *msg,
                       const struct step_spec *spec)
{
    const char *job_name = env_get(&spec->env, "SLURM_JOB_NAME");
    struct name_values values = { .job = msg->job,
                                  .step = STEP_BATCH,
                                  .array_job = msg->array_job,
                                  .array_task = msg->array_task,
                                  .host = node.conf->node.host,
                                  .user = msg->cred.user_name,
                                  .job_name = job_name ? job_name : "",
                                  .release = spec->accepted.accepted.release,
                                  .node = node.name,
                                  .restart = msg->cred.restart_count,
                                  .run = msg->cred.id.run };
    const char *usual = msg->array_task == NO_VAL32 ? "slurm-%j.out" : "slurm-%A_%a.out";
    const char *output = msg->stdout_name ? msg->stdout_name : usual;
    task->input =
        file_name_expand(msg->stdin_name ? msg->stdin_name : "/dev/null", spec->work_dir, &values);
    task->output = file_name_expand(output, spec->work_dir, &values);
    task->error =
        file_name_expand(msg->stderr_name ? msg->stderr_name : output, spec->work_dir, &values);
}

static uint32_t add_to_sum(uint32_t sum, const char *text)
{
    return text ? crc32_z(sum, (const uint8_t *)text, strlen(text) + 1) : sum;
}

static uint32_t fingerprint(const struct msg_batch_launch *msg)
{
    uint32_t sum = add_to_sum(add_to_sum(msg->cred.uid, msg->script), msg->work_dir);
    for (uint32_t i = 0; i < msg->argv.count; i++)
        sum = add_to_sum(sum, msg->argv.items[i]);
    return add_to_sum(sum, msg->stdout_name);
}

static void launch_script(struct request *request, const struct run_request *about)
{
    const struct msg_batch_launch *msg = request->body;
    struct launch launch;
    struct err err;
    if (launch_prepare(&launch, &msg->cred, STEP_BATCH, false, msg->env, &err) < 0) {
        request_refuse(request, RC_INVALID_CREDENTIAL, "job %u: %s", msg->job, err.text);
        return;
    }
    struct step_spec *spec = &launch.spec;
    launch.subject.het_job = msg->het_job;
    if (env_get(&spec->env, "SLURM_GET_USER_ENV"))
        spec->login_seconds = node.conf->get_env_timeout;
    launch.script = msg->script ? msg->script : "";
    struct launch_options options = { msg->work_dir,
                                      msg->acct_frequency,
                                      msg->container,
                                      msg->tres_frequency,
                                      msg->open_mode,
                                      .oom_kill_step = msg->oom_kill_step,
                                      .wants_stepmgr = msg->wants_stepmgr,
                                      .cpu_clocks = { msg->cpu_frequency_min,
                                                      msg->cpu_frequency_max, msg->cpu_governor },
                                      .spank_env = msg->spank_env,
                                      .task_count = msg->task_count,
                                      .cpus_per_task = msg->cpus_per_task };
    launch_take_options(&launch, &options);
    spec->accepted.accepted.array_job = msg->array_job;
    spec->accepted.accepted.array_task = msg->array_task;
    spec->accepted.accepted.fingerprint = about->name.fingerprint;
    batch_env_fill(&spec->env, msg);
    struct task_spec *task = spec_add_task(spec);
    name_files(task, msg, spec);
    task->cpus = binding_batch_cpus(&launch.share, node.conf, &node.hardware);

    struct facts facts = { 0 };
    launch_seal(&launch, &facts);
    strv_take(&spec->argv, spool_script_path(&facts));
    for (uint32_t i = 1; i < msg->argv.count; i++)
        strv_add(&spec->argv, msg->argv.items[i]);
    launch_admit(&launch, &facts, request, about);
}

void handle_batch_launch(struct request *request)
{
    const struct msg_batch_launch *msg = request->body;
    if (msg->cred.id.job != msg->job) {
        request_refuse(request, RC_INVALID_CREDENTIAL, "job %u: the credential is another job's",
                       msg->job);
        return;
    }
    struct run_request about = run_request_of_launch(request, REQUEST_SCRIPT, &msg->cred);
    about.name.fingerprint = fingerprint(msg);
    about.name.started = msg->cred.job_started ?: msg->cred.created;
    enum judgement judgement = request_judge(request, &about, handle_batch_launch);
    if (judgement == JUDGE_REFUSE) {
        request_refuse(request, RC_CREDENTIAL_REVOKED, "job %u has been revoked", msg->job);
    } else if (judgement == JUDGE_SKIP) {
        log_warning("job %u has run here already, and is not run again", msg->job);
        request_reply_rc(request, RC_OK);
    } else if (judgement == JUDGE_OBEY &&
               request_take_launch(request, &about, STEP_BATCH, handle_batch_launch)) {
        launch_script(request, &about);
    }
}
