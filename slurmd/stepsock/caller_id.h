/* pam_slurm_adopt asks the node that a login comes from which job made the connection. */
#pragma once

#include "slurmd/rpc/request.h"

void handle_caller_id(struct request *request);
