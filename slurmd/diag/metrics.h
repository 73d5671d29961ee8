/* Counters for `drover metrics`. They start from zero with the daemon, as Prometheus expects. */
#pragma once

#include "slurmd/scripts/script.h"
#include "stepd/shared/facts.h"

/* Call once for each record that gives an event. */
void metrics_count(const struct facts *facts, const struct record *record);
void metrics_count_launch(double seconds);
void metrics_count_script(bool is_epilog, const struct script *script);

/* The node's own, in which no job or user is named. */
void metrics_write(FILE *out);
