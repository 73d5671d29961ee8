/* Gives a job's X11 hook the signed message with which it calls the user's srun or salloc. */
#pragma once

#include "stepd/shared/spec.h"

/* NULL on failure. `spec` is the extern step's. */
struct x11_signer *x11_signer_open(const char *folder, const struct step_spec *spec,
                                   struct err *err);
/* Accepts NULL. */
void x11_signer_close(struct x11_signer *signer);
