#include "stepd/entry/enter_job.h"

#include "cgroup/cgroup.h"
#include "common/alloc.h"
#include "common/file.h"

#include <grp.h>

struct identity identity_of_step(const struct step_spec *spec)
{
    const struct accepted *step = &spec->accepted.accepted;
    return (struct identity){ step->uid, step->gid, spec->groups.items, spec->groups.count };
}

int borrow_groups(const struct identity *user, struct identity *own, struct err *err)
{
    int count = getgroups(0, NULL);
    gid_t *groups = xcalloc(count + 1, sizeof *groups);
    count = getgroups(count, groups);
    *own = (struct identity){ geteuid(), getegid(), groups, MAX(count, 0) };
    if (user->gid == (gid_t)-1 || setgroups(user->group_count, user->groups) < 0 ||
        setegid(user->gid) < 0)
        return err_set(err, errno, "act as group %u", user->gid);
    return 0;
}

int borrow_uid(const struct identity *user, struct err *err)
{
    return seteuid(user->uid) < 0 ? err_set(err, errno, "act as user %u", user->uid) : 0;
}

void resume_identity(struct identity *own)
{
    if (seteuid(own->uid) < 0 || setegid(own->gid) < 0 ||
        setgroups(own->group_count, own->groups) < 0)
        abort(); /* a plugin has given root up for good */
    free((void *)own->groups);
}

static int become_user(const struct identity *user, struct err *err)
{
    /* The calls would read -1 as "no change", and leave the process root. */
    if (user->uid == (uid_t)-1 || user->gid == (gid_t)-1)
        return err_set(err, EINVAL, "become user -1");
    if (setgroups(user->group_count, user->groups) < 0 ||
        setresgid(user->gid, user->gid, user->gid) < 0 ||
        setresuid(user->uid, user->uid, user->uid) < 0)
        return err_set(err, errno, "become user %u, group %u", user->uid, user->gid);
    return 0;
}

int enter_job(struct job_entry *entry, struct err *err)
{
    /* The cgroup is first, so that all that follows is counted and can be killed. */
    if (entry->step && cgroup_finish_join(*entry->step, entry->task, err) < 0) {
        entry->failed_stage = "cgroup";
        return -1;
    }
    if (entry->while_root)
        entry->while_root(entry);
    if (entry->user && become_user(entry->user, err) < 0) {
        entry->failed_stage = "user";
        return -1;
    }
    return 0;
}

int drop_oom_protection(struct err *err)
{
    /* EACCES: this host forbids changing the score, so the daemon had no protection either. */
    if (file_write(AT_FDCWD, "/proc/self/oom_score_adj", "0", err) < 0 && err->code != EACCES)
        return -1;
    return 0;
}
