/* A user and that user's groups, from the name service, which may hang. */
#pragma once

#include "common/err.h"

#include <pwd.h>

struct user_entry {
    struct passwd entry;
    gid_t *groups;
    int group_count;
    char *strings;
};

/* Returns 1, 0 if there is no such user, or -1. `user` must be all zeroes. */
int user_look_up(uid_t uid, struct user_entry *user, struct err *err);
void user_clear(struct user_entry *user);

#define AUTO_USER __attribute__((cleanup(user_clear)))
