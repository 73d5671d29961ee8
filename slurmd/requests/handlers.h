/* The handlers that the dispatch table names, by file. */
#pragma once

#include "slurmd/rpc/request.h"

/* upkeep.c */
void handle_ping(struct request *request);
void handle_registration_request(struct request *request);
void handle_energy_poll(struct request *request);
void handle_sensor_query(struct request *request);
void handle_resize_memory(struct request *request);
void handle_reconfigure(struct request *request);
void handle_reconfigure_with_files(struct request *request);
void handle_shutdown(struct request *request);
void handle_set_log_level(struct request *request);
void handle_set_debug_flags(struct request *request);
void handle_daemon_status(struct request *request);
void handle_pid_to_job(struct request *request);

/* batch.c */
void handle_batch_launch(struct request *request);

/* tasks.c */
void handle_task_launch(struct request *request);
void handle_step_complete(struct request *request);

/* prolog.c */
void handle_prolog_launch(struct request *request);

/* programs.c */
void handle_health_check(struct request *request);
void handle_reboot(struct request *request);
void handle_power_action(struct request *request);

/* inspection.c */
void handle_attach(struct request *request);
void handle_step_stat(struct request *request);
void handle_step_pids(struct request *request);
void handle_why(struct request *request);

/* forward_data.c */
void handle_forward_data(struct request *request);

/* bcast.c */
void handle_file_bcast(struct request *request);

/* signals.c */
void handle_signal_tasks(struct request *request);
void handle_terminate_tasks(struct request *request);
void handle_notify(struct request *request);
void handle_suspend(struct request *request);

/* termination.c */
void handle_terminate_job(struct request *request);
void handle_abort_job(struct request *request);

/* Where the sender is, also for a request that was forwarded. */
static inline union address request_origin(const struct request *request)
{
    return request->frame->origin.any.sa_family == AF_UNSPEC ? request->peer
                                                             : request->frame->origin;
}
