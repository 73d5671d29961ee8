/* What a container's launch and its task epilog share. All of it runs as the user. */
#pragma once

#include "stepd/task/task.h"

/* In the task's folder: the commands that kill and delete its container, for `sh`. */
#define CONTAINER_CLEAN_UP "clean-up"

/* What oci.conf's patterns stand for, beyond the step's own names. Each may be NULL. */
struct container_names {
    const char *bundle, *root, *folder;
    char **command;
};

/* With `is_command`, each value is quoted as its place in a shell's command needs. */
char *container_expand(const char *pattern, const struct task *task,
                       const struct container_names *names, bool is_command);
/* That holds the task's config.json and its file of variables. The caller frees it. */
char *container_folder(const struct task *task);
