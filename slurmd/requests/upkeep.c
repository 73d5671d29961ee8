/* Requests about the node itself. */
#include "slurmd/requests/handlers.h"

#include "common/loop.h"
#include "slurmd/controller/registration.h"
#include "slurmd/jobs/settling.h"
#include "slurmd/node.h"

void handle_ping(struct request *request)
{
    struct msg_ping_reply reply = { .node = node.name };
    node_load_and_memory(&reply.load_hundredths, &reply.free_memory_mib);
    request_reply(request, MSG_PING_REPLY, &reply);
}

void handle_registration_request(struct request *request)
{
    handle_ping(request);
    settling_check_all();
    registration_send();
}

void handle_reconfigure(struct request *request)
{
    request_reply_rc(request, RC_OK);
    node_reload();
}

static void leave(UNUSED void *context, UNUSED bool in_time)
{
    ev_break(main_loop(), EVBREAK_ALL);
}

/* Only once the nodes below this one have been told. */
void handle_shutdown(struct request *request)
{
    request->replied = leave;
    request_reply_rc(request, RC_OK);
}
