/* Tells the log what has happened to a step. */
#pragma once

#include "slurmd/jobs/step.h"

/* For a record that was news, and is among the step's facts by now. */
void narrate(const struct step *step, const struct record *record);

/* "its shepherd died", ... */
const char *incident_text(enum incident_kind kind);
