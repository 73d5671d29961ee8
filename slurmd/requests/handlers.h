/* The handlers that the dispatch table names, by file. */
#pragma once

#include "slurmd/rpc/request.h"

/* upkeep.c */
void handle_ping(struct request *request);
void handle_registration_request(struct request *request);
void handle_reconfigure(struct request *request);
void handle_shutdown(struct request *request);

/* batch.c */
void handle_batch_launch(struct request *request);

/* signals.c */
void handle_signal_tasks(struct request *request);
void handle_terminate_tasks(struct request *request);
void handle_notify(struct request *request);

/* termination.c */
void handle_terminate_job(struct request *request);
void handle_abort_job(struct request *request);
