/* Requests to run one of the site's programs. */
#include "slurmd/requests/handlers.h"

#include "slurmd/scripts/programs.h"

void handle_health_check(struct request *request)
{
    const struct msg_node_health_check *msg = request->body;
    bool has_opinion = request->frame->type == MSG_NODE_HEALTH_CHECK;
    request_reply_rc(request, RC_OK);
    programs_check_health(!has_opinion ? NULL : msg->healthy ? "yes" : "no");
}

void handle_reboot(struct request *request)
{
    request_reply_rc(request, RC_OK);
    programs_reboot(((const struct msg_reboot *)request->body)->features);
}
