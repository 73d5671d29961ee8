/* The tables that one file of proto/ defines and another uses. Private to proto/. */
#pragma once

#include "proto/msg.h"
#include "proto/wire.h"

/* The flags of a query for the controller's records */
#define SHOW_HIDDEN_PARTITIONS 0x1
#define SHOW_THIS_CLUSTER_ONLY 0x10

/* Parts of messages */
extern const struct wire_type wire_acct, wire_tres, wire_job_gres, wire_step_gres, wire_prolog_gres,
    wire_node_gres, wire_cpu_runs, wire_job_cred, wire_versioned_job_cred, wire_bcast_cred,
    wire_x11;

/* msg_node.c */
extern const struct wire_type wire_rc, wire_rc_text, wire_text, wire_ping_reply, wire_registration,
    wire_registration_reply, wire_shutdown, wire_reboot, wire_update_node, wire_daemon_status_reply,
    wire_pid_to_job, wire_pid_to_job_reply, wire_caller_id, wire_caller_id_reply,
    wire_set_log_level, wire_set_debug_flags, wire_node_health_check, wire_energy_reply,
    wire_sensor_query, wire_power_action;

/* msg_node_info.c */
extern const struct wire_type wire_node_info, wire_node_info_reply;

/* msg_config.c */
extern const struct wire_type wire_config, wire_config_reply, wire_config_files_query,
    wire_config_files;

/* msg_job.c */
extern const struct wire_type wire_batch_launch, wire_batch_complete, wire_prolog_launch,
    wire_prolog_complete, wire_kill_job, wire_epilog_complete, wire_requeue, wire_suspend,
    wire_notify, wire_resize_memory, wire_memory_resized, wire_x11_client;

/* msg_job_record.c and msg_job_info.c */
extern const struct wire_type wire_update_job, wire_job_info, wire_job_info_reply;

/* msg_step.c */
extern const struct wire_type wire_task_launch, wire_tasks_started, wire_task_exit,
    wire_signal_tasks, wire_cancel_step, wire_step_complete, wire_attach, wire_attach_reply,
    wire_step_query, wire_step_pids_reply, wire_step_stat_reply, wire_forward_data, wire_file_bcast;

/* msg_step_info.c */
extern const struct wire_type wire_step_info, wire_step_info_reply;

/* Finds where a forwarded reply ends, which only its table can tell. */
int msg_skip_reply(struct wire *wire, enum msg_type type);
