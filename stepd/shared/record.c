#include "stepd/shared/record.h"

#include "common/loop.h"
#include "stepd/shared/record_upgrade.h"

#include <string.h>
#include <zlib.h>

static const struct {
    const char *name;
    uint16_t size;
} kinds[RECORD_TYPE_END] = {
    [RECORD_ACCEPTED] = { "accepted", sizeof(struct accepted) },
    [RECORD_TASK_STARTED] = { "task_started", sizeof(struct task_started) },
    [RECORD_LAUNCH_FAILED] = { "launch_failed", sizeof(struct launch_failed) },
    [RECORD_TASK_ENDED] = { "task_ended", sizeof(struct task_ended) },
    [RECORD_OOM_KILL] = { "oom_kill", sizeof(struct oom_kill) },
    [RECORD_STOP] = { "stop", sizeof(struct stop) },
    [RECORD_RESULT] = { "result", sizeof(struct result) },
    [RECORD_DELIVERED] = { "delivered", sizeof(struct delivered) },
    [RECORD_INCIDENT] = { "incident", sizeof(struct incident) },
    [RECORD_SAMPLE] = { "sample", sizeof(struct sample) },
    [RECORD_PLACEMENT] = { "placement", sizeof(struct placement) },
    [RECORD_TASK_IDS] = { "task_ids", sizeof(struct task_ids) },
    [RECORD_TASK_MARK] = { "task_mark", sizeof(struct task_mark) },
    [RECORD_PROGRESS] = { "progress", sizeof(struct progress) },
    [RECORD_RANKS_DONE] = { "ranks_done", sizeof(struct ranks_done) },
    [RECORD_SNAPSHOT] = { "snapshot", sizeof(struct snapshot) },
    [RECORD_MEMORY_FILL] = { "memory_fill", sizeof(struct memory_fill) },
    [RECORD_GPU_HELD] = { "gpu_held", sizeof(struct gpu_held) },
    [RECORD_GPU_USE] = { "gpu_use", sizeof(struct gpu_use) },
    [RECORD_TASK_GPU] = { "task_gpu", sizeof(struct task_gpu) },
    [RECORD_GPU_ERROR] = { "gpu_error", sizeof(struct gpu_error) },
    [RECORD_ENERGY] = { "energy", sizeof(struct energy) },
};

const char *record_name(enum record_type type)
{
    return type && type < RECORD_TYPE_END ? kinds[type].name : "unknown";
}

static uint32_t checksum(const void *encoding, size_t length)
{
    size_t skipped = offsetof(struct record, type);
    return crc32(0, (const uint8_t *)encoding + skipped, length - skipped);
}

size_t record_seal(struct record *record)
{
    if (!record->time_us)
        record->time_us = wall_clock_us();
    record->size = kinds[record->type].size;
    record->checksum = checksum(record, RECORD_HEADER_SIZE + record->size);
    return RECORD_HEADER_SIZE + record->size;
}

#define TERMINATE(text) ((text)[sizeof(text) - 1] = '\0')

static void terminate_texts(struct record *record)
{
    if (record->type == RECORD_ACCEPTED) {
        TERMINATE(record->accepted.boot_id);
        TERMINATE(record->accepted.name);
    } else if (record->type == RECORD_LAUNCH_FAILED) {
        TERMINATE(record->launch_failed.stage);
        TERMINATE(record->launch_failed.text);
    } else if (record->type == RECORD_OOM_KILL) {
        TERMINATE(record->oom_kill.comm);
    } else if (record->type == RECORD_INCIDENT) {
        TERMINATE(record->incident.detail);
    } else if (record->type == RECORD_PLACEMENT) {
        TERMINATE(record->placement.srun_address);
    } else if (record->type == RECORD_TASK_ENDED) {
        TERMINATE(record->task_ended.sender.comm);
    } else if (record->type == RECORD_SNAPSHOT) {
        TERMINATE(record->snapshot.process.comm);
        TERMINATE(record->snapshot.process.waits_in);
    } else if (record->type == RECORD_GPU_HELD) {
        TERMINATE(record->gpu_held.id);
        TERMINATE(record->gpu_held.type);
    }
}

size_t record_parse(const uint8_t *bytes, size_t size, struct record *record)
{
    if (size < RECORD_HEADER_SIZE)
        return 0;
    memset(record, 0, sizeof *record);
    memcpy(record, bytes, RECORD_HEADER_SIZE);
    size_t length = RECORD_HEADER_SIZE + record->size;
    if (record->size > RECORD_MAX_PAYLOAD || length > size ||
        checksum(bytes, length) != record->checksum)
        return 0;
    memcpy(record, bytes, MIN(length, sizeof *record));
    terminate_texts(record);
    record_upgrade(record);
    return length;
}

struct record record_of_failure(enum fault fault, const char *stage, const struct err *err)
{
    struct record record = { .type = RECORD_LAUNCH_FAILED, .launch_failed = { fault, err->code } };
    text_copy(record.launch_failed.stage, sizeof record.launch_failed.stage, stage);
    text_copy(record.launch_failed.text, sizeof record.launch_failed.text, err->text);
    return record;
}
