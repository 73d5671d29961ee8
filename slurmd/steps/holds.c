#include "slurmd/steps/holds.h"

#include "common/alloc.h"

#include <uthash.h>

struct hold {
    uint32_t slot;
    int fd;
    UT_hash_handle hh;
};

static void release(struct holds *holds, struct hold *hold)
{
    HASH_DEL(holds->by_slot, hold);
    close(hold->fd);
    free(hold);
}

void holds_take_message(struct holds *holds, struct control_message *message)
{
    if (message->kind != CONTROL_HOLD && message->kind != CONTROL_RELEASE)
        return;
    struct hold *hold;
    HASH_FIND(hh, holds->by_slot, &message->number, sizeof message->number, hold);
    if (hold)
        release(holds, hold);
    if (message->fd < 0)
        return;
    hold = NEW(struct hold);
    *hold = (struct hold){ message->number, take_fd(&message->fd) };
    HASH_ADD(hh, holds->by_slot, slot, sizeof hold->slot, hold);
}

void holds_hand_over(const struct holds *holds, struct channel *channel)
{
    for (const struct hold *hold = holds->by_slot; hold; hold = hold->hh.next)
        channel_send(channel,
                     &(struct control_message){ CONTROL_HOLD, hold->slot, .fd = hold->fd });
}

void holds_drop(struct holds *holds)
{
    struct hold *hold, *next;
    HASH_ITER(hh, holds->by_slot, hold, next)
        release(holds, hold);
}
