/* The tables that read the controller's record of a step. Most rows are unused. */
#include "proto/tables.h"

#define OWNER struct msg_step_query
static const struct field step_info_fields[] = {
    { SKIP(u64, "unless unchanged since") },
    { FIELD(id) },
    { SKIP(u16, "flags"), .constant = SHOW_HIDDEN_PARTITIONS | SHOW_THIS_CLUSTER_ONLY },
    { END_OF_TABLE },
};
const struct wire_type wire_step_info = WIRE_RECORD(step_info_fields);
#undef OWNER

static bool has_record(const void *reply)
{
    return ((const struct msg_step_info_reply *)reply)->record_count;
}

#define OWNER struct msg_step_info_reply
static const struct field record_fields[] = {
    { SKIP(u32, "array job") },
    { SKIP(u32, "array task") },
    { FIELD(id) },
    { SKIP(u32, "user") },
    { SKIP(u32, "CPUs") },
    { SKIP(u32, "least CPU frequency") },
    { SKIP(u32, "most CPU frequency") },
    { SKIP(u32, "CPU governor") },
    { SKIP(u32, "tasks") },
    { SKIP(u32, "distribution") },
    { SKIP(u32, "time limit") },
    { SKIP(u32, "state") },
    { SKIP(u32, "srun's pid") },
    { FIELD(started) },
    { END_OF_TABLE },
};
static const struct wire_type record = WIRE_RECORD(record_fields);

static const struct field step_info_reply_fields[] = {
    { FIELD(record_count) },
    { SKIP(u64, "last update") },
    { WHOLE("record", &record), .when = has_record },
    { END_OF_TABLE },
};
const struct wire_type wire_step_info_reply = WIRE_RECORD(step_info_reply_fields);
#undef OWNER
