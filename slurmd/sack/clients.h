/* The sack socket's callers, each known by the kernel's word on its uid and gid. */
#pragma once

#include "proto/auth.h"

struct sack_settings {
    struct auth_options auth;
    bool sends_identities; /* use_client_ids: a token also has the user's name, home and groups */
};

/* Takes over the connection. The settings must stay. */
void clients_admit(int fd, const struct sack_settings *settings);
/* Whether any still waits for its answer. */
bool clients_are_served(void);
