/* The table of keys: what drover does about each, and how its value is read. */
#pragma once

#include "slurmd/conf/load.h"

enum key_class {
    KEY_HONOURED,
    KEY_IRRELEVANT,  /* it concerns the controller or the clients, or Slurm ignores it too */
    KEY_UNSUPPORTED, /* a warning */
    KEY_REFUSED,     /* the daemon does not start */
};

/* Stores a value in `field`. An error gives the cause alone; a slip adds how it is read. */
typedef int value_parser(struct load *load, void *field, const char *text, struct err *err);
#define SLIP 1
#define err_slip(err, ...) (err_fill((err), 0, __VA_ARGS__), SLIP)
/* Takes a whole line, as soon as it is read. */
typedef int line_parser(struct load *load, struct setting *line, struct err *err);

/*
 * A row named "Key" takes the whole value; if it is unsupported, a value that turns the feature
 * off (no, 0, none) is no finding. Rows named "Key=pattern" class each comma-separated word of the
 * value, without its plugin prefix: the first match wins, and parses what follows the word's "=".
 */
struct key {
    const char *name; /* NULL ends a table */
    enum key_class class;
    const char *reason; /* why it is unsupported or refused */
    value_parser *parse;
    size_t offset;        /* in struct load */
    const char *fallback; /* Slurm 22.05's default */
    line_parser *parse_line;
    bool anywhere; /* Slurm also finds this word inside a longer one */
};

extern const struct key slurm_keys[], node_keys[], cgroup_keys[], drover_keys[], namespace_keys[],
    oci_keys[], mpi_keys[];

/* values.c */
value_parser parse_text, parse_path, parse_full_path, parse_spool, parse_flag, parse_boolean,
    parse_u16, parse_u32, parse_u64, parse_percent, parse_port, parse_controller_ports, parse_user,
    parse_log_level, parse_limits, parse_limits_except, parse_orphan_policy, parse_node_oom_policy,
    parse_age, parse_size, parse_switch, parse_ttl, parse_cred_expire, parse_sampling,
    parse_swappiness, parse_not_zero, parse_program, parse_timeout, parse_script_timeouts;

/* clock_wish.c */
#define USUAL_GOVERNORS "OnDemand,Performance,UserSpace"
value_parser parse_governor, parse_governors, parse_gpu_clocks;

/* oci_conf.c */
value_parser parse_oci_pattern, parse_expression, parse_env_file;

/* lines.c, nodes.c, partitions.c and power.c */
line_parser parse_cluster_line, parse_controller_line, parse_node_line, parse_prolog_line,
    parse_epilog_line, parse_power_action_line, parse_partition_line, skip_line;
