#include "common/user.h"

#include "common/alloc.h"

#include <grp.h>
#include <limits.h>

static const size_t MAX_ENTRY_BYTES = 64 * KIB;

int user_look_up(uid_t uid, struct user_entry *user, struct err *err)
{
    struct passwd *found;
    user->strings = xmalloc(MAX_ENTRY_BYTES);
    int error = getpwuid_r(uid, &user->entry, user->strings, MAX_ENTRY_BYTES, &found);
    if (!found && !error)
        return 0;
    user->group_count = NGROUPS_MAX;
    user->groups = xmalloc(NGROUPS_MAX * sizeof(gid_t));
    /* With the user's own group, since a job's is another after newgrp. */
    if (found && getgrouplist(found->pw_name, found->pw_gid, user->groups, &user->group_count) < 0)
        error = E2BIG;
    return error ? err_set(err, error, "look up uid %u and its groups", uid) : 1;
}

void user_clear(struct user_entry *user)
{
    free(user->strings);
    free(user->groups);
}
