/* Captured messages must decode to what was asked for in tests/fixtures/wire/capture.py. */
#include "tests/unit/support/wire.h"

#include <signal.h>

#define NOBODY 65534

static struct err err;

static bool has(struct strings strings, const char *wanted)
{
    for (char **item = strings.items; *item; item++)
        if (strcmp(*item, wanted) == 0)
            return true;
    return false;
}

static void expect_step(struct slurm_step id, uint32_t job, uint32_t step)
{
    assert_int_equal(id.job, job);
    assert_int_equal(id.step, step);
    assert_int_equal(id.het_component, NO_VAL32);
}

static void registration(UNUSED void **state)
{
    AUTO_ARENA struct msg_registration *node = fixture_msg("registration");
    assert_string_equal(node->node, "n2");
    assert_string_equal(node->hostname, "localhost");
    assert_memory_equal(node->os, "Linux", 5);
    assert_memory_equal(node->version, dialect_release(fixture_release), 5);
    assert_int_equal(node->cpus, node->sockets * node->cores_per_socket * node->threads_per_core);
    assert_true(node->flags & REGISTRATION_WANTS_REPLY);
    assert_int_equal(node->gres.count, 2);
    const struct node_gres *gpu = node->gres.items;
    assert_string_equal(gpu->name, "gpu");
    assert_string_equal(gpu->type, "toy");
    assert_int_equal(gpu->id, gres_id("gpu"));
    assert_int_equal(gpu->count, 1);
    assert_int_equal(gpu->node_cpus, node->cpus);
    assert_true(gpu->flags & GRES_HAS_FILE);

    AUTO_ARENA struct msg_registration_reply *reply = fixture_msg("registration_reply");
    assert_int_equal(reply->tres.count, 8);
    assert_string_equal(reply->tres.items[5].type, "fs");
    assert_string_equal(reply->tres.items[5].name, "disk");
}

static void administration(UNUSED void **state)
{
    AUTO_ARENA struct msg_update_node *drain = fixture_msg("update_node");
    assert_string_equal(drain->nodes, "n2");
    assert_string_equal(drain->reason, "repair");
    assert_int_equal(drain->state, SLURM_NODE_DRAIN);

    AUTO_ARENA struct msg_daemon_status_reply *status = fixture_msg("daemon_status_reply");
    assert_string_equal(status->hostname, "n1");
    assert_contains(status->log_file, "n1.log");
    assert_contains(status->steps, "1.0");

    AUTO_ARENA struct msg_pid_to_job_reply *owner = fixture_msg("pid_to_job_reply");
    assert_int_equal(owner->job, 1);
    assert_int_equal(owner->rc, RC_OK);
}

static void batch_launch(UNUSED void **state)
{
    AUTO_ARENA struct msg_batch_launch *launch = fixture_msg("batch_launch");
    assert_int_equal(launch->job, 1);
    assert_int_equal(launch->array_task, NO_VAL32);
    assert_int_equal(launch->uid, NOBODY);
    assert_string_equal(launch->cred.user_name, "nobody");
    assert_string_equal(launch->partition, "all");
    assert_string_equal(launch->nodes, "n[1-3]");
    assert_int_equal(launch->cpus.repeats.items[0], 3);
    assert_int_equal(launch->requested_memory_mib, 100);
    assert_memory_equal(launch->script, "#!/bin/sh\n", 10);
    assert_contains(launch->work_dir, "/work");
    assert_contains(launch->stdout_name, "out.%j");
    assert_string_equal(launch->stdin_name, "/dev/null");
    assert_null(launch->stderr_name);
    assert_int_equal(launch->argv.count, 3);
    assert_string_equal(launch->argv.items[1], "alpha");
    assert_string_equal(launch->argv.items[2], "");
    assert_null(launch->argv.items[3]);
    assert_true(has(launch->env, "COLOR=blue"));

    struct node_share share;
    expect_step(launch->cred.id, 1, SLURM_STEP_BATCH);
    assert_int_equal(launch->cred.signature.value.size, 0);
    assert_ok(cred_node_share(&launch->cred, "n1", &share, &err), err);
    assert_int_equal(share.job_memory_mib, 100);
    assert_int_equal(share.step_memory_mib, 100);
    assert_int_equal(bitmap_count(share.job_cores), 1);
}

