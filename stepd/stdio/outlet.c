/* Non-blocking writes from a queue. */
#include "stepd/stdio/outlet.h"

#include "common/alloc.h"

#include <string.h>

void queue_add(struct byte_queue *queue, const void *data, size_t size)
{
    if (size == 0)
        return;
    if (size > queue->room - queue->size) {
        queue->room = MAX(2 * queue->room, queue->size + size);
        queue->data = xreallocarray(queue->data, queue->room, 1);
    }
    memcpy(queue->data + queue->size, data, size);
    queue->size += size;
}

void queue_drop_front(struct byte_queue *queue, size_t size)
{
    if (size >= queue->size) {
        queue_clear(queue);
        return;
    }
    queue->size -= size;
    memmove(queue->data, queue->data + size, queue->size);
}

void queue_clear(struct byte_queue *queue)
{
    free(queue->data);
    *queue = (struct byte_queue){ 0 };
}

int outlet_flush(struct ev_loop *loop, struct outlet *outlet)
{
    while (outlet->queue.size > 0) {
        ssize_t size = write(outlet->writable.fd, outlet->queue.data, outlet->queue.size);
        if (size < 0 && errno != EAGAIN)
            return -1;
        if (size <= 0) {
            ev_io_start(loop, &outlet->writable);
            return 0;
        }
        outlet->written += size;
        queue_drop_front(&outlet->queue, size);
    }
    ev_io_stop(loop, &outlet->writable);
    return 0;
}

void outlet_clear(struct ev_loop *loop, struct outlet *outlet)
{
    ev_io_stop(loop, &outlet->writable);
    queue_clear(&outlet->queue);
}
