/* The files and folders of one cgroup, which is named by its path. */
#pragma once

#include "common/base.h"
#include "common/err.h"

/* Succeeds if the cgroup exists already. */
int cgroupfs_make(const char *cgroup, struct err *err);

int cgroupfs_open(const char *cgroup, const char *file, struct err *err);
int cgroupfs_write(const char *cgroup, const char *file, const char *text, struct err *err);
int cgroupfs_write_number(const char *cgroup, const char *file, uint64_t number, struct err *err);
/* The same, for a file that is missing where swap is not accounted: an error if there is swap. */
int cgroupfs_write_swap_limit(const char *cgroup, const char *file, uint64_t bytes,
                              struct err *err);

char *cgroupfs_read(const char *cgroup, const char *file, struct err *err);
/* Whether `list`, the text of cgroup.controllers, has the controller. */
bool cgroupfs_lists(const char *list, const char *controller);
/* The number on the line "`key` number" of `text`, or 0. */
uint64_t cgroupfs_field(const char *text, const char *key);
/* The number under `key`, or the file's only one if that is NULL; 0 if there is no such file. */
uint64_t cgroupfs_number(const char *cgroup, const char *file, const char *key);

/* Visits each cgroup beneath `cgroup`, children first, and then `cgroup`, even if it is gone. */
typedef void cgroupfs_visitor(const char *cgroup, void *context);
void cgroupfs_walk(const char *cgroup, cgroupfs_visitor *visit, void *context);
