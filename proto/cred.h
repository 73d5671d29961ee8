/* Job and sbcast credentials, in which the controller signs who may use what. */
#pragma once

#include "common/err.h"
#include "proto/gres.h"

/* A credential of MUNGE's whose payload must equal `covered`, or a token. See proto/auth.h. */
struct signature {
    struct bytes covered;
    struct bytes value; /* with its NUL; empty if the credential is not signed */
    bool is_token;      /* then the credential's fields were read out of `value` */
};

/* A value for each node, run-length coded: values.items[i] holds for repeats.items[i] nodes. */
struct cpu_runs {
    struct u16s values;
    struct u32s repeats;
};

/* The value for the node of this rank, or `otherwise` if the runs end before it. */
uint16_t cpu_runs_at(const struct cpu_runs *runs, uint32_t rank, uint16_t otherwise);

struct memory_runs {
    struct u64s values;
    struct u32s repeats;
};

struct addresses {
    ARRAY_OF(union address);
};

#define CORE_SPEC_THREADS 0x8000 /* in `core_spec`: it counts threads, not cores */

struct job_cred {
    struct slurm_step id;
    uint16_t restart_count;
    int64_t created;
    enum dialect dialect; /* may differ from the message's */

    uint32_t uid, gid;
    const char *user_name, *gecos, *home, *shell; /* NULL if the controller does not send them */
    struct u32s gids;
    struct strings group_names;
    const char *selinux_context;

    const char *account, *partition, *reservation, *comment, *constraints, *alias_list;
    const char *stdin_name, *stdout_name, *stderr_name;
    uint16_t core_spec, x11;

    /* Zero in the dialects that lack them. */
    int64_t job_started, job_ends;
    const char *extra, *licenses, *qos;
    uint16_t oversubscribe, exclusive;
    struct addresses node_addresses; /* of job_nodes, where slurm.conf does not give them */
    struct bytes switch_data;

    const char *job_nodes, *step_nodes; /* host lists */
    uint32_t job_node_count, job_task_count;
    struct gres_list job_gres, step_gres;

    /* These span all the nodes. cred_node_share() cuts out one. */
    uint32_t core_count;
    struct bitmap job_cores, step_cores;
    struct u16s cores_per_socket, sockets;
    struct u32s shape_repeats;
    struct cpu_runs cpus;
    struct memory_runs job_memory, step_memory;

    struct signature signature;
};

/* What a credential grants on one node. The bitmaps point into the credential. */
struct node_share {
    uint32_t job_rank;  /* the node's position in job_nodes, which also indexes GRES */
    uint32_t step_rank; /* and in step_nodes */
    uint16_t sockets, cores_per_socket;
    struct bitmap job_cores, step_cores;      /* in Slurm's abstract order, not Linux's */
    uint16_t job_cpus;                        /* 0 if the credential does not say */
    uint64_t job_memory_mib, step_memory_mib; /* 0 is no limit; a step's default is its job's */
};

/* Fails, with the code ENOENT, if `node` is not one of the job's and the step's. */
int cred_node_share(const struct job_cred *cred, const char *node, struct node_share *share,
                    struct err *err);

struct bcast_cred {
    int64_t created, expires;
    uint32_t job, het_job, step;
    uint32_t uid, gid;
    const char *user_name;
    struct u32s gids;
    const char *nodes;
    struct signature signature;
    uint64_t run;
    const char *gecos, *home, *shell;
    struct strings group_names;
};
