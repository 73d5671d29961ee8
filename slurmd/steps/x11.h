/*
 * X11 forwarding. A job's display belongs to its extern step. The daemon holds its port, keeps a
 * hook serving it, and signs for that hook; see stepd/shared/x11_link.h.
 */
#pragma once

#include "proto/msg_job.h"
#include "slurmd/jobs/step.h"
#include "stepd/shared/spec.h"

/* For an extern step that is being described. `home` may be NULL. */
void x11_open(struct step_spec *spec, const struct x11_forwarding *wish, const char *home);
void x11_advance(struct step *step);
/* Harmless for a step that has no display. */
void x11_close(struct step_id id);
/* Once the steps are recovered. */
void x11_recover(void);

/* Whether a node at this place in the job is to forward. */
bool x11_is_wanted(uint16_t flags, uint32_t rank, uint32_t node_count);
/* That of the step's run, or 0. The file of its cookie is empty for the user's usual one. */
uint32_t x11_display(struct step_id id, const char **authority);
/* A step waits until the cookie is in place, and is told if it could not be. */
bool x11_lets_start(struct step *step);
