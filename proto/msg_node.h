/* Messages about the node itself. Times are seconds since the epoch. */
#pragma once

#include "proto/acct.h"
#include "proto/gres.h"

struct msg_rc {
    int32_t rc;
    const char *text; /* only in MSG_RC_TEXT */
};

struct msg_text {
    const char *text;
};

struct msg_ping_reply {
    uint32_t load_hundredths; /* the five-minute load average */
    uint64_t free_memory_mib;
    const char *node; /* always set it: the newest dialects send it */
};

struct slurm_steps {
    ARRAY_OF(struct slurm_step);
};

struct node_energy {
    uint64_t base_joules, joules, previous_joules;
    uint32_t average_watts, watts;
    int64_t polled, daemon_started;
};

struct msg_energy_reply {
    const char *node;
    struct {
        ARRAY_OF(struct node_energy);
    } sensors;
};

enum registration_flag {
    REGISTRATION_WANTS_REPLY = 0x2, /* asks for MSG_REGISTRATION_REPLY rather than MSG_RC */
};

enum dynamic_kind {
    DYNAMIC_NONE,
    DYNAMIC_FUTURE, /* the controller picks one of its FUTURE nodes */
    DYNAMIC_NEW,    /* it adds a node */
};

struct msg_registration {
    const char *node, *hostname, *arch, *os, *version;
    int64_t now, daemon_started;
    uint32_t uptime_seconds; /* the machine's */
    int32_t rc;              /* some codes drain the node */
    uint16_t flags;
    uint32_t conf_hash;

    uint16_t cpus, boards, sockets, cores_per_socket, threads_per_core;
    const char *specialized_cpus;
    uint64_t memory_mib, free_memory_mib;
    uint32_t tmp_disk_mib, load_hundredths;
    const char *active_features, *available_features;
    struct node_gres_list gres;
    struct node_energy energy;

    struct slurm_steps steps;
    uint64_t specialized_memory_mib;
    const char *extra, *instance_id, *instance_type, *parameters;
    uint8_t dynamic_kind;
    const char *node_line, *wanted_feature; /* for a new node, and for a future one */
};

struct msg_registration_reply {
    struct tres_list tres;
    const char *node;
};

struct msg_node_health_check {
    uint8_t healthy; /* in the controller's eyes */
};

struct msg_shutdown {
    uint16_t options;
};

struct msg_reboot {
    const char *features;
    const char *action; /* the name of a PowerAction, REBOOT_PROGRAM_ACTION or NULL */
};

#define REBOOT_PROGRAM_ACTION "__rebootprog__"

struct msg_power_action {
    const char *action;
    const char *file, *file_variable; /* a text for the program, and where it looks for the path */
};

/* Start from MSG_UPDATE_NODE_UNSET. */
struct msg_update_node {
    const char *nodes;
    uint32_t state; /* enum slurm_node_state */
    const char *reason;
    uint32_t reason_uid;
};

#define MSG_UPDATE_NODE_UNSET ((struct msg_update_node){ .state = NO_VAL32 })

struct msg_node_info {
    const char *node; /* or its host */
};

struct msg_node_info_reply {
    uint32_t record_count; /* 0 if there is no such node */
    uint32_t state;        /* enum slurm_node_state */
    const char *reason;
    const char *name, *address;
    uint16_t port;
};

struct msg_daemon_status_reply {
    int64_t started, last_controller_message;
    uint16_t log_level;
    uint16_t cpus, boards, sockets, cores_per_socket, threads_per_core;
    uint64_t memory_mib;
    uint32_t tmp_disk_mib, pid;
    const char *hostname; /* stock gives the node's name */
    const char *log_file, *steps, *version;
};

struct msg_pid_to_job {
    uint32_t pid;
};

struct msg_pid_to_job_reply {
    uint32_t job;
    int32_t rc;
    uint64_t run;
};

/* A TCP connection, of which the asker holds the far end. */
struct msg_caller_id {
    struct bytes source, destination; /* 16 bytes each; an IPv4 address is the first four */
    uint32_t source_port, destination_port;
    uint32_t family;
};

struct msg_caller_id_reply {
    uint32_t job; /* NO_VAL32 if no job made the connection */
    int32_t rc;
    uint64_t run;
    const char *node;
};

struct msg_set_log_level {
    uint32_t level; /* as the numbers of SlurmdDebug */
};
