/* How a hook becomes the user whom it works for. */
#include "common/alloc.h"
#include "common/text.h"
#include "stepd/entry/enter_job.h"
#include "stepd/hooks/hook.h"
#include "stepd/shared/namespace.h"

#include <string.h>
#include <sys/prctl.h>

/* UINT32_MAX is (uid_t)-1, which is no id. */
static bool next_id(char **rest, const char *separator, uint32_t *id)
{
    uint64_t number;
    if (!*rest || !text_to_number(strsep(rest, separator), UINT32_MAX - 1, &number))
        return false;
    *id = number;
    return true;
}

int hook_become_user(const char *identity, struct err *err)
{
    AUTO_FREE char *copy = xstrdup(identity);
    AUTO_FREE gid_t *groups = xcalloc(strlen(identity) + 1, sizeof *groups);
    char *rest = copy;
    uint32_t uid, gid;
    size_t count = 0;
    bool valid = next_id(&rest, ":", &uid) && next_id(&rest, ":", &gid) && rest;
    char *list = strsep(&rest, ":");
    while (valid && list && *list)
        valid = next_id(&list, ",", &groups[count++]);
    if (!valid)
        return err_set(err, EINVAL, "become user '%.40s'", identity);

    struct identity user = { .uid = uid, .gid = gid, .groups = groups, .group_count = count };
    AUTO_NAMESPACE struct job_namespace namespace = NO_NAMESPACE;
    if (drop_oom_protection(err) < 0 || namespace_open(&namespace, rest, err) < 0 ||
        namespace_enter_mounts(&namespace, err) < 0 ||
        enter_job(&(struct job_entry){ .user = &user }, err) < 0)
        return -1;
    return prctl(PR_SET_DUMPABLE, 0) < 0 ? err_set(err, errno, "forbid tracing") : 0;
}
