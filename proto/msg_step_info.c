/* The tables that read the controller's records of steps. Most rows are unused. */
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

#define OWNER struct step_info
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
    { SKIP(u64, "run time") },
    { SKIP(string, "cluster") },
    { SKIP(string, "container") },
    { SKIP(string, "container id"), .since = V23_02 },
    { SKIP(string, "container type"), .since = V26_05 },
    { SKIP(string, "partition") },
    { SKIP(string, "srun's host") },
    { SKIP(string, "reserved ports") },
    { SKIP(string, "nodes") },
    { SKIP(string, "name") },
    { SKIP(string, "network") },
    { SKIP(bitmap, "node bitmap") },
    { SKIP(select, "select plugin"), .constant = SELECT_CONS_TRES, .until = V22_05 },
    { SKIP(string, "allocated TRES") },
    { SKIP(u16, "dialect") },
    { SKIP(string, "CPUs per TRES") },
    { SKIP(string, "memory per TRES") },
    { SKIP(string, "job's name"), .since = V25_05 },
    { SKIP(string, "working directory"), .since = V25_05 },
    { SKIP(string, "stderr"), .since = V25_05 },
    { SKIP(string, "stdin"), .since = V25_05 },
    { SKIP(string, "stdout"), .since = V25_05 },
    { SKIP(string, "command line") },
    { SKIP(string, "TRES binding") },
    { SKIP(string, "TRES frequency") },
    { SKIP(string, "TRES per step") },
    { SKIP(string, "TRES per node") },
    { SKIP(string, "TRES per socket") },
    { SKIP(string, "TRES per task") },
    { END_OF_TABLE },
};
static const struct wire_type record = WIRE_RECORD(record_fields);
#undef OWNER

#define OWNER struct msg_step_info_reply
static const struct field step_info_reply_fields[] = {
    { FIELD(count) },
    { SKIP(u64, "last update") },
    { WHOLE("records", &record), .shape = SHAPE_REPEAT, .length = AT(count) },
    { END_OF_TABLE },
};
const struct wire_type wire_step_info_reply = WIRE_RECORD(step_info_reply_fields);
#undef OWNER
