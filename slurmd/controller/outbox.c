#include "slurmd/controller/outbox.h"

#include "common/log.h"
#include "common/loop.h"

#include <utlist.h>

/* Few at a time, and one after a failure: thousands of nodes may be waiting for one controller. */
enum {
    MAX_IN_FLIGHT = 4
};
static const double FIRST_BACKOFF = 0.2, LONGEST_BACKOFF = 10, HURRIED_BACKOFF = 1;
static const double PAUSE_AFTER_REFUSAL = 30;

static struct letter *posted, *ready;
static size_t posted_count, preceding_count, in_flight, window = 1;
static double backoff;

static bool may_go(const struct letter *letter)
{
    return !letter->is_registration || !preceding_count;
}

static void on_turn(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    while (in_flight < window && !ev_is_active(timer)) {
        struct letter *letter = ready;
        while (letter && !may_go(letter))
            letter = letter->next_ready;
        if (!letter)
            return;
        DL_DELETE2(ready, letter, prev_ready, next_ready);
        in_flight++;
        letter->send(letter);
    }
}

static ev_timer turn = { .cb = on_turn }; /* active only during a back-off */

static void give_turns(void)
{
    if (!ev_is_active(&turn))
        ev_feed_event(main_loop(), &turn, EV_TIMER);
}

static void make_ready(struct letter *letter)
{
    letter->delayed |= backoff > 0;
    DL_APPEND2(ready, letter, prev_ready, next_ready);
    give_turns();
}

static void on_pause_over(UNUSED struct ev_loop *loop, ev_timer *pause, UNUSED int events)
{
    make_ready(CONTAINER_OF(pause, struct letter, pause));
}

void outbox_post(struct letter *letter)
{
    if (letter->posted)
        return;
    letter->posted = true;
    letter->posted_us = wall_clock_us();
    ev_init(&letter->pause, on_pause_over);
    DL_APPEND(posted, letter);
    posted_count++;
    preceding_count += letter->precedes_registration;
    make_ready(letter);
}

static void end_turn(struct letter *letter)
{
    preceding_count -= letter->precedes_registration;
    letter->precedes_registration = false;
    in_flight--;
    give_turns();
}

void outbox_done(struct letter *letter)
{
    DL_DELETE(posted, letter);
    posted_count--;
    letter->posted = letter->delayed = false;
    end_turn(letter);
}

void outbox_later(struct letter *letter, double seconds)
{
    letter->delayed = true;
    timer_set(&letter->pause, seconds);
    end_turn(letter);
}

/* No controller answered: the whole outbox backs off. */
static void back_off(struct letter *letter)
{
    in_flight--;
    window = 1;
    if (!ev_is_active(&turn)) {
        backoff = MIN(MAX(2 * backoff, FIRST_BACKOFF), LONGEST_BACKOFF);
        timer_set(&turn, jittered(backoff));
    }
    make_ready(letter);
    for (struct letter *waiting = ready; waiting; waiting = waiting->next_ready)
        waiting->delayed = true;
}

bool outbox_unless_answered(struct letter *letter, const struct answer *answer)
{
    if (!answer) {
        back_off(letter);
        return true;
    }
    backoff = 0;
    window = MIN(window + 1, MAX_IN_FLIGHT);
    return false;
}

bool outbox_unless_fine(struct letter *letter, const struct answer *answer, const int *fine)
{
    if (outbox_unless_answered(letter, answer))
        return true;
    while (fine && *fine && *fine != answer->rc)
        fine++;
    if (answer->rc == RC_OK || (fine && *fine))
        return false;
    log_error("the controller refuses the %s of job %u; it is kept and tried again: %s",
              letter->subject, letter->job, rc_text(answer->rc));
    outbox_later(letter, jittered(MIN(PAUSE_AFTER_REFUSAL,
                                      1 + (double)(wall_clock_us() - letter->posted_us) / 1e6)));
    return true;
}

void outbox_hurry(void)
{
    if (ev_is_active(&turn) && ev_timer_remaining(main_loop(), &turn) > HURRIED_BACKOFF)
        timer_set(&turn, jittered(HURRIED_BACKOFF));
}

size_t outbox_count(void)
{
    return posted_count;
}

const struct letter *outbox_oldest(void)
{
    return posted;
}
