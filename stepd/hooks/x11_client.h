/* Carries one X client's connection to the user's srun or salloc, until either side ends it. */
#pragma once

#include "stepd/shared/spec.h"

void x11_carry_client(int client, const struct x11_spec *x11);
