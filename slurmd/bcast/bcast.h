/*
 * Files that sbcast and `srun --bcast` send. A broadcast is all that is sent with one credential:
 * a file, then perhaps its libraries, one block at a time.
 */
#pragma once

#include "common/strv.h"
#include "slurmd/rpc/request.h"

/* Whether the signature of exactly this credential has been verified, and is still remembered. */
bool bcast_is_known(const struct bcast_cred *cred);
/* Takes a MSG_FILE_BCAST whose credential is in order, and answers it. */
void bcast_store(struct request *request);

/* The path of a file that was sent to `folder`, which ends with a slash. The caller frees it. */
char *bcast_path_in(const char *folder, uint32_t job, uint32_t step);
/* Puts the folder of the libraries that were sent for a step first in its LD_LIBRARY_PATH. */
void bcast_add_libraries(uint32_t job, uint32_t step, struct strv *env);
/* Ends the broadcasts of a job that is over. */
void bcast_forget_job(uint32_t job);
