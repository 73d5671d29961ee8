/* The part of an account that tells of single processes, and of how a limit was filled. Pure. */
#pragma once

#include "slurmd/diag/json.h"
#include "stepd/shared/facts.h"

void account_add_evidence(json_t *account, const struct facts *facts);
/* Null if it is not known. */
json_t *account_of_sender(const struct sender *sender);
