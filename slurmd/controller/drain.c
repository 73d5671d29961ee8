#include "slurmd/controller/drain.h"

#include "common/loop.h"
#include "slurmd/conf/node.h"
#include "slurmd/controller/controller.h"

#include <string.h>

static const double PAUSE_AFTER_REFUSAL = 30, REVIEW_INTERVAL = 10;
/* Stock's words, which sites' scripts look for. */
static const char STUCK_REASON[] = "Kill task failed";

static void take_turn(struct outbox_message *turn);

/* One message for all, so that no two updates cross. */
static struct outbox_message message = { "drain request", .send = take_turn };
static char *unsent_reason;
static uint32_t unsent_state;
static bool is_stuck, must_review;
static unsigned wishes, wishes_at_turn;

static void wish(void)
{
    wishes++;
    driver_enqueue(&driver, &message);
}

static void on_pause_over(UNUSED int events, UNUSED void *context)
{
    driver_enqueue(&driver, &message);
}

static void end_turn(void)
{
    if (wishes == wishes_at_turn && unsent_reason)
        free(TAKE(unsent_reason));
    else if (wishes == wishes_at_turn)
        must_review = false;
    if (unsent_reason || must_review)
        driver_enqueue(&driver, &message);
}

static void on_updated(UNUSED void *context, struct answer *answer)
{
    if (!driver_end_attempt(&driver, &message, outcome_of(answer)))
        return;
    if (answer->rc == RC_OK) {
        end_turn();
        return;
    }
    log_error("the controller refuses the drain request; it is kept and tried again: %s",
              rc_text(answer->rc));
    ev_once(main_loop(), -1, 0, jittered(PAUSE_AFTER_REFUSAL), on_pause_over, NULL);
}

static void update(uint32_t state, const char *reason)
{
    struct msg_update_node msg = MSG_UPDATE_NODE_UNSET;
    msg.nodes = node.name;
    msg.state = state;
    msg.reason = reason;
    controller_call(&(struct controller_question){ MSG_UPDATE_NODE, &msg, on_updated });
}

static void on_review_due(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
    must_review = true;
    wish();
}

static bool is_out_of_service(const struct msg_node_info_reply *info)
{
    return info && (info->state & (SLURM_NODE_DRAIN | SLURM_NODE_FAIL) ||
                    (info->state & SLURM_NODE_BASE) == SLURM_NODE_DOWN);
}

/* The controller keeps the reason when it drains the node for one of these. */
static bool is_only_our_drain(const struct msg_node_info_reply *info)
{
    uint32_t others = SLURM_NODE_FAIL | SLURM_NODE_REJECTED | SLURM_NODE_POWER_DOWN |
                      SLURM_NODE_POWER_DOWN_SOON | SLURM_NODE_REBOOT_REQUESTED |
                      SLURM_NODE_REBOOT_ISSUED;
    return info && info->state & SLURM_NODE_DRAIN && !(info->state & others) && info->reason &&
           strcmp(info->reason, STUCK_REASON) == 0;
}

/*
 * Another's reason is left in place, or the lifting would take that drain for drover's own. That
 * one may end first, so the node looks again.
 */
static void on_node_read(UNUSED void *context, struct answer *answer)
{
    static ev_timer review = { .cb = on_review_due };
    const struct msg_node_info_reply *info =
        answer && answer->type == MSG_NODE_INFO_REPLY ? answer->body : NULL;
    ev_timer_stop(main_loop(), &review);
    if (is_stuck && is_out_of_service(info) && !is_only_our_drain(info))
        timer_set(&review, REVIEW_INTERVAL);
    if (answer && is_stuck && !is_out_of_service(info)) {
        update(SLURM_NODE_DRAIN, STUCK_REASON);
    } else if (!is_stuck && !unsent_reason && is_only_our_drain(info)) {
        log_info("lifting the drain: no process that outlasted SIGKILL is left");
        update(SLURM_NODE_UNDRAIN, NULL);
    } else if (driver_end_attempt(&driver, &message, outcome_of(answer))) {
        end_turn();
    }
}

static void take_turn(UNUSED struct outbox_message *turn)
{
    wishes_at_turn = wishes;
    if (unsent_reason)
        update(unsent_state, unsent_reason);
    else
        controller_call(&(struct controller_question){
            MSG_NODE_INFO, &(struct msg_node_info){ node.name }, on_node_read });
}

static void wish_for(uint32_t state, const char *reason)
{
    free(unsent_reason);
    unsent_reason = xstrdup(reason);
    unsent_state = state;
    wish();
}

void drain_node(const char *reason)
{
    log_error("draining the node: %s", reason);
    wish_for(SLURM_NODE_DRAIN, reason);
}

void drain_set_down(const char *reason)
{
    log_error("setting the node down: %s", reason);
    wish_for(SLURM_NODE_DOWN, reason);
}

void drain_node_for(const struct err *fault)
{
    AUTO_FREE char *reason = xasprintf("drover: %s", fault->text);
    drain_node(reason);
}

void drain_while_stuck(bool has_stuck_process)
{
    if (has_stuck_process)
        log_error("draining the node: %s", STUCK_REASON);
    is_stuck = has_stuck_process;
    must_review = true;
    wish();
}
