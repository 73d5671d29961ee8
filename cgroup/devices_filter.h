/* Private to cgroup/: the BPF program that stands in for the devices controller on v2. */
#pragma once

#include "common/err.h"
#include "common/strv.h"

/* Replaces the cgroup's filter, and overrides one that drover gave a cgroup above it. */
int devices_filter_attach(const char *cgroup, const struct strv *denied, struct err *err);
