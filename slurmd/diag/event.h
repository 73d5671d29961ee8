/*
 * One event, as it is stored (man/drover-socket.7). A released format: never renumber or rearrange.
 */
#pragma once

#include "cgroup/step_id.h"
#include "slurmd/diag/json.h"

enum event_type {
    EVENT_START = 1,
    EVENT_END,
    EVENT_OOM_KILL,
    EVENT_ADOPTION,
    EVENT_INCIDENT,
    EVENT_ORPHAN,
    EVENT_AUTH_FAILURE,
    EVENT_DAEMON_START,
    EVENT_TYPE_END,
};

struct event {
    uint32_t checksum; /* CRC-32 of all that follows */
    uint32_t type;
    uint64_t seq;
    int64_t time_us;   /* of the thing itself, which may be well before it was known */
    struct step_id id; /* job 0 for an event of the node's */
    uint32_t uid, array_job, array_task;
    int32_t pid, status;
    uint64_t count; /* OOM kills, incidents of the kind or failures, so far */
    uint64_t resident, limit;
    union {
        char name[48]; /* the victim's, or the peer's */
        struct {
            uint64_t peak, cpu_us, measured; /* at an end, as in struct result */
        };
    };
    char reason[24]; /* the verdict, the OOM's cause, or the kind of incident or failure */
    char text[168];
};
_Static_assert(sizeof(struct event) == 320, "the size is part of the format");

/* 0 if there is no such type. */
enum event_type event_type_parse(const char *name);

json_t *event_to_json(const struct event *event);
/* Writes it to the log, with fields for programs after the words for people. */
void event_log(const struct event *event);
