#include "slurmd/diag/inquiry.h"

#include <utlist.h>

static void work(struct work_item *item)
{
    struct inquiry *inquiry = CONTAINER_OF(item, struct inquiry, item);
    inquiry->queue->work(inquiry);
}

static void forget(struct inquiry *inquiry)
{
    ev_timer_stop(main_loop(), &inquiry->deadline);
    DL_DELETE(inquiry->queue->inquiries, inquiry);
    inquiry->queue->release(inquiry);
}

static void on_done(struct work_item *item)
{
    struct inquiry *inquiry = CONTAINER_OF(item, struct inquiry, item);
    struct inquiry_queue *queue = inquiry->queue;
    if (!inquiry->has_timed_out)
        queue->answer(inquiry);
    forget(inquiry);
    if (queue->inquiries)
        worker_run(queue->worker, &queue->inquiries->item, work, on_done);
}

static void on_deadline(UNUSED struct ev_loop *loop, ev_timer *deadline, UNUSED int events)
{
    struct inquiry *inquiry = CONTAINER_OF(deadline, struct inquiry, deadline);
    inquiry->has_timed_out = true;
    inquiry->queue->time_out(inquiry);
    if (inquiry != inquiry->queue->inquiries)
        forget(inquiry);
}

void inquiry_start(struct inquiry_queue *queue, struct inquiry *inquiry, double timeout,
                   bool is_urgent)
{
    struct inquiry *on_worker = queue->inquiries;
    inquiry->queue = queue;
    ev_init(&inquiry->deadline, on_deadline);
    timer_set(&inquiry->deadline, timeout);
    if (on_worker && is_urgent)
        DL_APPEND_ELEM(queue->inquiries, on_worker, inquiry);
    else
        DL_APPEND(queue->inquiries, inquiry);
    if (!on_worker)
        worker_run(queue->worker, &inquiry->item, work, on_done);
}
