/* What the whole daemon knows about its node. Only the loop's thread may use it. */
#pragma once

#include "common/process.h"
#include "slurmd/conf/hardware.h"

struct node {
    struct conf *conf; /* replaced by a reload, so keep no pointer into it */
    struct hardware hardware;
    struct token_keys *keys; /* or NULL, under MUNGE */
    uint32_t tmp_disk_mib;
    char *available_features, *active_features; /* as the helpers last told; or NULL */
    int64_t claimed_boot; /* what the controller is told in place of the machine's; or 0 */
    char *usual_cpus;     /* for unbound tasks, while the daemon is on reserved cores; or NULL */

    /* These stay as they were at the start. */
    char *name;
    char *spool_dir;
    char *run_dir;
    char *program_dir;
    char boot_id[BOOT_ID_SIZE];
    int64_t started;
    struct node_choice choice;                       /* with the name filled in */
    const char *extra, *instance_id, *instance_type; /* from the options; or NULL */
    mode_t umask_at_start;                           /* for a job that brings none */
    uint64_t open_files;
};

extern struct node node;

/* Root and SlurmUser. */
static inline bool is_privileged(uid_t uid)
{
    return uid == 0 || uid == node.conf->slurm_uid;
}

/* Whether `asker` may learn about a job of `owner`. */
static inline bool may_know_of(uid_t asker, uid_t owner)
{
    return asker == owner || is_privileged(asker);
}

static inline struct auth_options node_auth_options(void)
{
    return conf_auth_options(node.conf, node.keys);
}

/* Reads the configuration and looks at the machine. The path may be NULL. */
int node_load(const char *conf_path, struct node_choice choice, struct err *err);
/*
 * Logs tolerated mistakes, and settings that are not honoured. The caller does so after node_load.
 */
void node_log_findings(const struct conf *conf);
/* Logs the mistakes that depend on Slurm's release, once that is known. */
void node_log_slips_under(enum dialect release);

/* One reading of the configuration and the machine. The caller sets the first two fields. */
struct node_reading {
    char *path;
    struct node_choice choice;
    struct conf *conf; /* NULL if the reading failed */
    struct hardware hardware;
    struct token_keys *keys;
    uint32_t tmp_disk_mib;
    struct err err;
};

/* Touches only `reading`, so a worker may call it. */
void node_read_files(struct node_reading *reading);
void node_reading_clear(struct node_reading *reading);
/* Swaps the reading with the settings in use, and frees whichever are not wanted. */
int node_put_in_force(struct node_reading *reading);
