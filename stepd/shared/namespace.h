/*
 * Joins a job's private namespaces. They are found by their *pin*: a mount namespace that is bound
 * to a file, or a folder of such files, named mnt, pid and user.
 */
#pragma once

#include "common/err.h"

/* Each is -1 if the job shares that kind with the node. */
struct job_namespace {
    int mount, pid, user;
};

#define NO_NAMESPACE ((struct job_namespace){ -1, -1, -1 })

/* `pin` may be NULL. */
int namespace_open(struct job_namespace *opened, const char *pin, struct err *err);
void namespace_close(struct job_namespace *namespace);

#define AUTO_NAMESPACE __attribute__((cleanup(namespace_close)))

/* The working folder is the root afterwards. */
int namespace_enter_mounts(const struct job_namespace *namespace, struct err *err);
/* For a task, which has one thread: the mounts, and the users too. */
int namespace_enter(const struct job_namespace *namespace, struct err *err);
/* The caller's later children get pids of the job's. */
int namespace_pass_on_pids(const struct job_namespace *namespace, struct err *err);
