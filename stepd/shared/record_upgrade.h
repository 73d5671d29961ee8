/*
 * What drover 0.1.0's records mean today. Its journals stay in the history and its shepherds run
 * on, so they cannot be converted at the start, as slurmd/delivery/migration.h does its other
 * files.
 */
#pragma once

#include "stepd/shared/record.h"

/* For a record that has just been parsed. It changes none of a later release. */
void record_upgrade(struct record *record);
