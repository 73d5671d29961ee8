/*
 * Adds up the node's energy: from RAPL, or from the GPUs' power, or both. The sums are kept in the
 * run folder, so they go on across a short absence of the daemon. After a longer one, or a failure
 * to read, a new *era* begins; sums of two eras cannot be compared.
 */
#pragma once

#include "common/cpu_mask.h"
#include "common/err.h"
#include "proto/msg_node.h"

struct energy_reading {
    uint64_t era; /* 0 if nothing is known */
    double joules, watts;
};

/* At the start, and after a reload. */
void meter_renew(void);
/* As it stood `ago` seconds before now. Of the GPUs, only those with these numbers count. */
struct energy_reading meter_read(const struct cpu_mask *chosen, double ago);
/* For the controller. */
struct node_energy meter_of_node(void);
/* After each regular reading. */
extern void (*meter_watcher)(void);
