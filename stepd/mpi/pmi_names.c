/* MPI's name service. srun keeps the names, and each request is passed on to it. */
#include "stepd/mpi/pmi.h"

/* srun's reply follows its length. */
static struct reading open_reply(struct bytes reply)
{
    struct reading in = { reply };
    get_u32(&in);
    return in;
}

static void reply_with_code(struct pmi_task *task, const char *verb, struct bytes reply)
{
    struct reading in = open_reply(reply);
    bool failed = get_u32(&in) != 0 || in.broken;
    if (task->version == 2)
        pmi_reply(task, "cmd=name-%s-response;rc=%d;", verb, failed);
    else
        pmi_reply(task, "cmd=%s_result info=%s rc=%d", verb, failed ? "fail" : "ok", failed);
}

static void on_published(void *task, struct bytes reply, UNUSED int error)
{
    reply_with_code(task, "publish", reply);
}

static void on_unpublished(void *task, struct bytes reply, UNUSED int error)
{
    reply_with_code(task, "unpublish", reply);
}

static void on_looked_up(void *context, struct bytes reply, UNUSED int error)
{
    struct pmi_task *task = context;
    struct reading in = open_reply(reply);
    const char *port = get_string(&in);
    if (task->version == 2 && port)
        pmi_reply(task, "cmd=name-lookup-response;rc=0;found=TRUE;value=%s;", port);
    else if (task->version == 2)
        pmi_reply(task, "cmd=name-lookup-response;rc=1;found=FALSE;");
    else if (port)
        pmi_reply(task, "cmd=lookup_result info=ok rc=0 port=%s", port);
    else
        pmi_reply(task, "cmd=lookup_result info=fail rc=1");
}

static void ask_srun(struct pmi_task *task, const struct pmi_request *request,
                     enum tree_command command, exchange_done *done)
{
    AUTO_BUF struct buf message = { 0 };
    put_u16(&message, command);
    put_string(&message, pmi_field(request, task->version == 2 ? "name" : "service"));
    if (command == TREE_PUBLISH)
        put_string(&message, pmi_field(request, "port"));
    pmi_call_srun(&message, done, task);
}

void pmi_publish(struct pmi_task *task, const struct pmi_request *request)
{
    ask_srun(task, request, TREE_PUBLISH, on_published);
}

void pmi_unpublish(struct pmi_task *task, const struct pmi_request *request)
{
    ask_srun(task, request, TREE_UNPUBLISH, on_unpublished);
}

void pmi_look_up(struct pmi_task *task, const struct pmi_request *request)
{
    ask_srun(task, request, TREE_LOOK_UP, on_looked_up);
}
