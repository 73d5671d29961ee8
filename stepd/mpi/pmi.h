/* What the files of the server for --mpi=pmi2 share. See docs/maintainer/mpi.md. */
#pragma once

#include "stepd/mpi/pmi_request.h"
#include "stepd/mpi/server.h"

#include <ev.h>

/* The first u16 of a message between nodes, or to srun. These are Slurm's numbers. */
enum tree_command {
    TREE_FENCE = 0,
    TREE_FENCE_REPLY = 1,
    TREE_PUBLISH = 4,
    TREE_UNPUBLISH = 5,
    TREE_LOOK_UP = 6,
    TREE_RING = 7,
    TREE_RING_REPLY = 8,
};

struct pmi_task {
    uint32_t index;
    int version; /* 0 outside init and finalize */
    ev_io io;
    struct buf input;
    bool in_fence;
    char *awaited_attribute;
};

/* A list of these ends with a NULL name. */
struct pmi_command {
    const char *name;
    void (*run)(struct pmi_task *task, const struct pmi_request *request);
};

/* pmi.c */
extern struct pmi_task *pmi_tasks; /* mpi.local_count of them */
void pmi_reply(struct pmi_task *task, const char *format, ...) PRINTF(2);
void pmi_call_srun(const struct buf *message, exchange_done *done, void *context);

/* pmi_v1.c, pmi_v2.c */
extern const struct pmi_command pmi_v1_commands[], pmi_v2_commands[];

/* pmi_table.c */
struct pmi_table {
    struct pmi_entry *entries;
    size_t bytes;
};
/* Replaces an older value. Returns false if the table is full. */
bool pmi_table_put(struct pmi_table *table, const char *key, const char *value);
const char *pmi_table_get(const struct pmi_table *table, const char *key);

/* pmi_fence.c */
extern struct pmi_table pmi_store; /* what was put anywhere before the last fence */
/* Returns false if there is no room for it in the next fence. */
bool pmi_put(const char *key, const char *value);
void pmi_fence_enter(struct pmi_task *task);
void pmi_fence_from_below(struct reading *message);
void pmi_fence_from_srun(struct reading *message);

/* pmi_ring.c */
void pmi_ring_start(void);
void pmi_ring_enter(struct pmi_task *task, const struct pmi_request *request);
void pmi_ring_from_below(struct reading *message);
void pmi_ring_from_above(struct reading *message);

/* pmi_names.c */
void pmi_publish(struct pmi_task *task, const struct pmi_request *request);
void pmi_unpublish(struct pmi_task *task, const struct pmi_request *request);
void pmi_look_up(struct pmi_task *task, const struct pmi_request *request);
