/* How a hook becomes the user whom it works for. */
#include "common/alloc.h"
#include "common/file.h"
#include "common/text.h"
#include "stepd/hooks/hook.h"

#include <grp.h>
#include <string.h>
#include <sys/prctl.h>

/* All ones is no id: the calls would read it as "no change", and leave the hook root. */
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
    while (valid && rest && *rest)
        valid = next_id(&rest, ",", &groups[count++]);
    if (!valid)
        return err_set(err, EINVAL, "become user '%.40s'", identity);

    /* Where the host forbids lowering the score, drover had no protection to give up. */
    if (file_write(AT_FDCWD, "/proc/self/oom_score_adj", "0", err) < 0 && err->code != EACCES)
        return -1;
    if (setgroups(count, groups) < 0 || setresgid(gid, gid, gid) < 0 ||
        setresuid(uid, uid, uid) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0)
        return err_set(err, errno, "become user %u, group %u", uid, gid);
    return 0;
}
