/* Requests to run one of the site's programs. */
#include "slurmd/requests/handlers.h"

#include "slurmd/conf/node.h"
#include "slurmd/controller/drain.h"
#include "slurmd/controller/registration.h"
#include "slurmd/requests/stopping.h"
#include "slurmd/scripts/features.h"
#include "slurmd/scripts/programs.h"

#include <string.h>
#include <time.h>

void handle_health_check(struct request *request)
{
    const struct msg_node_health_check *msg = request->body;
    bool has_opinion = request->frame->type == MSG_NODE_HEALTH_CHECK;
    request_reply_rc(request, RC_OK);
    programs_check_health(!has_opinion ? NULL : msg->healthy ? "yes" : "no");
}

static char *reboot_action, *failure;

static void on_reboot_program_done(void)
{
    if (node.conf->stops_after_reboot)
        stopping_begin();
}

static void set_down(void)
{
    drain_set_down(failure);
}

/* The controller waits for a boot, however the change has gone. */
static void on_features_set(const char *wanted, enum feature_change outcome)
{
    if (outcome == FEATURES_NEED_REBOOT) {
        programs_reboot(reboot_action, wanted, on_reboot_program_done);
        return;
    }
    if (outcome == FEATURES_FAILED) {
        free(failure);
        failure = xasprintf("Failed to set node feature(s): '%s'", wanted); /* stock's words */
        registration_follow(set_down);
    }
    node.claimed_boot = time(NULL);
    features_read(registration_send);
}

void handle_reboot(struct request *request)
{
    const struct msg_reboot *msg = request->body;
    bool is_named = msg->action && strcmp(msg->action, REBOOT_PROGRAM_ACTION) != 0;
    free(reboot_action);
    reboot_action = is_named ? xstrdup(msg->action) : NULL;
    request_reply_rc(request, RC_OK);
    if (msg->features && node.conf->feature_count)
        features_set(msg->features, on_features_set);
    else
        programs_reboot(reboot_action, msg->features, on_reboot_program_done);
}

void handle_power_action(struct request *request)
{
    struct err err;
    if (programs_run_power_action(request->body, &err) < 0)
        request_refuse(request, RC_ERROR, "%s", err.text);
    else
        request_reply_rc(request, RC_OK);
}
