/* The four layouts of a GRES record. */
#include "proto/tables.h"

#define GRES_MAGIC 0x438a34d4

uint32_t gres_id(const char *name)
{
    uint32_t id = 0;
    for (size_t i = 0; name[i]; i++)
        id += (uint32_t)name[i] << (8 * (i % 4));
    return id;
}

#define OWNER struct u64s
static const struct field device_counts_fields[] = {
    { WHOLE("counts", &wire_u64), .shape = SHAPE_ARRAY, .flagged = true },
    { END_OF_TABLE },
};
static const struct wire_type device_counts = WIRE_RECORD(device_counts_fields);
#undef OWNER

static int walk_flag_per_node(struct wire *wire, void *value)
{
    static const struct field absent[] = { { SKIP(u8, "flag"), .fixed = true }, { END_OF_TABLE } };
    const struct gres *gres = value;
    for (uint32_t i = 0; i < gres->share.node_count; i++)
        if (wire_walk_fields(wire, absent, value) < 0)
            return -1;
    return 0;
}

static const struct wire_type flag_per_node = { .walk = walk_flag_per_node };

#define OWNER struct gres
static const struct field request_fields[] = {
    { SKIP(u32, "magic"), .constant = GRES_MAGIC, .fixed = true },
    { FIELD(id) },
    { FIELD(cpus_per_unit) },
    { FIELD(flags) },
    { FIELD(wanted) },
    { FIELD(per_node) },
    { FIELD(per_socket) },
    { FIELD(per_task) },
    { FIELD(memory_per_unit_mib) },
    { END_OF_TABLE },
};
static const struct wire_type request = WIRE_RECORD(request_fields);

static const struct field units_fields[] = {
    { ARRAY(share.counts), .length = AT(share.node_count), .flagged = true },
    { ITEMS(share.devices), .shape = SHAPE_REPEAT, .length = AT(share.node_count),
      .flagged = true },
    { END_OF_TABLE },
};
static const struct wire_type units = WIRE_RECORD(units_fields);

static const struct field job_gres_fields[] = {
    { WHOLE("request", &request) },
    { FIELD(tasks_per_unit) },
    { FIELD(total) },
    { FIELD(type) },
    { FIELD(share.node_count) },
    { WHOLE("share", &units) },
    { FIELD_AS(share.per_device, &device_counts), .shape = SHAPE_REPEAT,
      .length = AT(share.node_count), .since = V23_11 },
    /* Only the controller's saved state has these. */
    { SKIP(u8, "has devices in use"), .fixed = true },
    { SKIP(u8, "has counts in use"), .fixed = true },
    { WHOLE("has counts per device in use", &flag_per_node), .since = V23_11 },
    { END_OF_TABLE },
};
const struct wire_type wire_job_gres = WIRE_RECORD(job_gres_fields);

static const struct field step_gres_fields[] = {
    { WHOLE("request", &request) },
    { FIELD(total) },
    { FIELD(type), .since = V24_05 },
    { FIELD(share.node_count) },
    { FIELD(nodes_in_use) },
    { WHOLE("share", &units) },
    { FIELD_AS(share.per_device, &device_counts), .shape = SHAPE_REPEAT,
      .length = AT(share.node_count), .since = V23_11 },
    { END_OF_TABLE },
};
const struct wire_type wire_step_gres = WIRE_RECORD(step_gres_fields);

static const struct field prolog_gres_fields[] = {
    { SKIP(u32, "magic"), .constant = GRES_MAGIC, .fixed = true },
    { FIELD(id) },
    { FIELD(share.node_count) },
    { WHOLE("share", &units) },
    { END_OF_TABLE },
};
const struct wire_type wire_prolog_gres = WIRE_RECORD(prolog_gres_fields);
#undef OWNER

#define OWNER struct node_gres
static const struct field node_gres_fields[] = {
    { SKIP(u32, "magic"), .constant = GRES_MAGIC, .fixed = true },
    { FIELD(count) },
    { FIELD(node_cpus) },
    { FIELD(flags) },
    { FIELD(id) },
    { FIELD(cores) },
    { FIELD(links) },
    { FIELD(name) },
    { FIELD(type) },
    { FIELD(unique_id) },
    { END_OF_TABLE },
};
const struct wire_type wire_node_gres = WIRE_RECORD(node_gres_fields);
#undef OWNER
