/* Which nodes a job has run on. Slurm's own commands find that out, with the user's rights. */
#pragma once

#include "common/err.h"
#include "common/strv.h"
#include "slurmd/diag/query.h"

/* The code is ENOENT if Slurm knows no node of such a job. */
int nodes_of_job(const struct query *query, struct strv *nodes, struct err *err);
/* Asks the controller, if slurm.conf cannot say where one of them is. */
void nodes_find_addresses(const struct strv *nodes, struct strv *peers);
