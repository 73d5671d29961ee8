/* The signature covers the credential's bytes, so its decoded form may be filled in. */
#include "slurmd/requests/users.h"

#include "common/user.h"
#include "slurmd/conf/node.h"

#include <string.h>

/* Where a credential has its user. */
struct user {
    uid_t uid;
    const char **name;
    struct u32s *groups;
};

#define USER_OF(type, body)                                                                        \
    ((struct user){ ((type *)(body))->cred.uid, &((type *)(body))->cred.user_name,                 \
                    &((type *)(body))->cred.gids })

struct lookup {
    struct work_item item;
    struct request *request;
    void (*handle)(struct request *request);
    struct user user;
    struct user_entry found;
    int status;
    struct err err;
};

static struct user user_of(const struct request *request)
{
    switch (request->frame->type) {
    case MSG_BATCH_LAUNCH:
        return USER_OF(struct msg_batch_launch, request->body);
    case MSG_PROLOG_LAUNCH:
        return USER_OF(struct msg_prolog_launch, request->body);
    case MSG_TASK_LAUNCH:
        return USER_OF(struct msg_task_launch, request->body);
    case MSG_FILE_BCAST:
        return USER_OF(struct msg_file_bcast, request->body);
    default:
        return (struct user){ 0 };
    }
}

static void look_up(struct work_item *item)
{
    struct lookup *lookup = CONTAINER_OF(item, struct lookup, item);
    lookup->status = user_look_up(lookup->user.uid, &lookup->found, &lookup->err);
}

static void *keep(struct request *request, const void *bytes, size_t size)
{
    return memcpy(arena_alloc(request->body, size, 1), bytes, size);
}

static void on_looked_up(struct work_item *item)
{
    AUTO_FREE struct lookup *lookup = CONTAINER_OF(item, struct lookup, item);
    AUTO_USER struct user_entry found = lookup->found;
    struct request *request = lookup->request;
    if (lookup->status == 0)
        err_fill(&lookup->err, 0, "this node has no user with uid %u", lookup->user.uid);
    if (lookup->status <= 0) {
        request_refuse(request, RC_UID_NOT_FOUND, "%s", lookup->err.text);
        return;
    }
    uint32_t count = found.group_count;
    *lookup->user.name = keep(request, found.entry.pw_name, strlen(found.entry.pw_name) + 1);
    *lookup->user.groups =
        (struct u32s){ count, keep(request, found.groups, count * sizeof(gid_t)) };
    lookup->handle(request);
}

void users_look_up(struct request *request, void (*handle)(struct request *request))
{
    struct user user = user_of(request);
    /* Another user's credential is the handler's to refuse. */
    bool may_lack_groups = node.conf->look_up_users || node.conf->cred_type == AUTH_TYPE_SLURM;
    if (!may_lack_groups || !user.groups || user.groups->count ||
        !may_know_of(request->uid, user.uid)) {
        handle(request);
        return;
    }
    struct lookup *lookup = NEW(struct lookup);
    *lookup = (struct lookup){ .request = request, handle, user };
    worker_run(WORKER_NAMES, &lookup->item, look_up, on_looked_up);
}
