/*
 * Worker threads for calls that can hang, one for each kind, so that a stuck disk cannot starve
 * authentication. A work item carries all that it needs: a worker touches nothing of the loop's.
 */
#pragma once

#include "common/base.h"

enum worker_id {
    WORKER_VERIFY,  /* credentials that come in; anybody can fill it */
    WORKER_SIGN,    /* credentials that go out */
    WORKER_NAMES,   /* looking up machines and users, and calls to systemd */
    WORKER_CONF,    /* configuration files, which may be on a file server */
    WORKER_SPOOL,   /* journals and scripts */
    WORKER_SYNC,    /* fdatasync */
    WORKER_REMOVAL, /* unlink */
    WORKER_SOCKETS, /* Slurm's sockets of steps, which must not wait for old files to go */
    WORKER_HISTORY, /* reading old journals; any user can cause it */
    WORKER_LISTING, /* the same for `drover jobs`, which may read them all */
    WORKER_EVENTS,  /* the copy of the events in the spool */
    WORKER_CENSUS,  /* /proc, for accounting */
    WORKER_CLOCKS,  /* cpufreq */
    WORKER_OOM_PROGRAM,
    WORKER_LOG,
    WORKER_END,
};

struct work_item;
typedef void work_function(struct work_item *item);

struct work_item {
    work_function *work; /* on the worker */
    work_function *done; /* then on the loop */
    bool can_wait;       /* `work` sets it if `done` is not worth waking the loop for */
    struct work_item *prev, *next;
};

/* A worker does its items in order. An item cannot be withdrawn, and must outlive its `done`. */
void worker_run(enum worker_id id, struct work_item *item, work_function *work,
                work_function *done);

struct worker_status {
    const char *name;
    size_t waiting;      /* the item in hand included */
    double busy_seconds; /* on the item in hand */
};

struct worker_status worker_status(enum worker_id id);

/* For the way out: waits a little while for the worker to finish its items. */
void worker_flush(enum worker_id id);
