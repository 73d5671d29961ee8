/*
 * Who may call the controller next. A message holds no bytes: at each attempt it says what the
 * facts then call for. None is ever given up.
 */
#pragma once

#include "common/base.h"

enum message_state {
    MESSAGE_IDLE,
    MESSAGE_PAUSED, /* it is owed, but waits for something other than its turn */
    MESSAGE_QUEUED,
    MESSAGE_SENDING,
};

struct outbox_message {
    const char *subject; /* for people: "result", "registration" */
    uint32_t job;        /* 0 for none */
    void (*send)(struct outbox_message *message);
    bool is_registration;

    enum message_state state;
    bool precedes_registration;
    bool can_wait; /* it only makes sure of something, so the others go first */
    double pending_since;
    struct outbox_message *prev, *next, *prev_queued, *next_queued;
};

struct outbox {
    struct outbox_message *pending;
    struct outbox_message *queued[2]; /* by can_wait */
    size_t pending_count, preceding_count, in_flight;
    size_t extra_window; /* how many may be in flight beside the first */
    double backoff, not_before;
};

void outbox_move(struct outbox *outbox, struct outbox_message *message, enum message_state state,
                 double now);
void outbox_set_precedence(struct outbox *outbox, struct outbox_message *message, bool precedes);
void outbox_set_can_wait(struct outbox *outbox, struct outbox_message *message, bool can_wait);
bool outbox_has_queued(const struct outbox *outbox);
/* The next whose turn it is, now MESSAGE_SENDING; or NULL. */
struct outbox_message *outbox_take(struct outbox *outbox, double now);

/* `chance` is from 0.5 to 1, so that many nodes drift apart. */
void outbox_note_failure(struct outbox *outbox, double now, double chance);
void outbox_note_answer(struct outbox *outbox);
/* The controller is back, so a long back-off is cut short. */
void outbox_note_contact(struct outbox *outbox, double now, double chance);
