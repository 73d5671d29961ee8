/* A descriptor that wakes an event loop: for a v2 file such as memory.events, or v1's eventfd. */
#pragma once

#include "common/base.h"
#include "common/err.h"

/* The kernel flags a change as EPOLLPRI, which libev cannot ask for; hence an epoll of its own. */
struct notifier {
    int ready; /* readable from a change until the next notifier_read */
    int file;
};

#define NOTIFIER_CLOSED ((struct notifier){ -1, -1 })

int notifier_open(struct notifier *notifier, const char *cgroup, const char *file, struct err *err);
/* v1's way: makes `ready` an eventfd, unless it is one, and has the file's events signal it. */
int notifier_add_v1(struct notifier *notifier, const char *cgroup, const char *file,
                    const char *arguments, struct err *err);
/* The number under `key`. False, with errno, on failure, after which `ready` may stay readable. */
bool notifier_read(const struct notifier *notifier, const char *key, uint64_t *value);
void notifier_close(struct notifier *notifier);
