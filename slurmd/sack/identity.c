#include "slurmd/sack/identity.h"

#include "common/alloc.h"
#include "common/text.h"
#include "common/user.h"

#include <grp.h>

static const size_t MAX_GROUP_BYTES = 16 * MIB; /* an entry lists all its members */

/* JSON takes only UTF-8, which a full name need not be. */
static json_t *text_of(const char *text)
{
    char safe[KIB];
    return json_string(text) ?: json_string(text_escape(safe, sizeof safe, text));
}

/* A group whose name is unknown, taken or no UTF-8 goes by its number. */
static void add_group(json_t *groups, gid_t gid, char *strings)
{
    AUTO_FREE char *number = xasprintf("%u", gid);
    struct group entry, *found = NULL;
    getgrgid_r(gid, &entry, strings, MAX_GROUP_BYTES, &found);
    if (!found || json_object_get(groups, found->gr_name) ||
        json_object_set_new(groups, found->gr_name, json_integer(gid)) < 0)
        json_object_set_new(groups, number, json_integer(gid));
}

int identity_of(uid_t uid, json_t **identity, struct err *err)
{
    AUTO_USER struct user_entry user = { 0 };
    int found = user_look_up(uid, &user, err);
    if (found <= 0)
        return found;
    json_t *groups = json_object();
    AUTO_FREE char *strings = xmalloc(MAX_GROUP_BYTES);
    for (int i = 0; i < user.group_count; i++)
        add_group(groups, user.groups[i], strings);
    *identity = json_pack("{so so so so so}", "name", text_of(user.entry.pw_name), "gecos",
                          text_of(user.entry.pw_gecos ?: ""), "dir", text_of(user.entry.pw_dir),
                          "shell", text_of(user.entry.pw_shell), "groups", groups);
    return 0;
}
