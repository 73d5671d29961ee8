/* What each AuthType does. Private to proto/. */
#pragma once

#include "proto/auth.h"

struct auth_ops {
    const char *name;
    /* Returns a credential that holds `payload`, or NULL. */
    char *(*seal)(const struct auth_options *options, struct bytes payload, uid_t reader,
                  struct err *err);
    /* The caller clears the payload. */
    enum auth_status (*open)(const struct auth_options *options, const char *credential,
                             enum auth_purpose purpose, struct auth_sender *sender,
                             struct buf *payload, struct err *err);
};

extern const struct auth_ops auth_munge, auth_slurm;
