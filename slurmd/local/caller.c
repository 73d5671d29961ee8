#include "slurmd/local/caller.h"

#include "common/alloc.h"
#include "common/env.h"

#include <grp.h>
#include <pwd.h>

static void take_account(struct step_spec *spec, const struct passwd *account)
{
    gid_t gid = spec->accepted.accepted.gid;
    int count = 1;
    do
        spec->groups.items = xreallocarray(spec->groups.items, count, sizeof(gid_t));
    while (getgrouplist(account->pw_name, gid, spec->groups.items, &count) < 0);
    spec->groups.count = count;
    env_set(&spec->env, "USER", "%s", account->pw_name);
    env_set(&spec->env, "LOGNAME", "%s", account->pw_name);
    env_set(&spec->env, "HOME", "%s", account->pw_dir);
}

static int take_sudo_user(struct step_spec *spec, struct err *err)
{
    uint64_t uid, gid;
    if (!text_to_number(getenv("SUDO_UID") ?: "", UINT32_MAX - 1, &uid))
        return err_set(err, 0, "SUDO_UID is not a user's number");
    const struct passwd *account = getpwuid(uid);
    const char *group = getenv("SUDO_GID");
    if (!group && account)
        gid = account->pw_gid;
    else if (!text_to_number(group ?: "", UINT32_MAX - 1, &gid))
        return err_set(err, 0, "SUDO_GID is not a group's number");
    spec->accepted.accepted.uid = uid;
    spec->accepted.accepted.gid = gid;
    if (account)
        take_account(spec, account);
    return 0;
}

int caller_describe(struct step_spec *spec, struct err *err)
{
    for (char **entry = environ; *entry; entry++)
        strv_add(&spec->env, *entry);
    if (geteuid() == 0 && getenv("SUDO_UID"))
        return take_sudo_user(spec, err);
    spec->accepted.accepted.uid = geteuid();
    spec->accepted.accepted.gid = getegid();
    int count = MAX(getgroups(0, NULL), 0);
    spec->groups.items = xcalloc(count + 1, sizeof(gid_t));
    spec->groups.count = MAX(getgroups(count, spec->groups.items), 0);
    return 0;
}

int caller_become(const struct step_spec *spec, struct err *err)
{
    const struct accepted *who = &spec->accepted.accepted;
    if (who->uid == geteuid())
        return 0;
    if (setgroups(spec->groups.count, spec->groups.items) < 0 || setegid(who->gid) < 0 ||
        seteuid(who->uid) < 0)
        return err_set(err, errno, "become user %u", who->uid);
    return 0;
}

void caller_leave(void)
{
    if (seteuid(getuid()) < 0 || setegid(getgid()) < 0)
        abort();
}
