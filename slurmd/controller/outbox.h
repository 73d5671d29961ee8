/*
 * Everything that must reach the controller. A letter holds no bytes: each time its turn comes it
 * says what the facts then call for, in one call or several. None is ever given up.
 */
#pragma once

#include "slurmd/controller/controller.h"

#include <ev.h>

struct letter {
    const char *subject; /* for people: "result", "registration" */
    uint32_t job;        /* 0 for none */
    /* Has its turn until outbox_done or outbox_later, or until it is put back unanswered. */
    void (*send)(struct letter *letter);
    /* The node registers only after it, unless it is put off with outbox_later. */
    bool precedes_registration;
    bool is_registration;

    bool posted;
    bool delayed; /* it has waited for a controller, so the world may have changed */
    int64_t posted_us;
    ev_timer pause;
    struct letter *prev, *next;             /* all that are posted */
    struct letter *prev_ready, *next_ready; /* those that wait for a turn */
};

/* Does nothing for a letter that is posted already. `send` is called from the loop. */
void outbox_post(struct letter *letter);
/* After this the letter may be freed or posted again. */
void outbox_done(struct letter *letter);
/* The controller is there, but this letter must wait. */
void outbox_later(struct letter *letter, double seconds);

/* For a controller_answered callback. Returns true, having put the letter back, if none came. */
bool outbox_unless_answered(struct letter *letter, const struct answer *answer);
/* The same, and also if the code is neither RC_OK nor in `fine`, a list that ends with 0. */
bool outbox_unless_fine(struct letter *letter, const struct answer *answer, const int *fine);

/* The controller is back, so a long back-off is cut short. */
void outbox_hurry(void);

size_t outbox_count(void);
/* NULL if the outbox is empty. */
const struct letter *outbox_oldest(void);
