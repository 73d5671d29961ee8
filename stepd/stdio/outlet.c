/* Non-blocking writes from a queue. */
#include "stepd/stdio/outlet.h"

#include "common/alloc.h"

#include <string.h>

void bytes_add(struct bytes *bytes, const void *data, size_t size)
{
    if (size == 0)
        return;
    if (size > bytes->room - bytes->size) {
        bytes->room = MAX(2 * bytes->room, bytes->size + size);
        bytes->data = xreallocarray(bytes->data, bytes->room, 1);
    }
    memcpy(bytes->data + bytes->size, data, size);
    bytes->size += size;
}

void bytes_drop_front(struct bytes *bytes, size_t size)
{
    if (size >= bytes->size) {
        bytes_clear(bytes);
        return;
    }
    bytes->size -= size;
    memmove(bytes->data, bytes->data + size, bytes->size);
}

void bytes_clear(struct bytes *bytes)
{
    free(bytes->data);
    *bytes = (struct bytes){ 0 };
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
        bytes_drop_front(&outlet->queue, size);
    }
    ev_io_stop(loop, &outlet->writable);
    return 0;
}

void outlet_clear(struct ev_loop *loop, struct outlet *outlet)
{
    ev_io_stop(loop, &outlet->writable);
    bytes_clear(&outlet->queue);
}
