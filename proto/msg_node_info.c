/* The tables that read the controller's record of a node, as far as its reason. */
#include "proto/tables.h"

#define OWNER struct msg_node_info
static const struct field node_info_fields[] = {
    { FIELD(node) },
    { SKIP(u16, "flags"), .constant = SHOW_HIDDEN_PARTITIONS | SHOW_THIS_CLUSTER_ONLY },
    { END_OF_TABLE },
};
const struct wire_type wire_node_info = WIRE_RECORD(node_info_fields);
#undef OWNER

#define OWNER struct msg_node_info_reply
static const struct field record_fields[] = {
    { FIELD(name) },
    { SKIP(string, "hostname") },
    { FIELD(address) },
    { SKIP(string, "broadcast address") },
    { SKIP(u16, "certificate flags"), .since = V25_05 },
    { FIELD(port) },
    { SKIP(u32, "next state") },
    { FIELD(state) },
    { SKIP(string, "version") },
    { SKIP(u16, "CPUs") },
    { SKIP(u16, "boards") },
    { SKIP(u16, "sockets") },
    { SKIP(u16, "cores") },
    { SKIP(u16, "threads") },
    { SKIP(u64, "memory") },
    { SKIP(u32, "temporary disk") },
    { SKIP(string, "cores kept for GPUs"), .since = V24_05 },
    { SKIP(string, "MCS label") },
    { SKIP(u32, "owner") },
    { SKIP(u16, "specialized cores") },
    { SKIP(u32, "CPU binding") },
    { SKIP(u64, "specialized memory") },
    { SKIP(string, "specialized CPUs") },
    { SKIP(u16, "effective CPUs") },
    { SKIP(u32, "load") },
    { SKIP(u64, "free memory") },
    { SKIP(u32, "weight") },
    { SKIP(u16, "cores for each GPU"), .since = V24_05 },
    { SKIP(u32, "who gave the reason") },
    { SKIP(u32, "suspend time"), .since = V26_05 },
    { SKIP(u64, "booted") },
    { SKIP(u64, "last busy") },
    { SKIP(u64, "time of the reason") },
    { SKIP(u64, "resume after"), .since = V23_02 },
    { SKIP(u64, "daemon started") },
    { SKIP(u64, "certificate renewed"), .since = V25_05 },
    { SKIP(u32, "select plugin"), .until = V24_11 },
    { SKIP(u16, "allocated CPUs") },
    { SKIP(u64, "allocated memory") },
    { SKIP(string, "allocated TRES") },
    { SKIP(u64, "their weight"), .until = V24_11 },
    { SKIP(string, "architecture") },
    { SKIP(string, "features") },
    { SKIP(string, "active features") },
    { SKIP(string, "GRES") },
    { SKIP(string, "drained GRES") },
    { SKIP(string, "used GRES") },
    { SKIP(string, "operating system") },
    { SKIP(string, "comment") },
    { SKIP(string, "extra") },
    { SKIP(string, "cloud instance"), .since = V23_11 },
    { SKIP(string, "cloud instance type"), .since = V23_11 },
    { SKIP(string, "parameters"), .since = V25_11 },
    { FIELD(reason) },
    { END_OF_TABLE },
};
static const struct wire_type record = WIRE_RECORD(record_fields);

static bool has_record(const void *reply)
{
    return ((const struct msg_node_info_reply *)reply)->record_count;
}

static const struct field node_info_reply_fields[] = {
    { FIELD(record_count) },
    { SKIP(u64, "last update") },
    { SKIP(bitmap, "hidden nodes"), .since = V24_11 },
    { WHOLE("record", &record), .when = has_record },
    { END_OF_TABLE },
};
const struct wire_type wire_node_info_reply = WIRE_RECORD(node_info_reply_fields);
#undef OWNER
