/*
 * Questions that the spool's disk must answer. Only one of a queue is on its worker, so the others
 * can be put in order, and be given up at their deadlines even if the disk hangs.
 */
#pragma once

#include "common/loop.h"
#include "common/worker.h"

struct inquiry;

struct inquiry_queue {
    enum worker_id worker;
    void (*work)(struct inquiry *inquiry); /* on the worker */
    /* One of these two is called. After `time_out`, the worker may still be at work. */
    void (*answer)(struct inquiry *inquiry);
    void (*time_out)(struct inquiry *inquiry);
    void (*release)(struct inquiry *inquiry); /* last of all */

    struct inquiry *inquiries; /* the first is on the worker */
};

struct inquiry {
    struct inquiry_queue *queue;
    bool has_timed_out;
    struct work_item item;
    ev_timer deadline;
    struct inquiry *prev, *next;
};

/* One that is urgent goes before all that wait. */
void inquiry_start(struct inquiry_queue *queue, struct inquiry *inquiry, double timeout,
                   bool is_urgent);