static void job_life(UNUSED void **state)
{
    AUTO_ARENA struct msg_prolog_launch *prolog = fixture_msg("prolog_launch");
    expect_step(prolog->cred.id, 1, SLURM_STEP_EXTERN);
    assert_string_equal(prolog->nodes, "n[1-3]");
    assert_int_equal(prolog->gres.items[0].id, gres_id("gpu"));
    assert_int_equal(prolog->gres.items[0].share.devices.count, 3);

    AUTO_ARENA struct msg_notify *notice = fixture_msg("notify");
    assert_string_equal(notice->text, "hello");
    AUTO_ARENA struct msg_suspend *suspend = fixture_msg("suspend");
    assert_int_equal(suspend->job, 1);
    assert_int_equal(suspend->operation, OPERATION_SUSPEND);

    AUTO_ARENA struct msg_batch_complete *complete = fixture_msg("batch_complete");
    assert_int_equal(complete->job, 1);
    assert_int_equal(complete->status, 7 << 8);
    assert_int_equal(complete->node_rc, RC_OK);
    assert_string_equal(complete->node, "n1");

    AUTO_ARENA struct msg_kill_job *end = fixture_msg("terminate_job");
    expect_step(end->id, 1, NO_VAL32);
    assert_int_equal(end->job_state, SLURM_JOB_FAILED | SLURM_JOB_COMPLETING);
    assert_int_equal(end->status, 7 << 8);
    assert_int_equal(end->derived_status, 3 << 8);
    assert_true(end->started < end->revoked);
    AUTO_ARENA struct msg_epilog_complete *epilog = fixture_msg("epilog_complete");
    assert_int_equal(epilog->rc, RC_OK);
    assert_memory_equal(epilog->node, "n", 1);
}

static void job_information(UNUSED void **state)
{
    AUTO_ARENA struct msg_job_info_reply *job = fixture_msg("job_info_reply");
    assert_int_equal(job->record_count, 1);
    assert_int_equal(job->job, 1);
    assert_int_equal(job->uid, NOBODY);
    assert_int_equal(job->state, SLURM_JOB_RUNNING);
    assert_int_equal(job->is_batch, 1);
    assert_int_equal(job->requeue, 1);
    assert_int_equal(job->restart_count, 0);
    assert_in_range(job->started, job->submitted, job->submitted + 60);
    assert_string_equal(job->nodes, "n[1-3]");
    assert_string_equal(job->batch_host, "n1");
    assert_string_equal(job->admin_comment, "noted");

    AUTO_ARENA struct msg_job_info_reply *het = fixture_msg("job_info_reply_het");
    assert_int_equal(het->record_count, 2);
    assert_int_equal(het->job, 2);
    assert_int_equal(het->het_job, 2);
    assert_int_equal(het->is_batch, 0);
    AUTO_ARENA struct msg_job_info_reply *array = fixture_msg("job_info_reply_array");
    assert_int_equal(array->job, 4);
    assert_int_equal(array->array_job, 4);
}

static void step_information(UNUSED void **state)
{
    AUTO_ARENA struct msg_step_info_reply *step = fixture_msg("step_info_reply");
    AUTO_ARENA struct frame *frame = fixture_frame("step_info_reply");
    uint64_t sent;
    memcpy(&sent, frame->body.data + sizeof step->record_count, sizeof sent);
    assert_int_equal(step->record_count, 2);
    assert_int_equal(step->id.job, 5);
    assert_int_equal(step->id.step, SLURM_STEP_BATCH);
    assert_in_range(step->started, be64toh(sent) - 60, be64toh(sent));
}

/* scontrol names the job in text and drover by number. Every default must be the same. */
static void job_update(UNUSED void **state)
{
    struct msg_update_job update = MSG_UPDATE_JOB_UNSET;
    update.admin_comment = "noted";
    AUTO_BUF struct buf ours = { 0 };
    assert_ok(msg_encode(MSG_UPDATE_JOB, fixture_release, &update, &ours, &err), err);

    AUTO_ARENA struct frame *frame = fixture_frame("update_job");
    const uint8_t *theirs = frame->body.data;
    const uint8_t *id = memmem(theirs, frame->body.size, "\0\0\0\0021", 6);
    assert_non_null(id);
    size_t before = id - theirs;
    assert_int_equal(ours.size + 2, frame->body.size);
    assert_memory_equal(ours.data, theirs, before);
    assert_memory_equal(ours.data + before + 4, id + 6, ours.size - before - 4);
}

static void task_launch(UNUSED void **state)
{
    AUTO_ARENA struct msg_task_launch *launch = fixture_msg("task_launch");
    expect_step(launch->id, 1, 0);
    assert_int_equal(launch->uid, NOBODY);
    assert_int_equal(launch->gid, NOBODY);
    assert_string_equal(launch->nodes, "n[1-3]");
    assert_int_equal(launch->task_count, 3);
    assert_int_equal(launch->tasks.count, 3);
    assert_int_equal(launch->tasks.items[2].items[0], 2);
    assert_null(launch->het.tasks.items);
    assert_int_equal(launch->mpi_plugin, MPI_PLUGIN_NONE);
    assert_int_equal(launch->flags, LAUNCH_BUFFERED_IO);
    assert_string_equal(launch->argv.items[1], "-c");
    assert_true(has(launch->env, "SLURM_STEP_ID=0"));
    assert_int_equal(launch->io_ports.count, 1);

    struct node_share share;
    const struct job_cred *cred = &launch->cred;
    assert_int_equal(cred->uid, NOBODY);
    assert_memory_equal(cred->signature.value.data, "MUNGE:", 6);
    assert_ok(cred_node_share(cred, "n3", &share, &err), err);
    assert_int_equal(share.job_rank, 2);
    assert_int_equal(share.job_memory_mib, 100);
    assert_int_equal(share.step_memory_mib, 32);
    assert_int_equal(bitmap_count(share.step_cores), 1);
    assert_string_equal(cred->job_gres.items[0].type, "toy");
    assert_int_equal(cred->job_gres.items[0].total, 3);
    assert_int_equal(cred->step_gres.items[0].share.counts.items[2], 1);
    assert_int_equal(bitmap_count(cred->step_gres.items[0].share.devices.items[2]), 1);

    AUTO_ARENA struct msg_task_launch *part = fixture_msg("task_launch_het");
    assert_int_equal(part->het.job, 2);
    assert_int_equal(part->het.step_count, 2);
    assert_int_equal(part->het.tasks.items[0].count, 2);
    assert_int_equal(part->het.tasks.items[1].items[0], 2);
    assert_int_equal(part->het.task_components.count, 3);
    assert_int_equal(part->het.task_components.items[2], 1);
}

