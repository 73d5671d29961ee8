#include "slurmd/reconcile/outbox.h"

#include <utlist.h>

/* Few at a time, and one after a failure: thousands of nodes may be waiting for one controller. */
enum {
    MAX_IN_FLIGHT = 4
};
static const double FIRST_BACKOFF = 0.2, LONGEST_BACKOFF = 10, BACKOFF_AFTER_CONTACT = 1;

/* A new epoch has every job checked again, which must not hold up a fresh result. */
static void enqueue(struct outbox *outbox, struct outbox_message *message)
{
    DL_APPEND2(outbox->queued[message->can_wait], message, prev_queued, next_queued);
}

static void dequeue(struct outbox *outbox, struct outbox_message *message)
{
    DL_DELETE2(outbox->queued[message->can_wait], message, prev_queued, next_queued);
}

void outbox_move(struct outbox *outbox, struct outbox_message *message, enum message_state state,
                 double now)
{
    enum message_state old = message->state;
    if (state == old)
        return;
    message->state = state;
    outbox->in_flight += (state == MESSAGE_SENDING) - (old == MESSAGE_SENDING);
    outbox->pending_count += (old == MESSAGE_IDLE) - (state == MESSAGE_IDLE);
    if (old == MESSAGE_IDLE) {
        message->pending_since = now;
        DL_APPEND(outbox->pending, message);
    } else if (state == MESSAGE_IDLE) {
        DL_DELETE(outbox->pending, message);
    }
    if (old == MESSAGE_QUEUED)
        dequeue(outbox, message);
    else if (state == MESSAGE_QUEUED)
        enqueue(outbox, message);
}

void outbox_set_can_wait(struct outbox *outbox, struct outbox_message *message, bool can_wait)
{
    bool changes_queue = message->state == MESSAGE_QUEUED && message->can_wait != can_wait;
    if (changes_queue)
        dequeue(outbox, message);
    message->can_wait = can_wait;
    if (changes_queue)
        enqueue(outbox, message);
}

void outbox_set_precedence(struct outbox *outbox, struct outbox_message *message, bool precedes)
{
    outbox->preceding_count += precedes - message->precedes_registration;
    message->precedes_registration = precedes;
}

bool outbox_has_queued(const struct outbox *outbox)
{
    return outbox->queued[false] || outbox->queued[true];
}

static struct outbox_message *first_of(const struct outbox *outbox, bool can_wait)
{
    struct outbox_message *head = outbox->queued[can_wait];
    return head && head->is_registration && outbox->preceding_count ? head->next_queued : head;
}

struct outbox_message *outbox_take(struct outbox *outbox, double now)
{
    if (outbox->in_flight > outbox->extra_window || now < outbox->not_before)
        return NULL;
    struct outbox_message *message = first_of(outbox, false) ?: first_of(outbox, true);
    if (message)
        outbox_move(outbox, message, MESSAGE_SENDING, now);
    return message;
}

void outbox_note_failure(struct outbox *outbox, double now, double chance)
{
    outbox->extra_window = 0;
    if (now < outbox->not_before)
        return;
    outbox->backoff = MIN(MAX(2 * outbox->backoff, FIRST_BACKOFF), LONGEST_BACKOFF);
    outbox->not_before = now + outbox->backoff * chance;
}

void outbox_note_answer(struct outbox *outbox)
{
    outbox->backoff = 0;
    outbox->extra_window = MIN(outbox->extra_window + 1, MAX_IN_FLIGHT - 1);
}

void outbox_note_contact(struct outbox *outbox, double now, double chance)
{
    outbox->not_before = MIN(outbox->not_before, now + BACKOFF_AFTER_CONTACT * chance);
}