static void step_life(UNUSED void **state)
{
    AUTO_ARENA struct msg_tasks_started *started = fixture_msg("tasks_started");
    assert_string_equal(started->node, "n2");
    assert_int_equal(started->tasks.items[0], 1);
    AUTO_ARENA struct msg_signal_tasks *signal = fixture_msg("signal_tasks");
    assert_int_equal(signal->signal, SIGURG);
    AUTO_ARENA struct msg_attach_reply *attached = fixture_msg("attach_reply_tree");
    assert_contains(attached->programs.items[0], "sh");
    AUTO_ARENA struct msg_task_exit *exit = fixture_msg("task_exit");
    assert_int_equal(exit->status, 3 << 8);
    AUTO_ARENA struct msg_step_complete *complete = fixture_msg("step_complete");
    expect_step(complete->id, 1, 0);
    assert_int_equal(complete->status, 3 << 8);
    AUTO_ARENA struct msg_forward_data *fence = fixture_msg("forward_data");
    assert_contains(fence->socket_path, "sock.pmi2.");
}

static void run_ids(UNUSED void **state)
{
    AUTO_ARENA struct msg_batch_launch *launch = fixture_msg("batch_launch");
    AUTO_ARENA struct msg_batch_complete *complete = fixture_msg("batch_complete");
    AUTO_ARENA struct msg_kill_job *end = fixture_msg("terminate_job");
    AUTO_ARENA struct msg_job_info_reply *job = fixture_msg("job_info_reply");
    uint64_t run = launch->cred.id.run;
    assert_int_equal(run != 0, fixture_release == V26_05);
    assert_int_equal(complete->run, run);
    assert_int_equal(end->id.run, run);
    assert_int_equal(job->run, run);
    assert_string_equal(run_text(UINT64_MAX - 1).text, "sFZZZZZZZZZZZY");
}

/* The controller's records follow the flag, and drover has no tables for them. */
static void stepmgr_is_noticed(UNUSED void **state)
{
    AUTO_ARENA struct msg_prolog_launch *plain = fixture_msg("prolog_launch");
    assert_false(plain->wants_stepmgr);
    if (fixture_release < V24_05)
        return;
    AUTO_ARENA struct frame *frame = fixture_frame("prolog_launch");
    AUTO_BUF struct buf body = exact_copy(frame->body, frame->body.size - 1);
    buf_append(&body, "\1records", 8);
    AUTO_ARENA struct msg_prolog_launch *managed =
        msg_decode(MSG_PROLOG_LAUNCH, frame->dialect, buf_bytes(&body), &err);
    assert_true(managed->wants_stepmgr);
}

static void file_broadcast(UNUSED void **state)
{
    AUTO_ARENA struct msg_file_bcast *file = fixture_msg("file_bcast");
    assert_contains(file->path, "/copy");
    assert_int_equal(file->flags, BCAST_FORCE | BCAST_LAST_BLOCK);
    assert_int_equal(file->block_number, 1);
    assert_int_equal(file->file_size, 13);
    assert_bytes_equal(file->block, (struct bytes){ (const uint8_t *)"a small file\n", 13 });
    assert_int_equal(file->cred.job, 1);
    assert_int_equal(file->cred.uid, NOBODY);
    assert_string_equal(file->cred.nodes, "n[1-3]");
    assert_memory_equal(file->cred.signature.value.data, "MUNGE:", 6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(registration),       cmocka_unit_test(administration),
        cmocka_unit_test(batch_launch),       cmocka_unit_test(job_life),
        cmocka_unit_test(job_information),    cmocka_unit_test(job_update),
        cmocka_unit_test(task_launch),        cmocka_unit_test(step_life),
        cmocka_unit_test(file_broadcast),     cmocka_unit_test(run_ids),
        cmocka_unit_test(stepmgr_is_noticed), cmocka_unit_test(step_information),
    };
    return run_for_each_release("proto_messages", tests, COUNT_OF(tests));
}
