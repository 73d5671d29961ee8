/* The MUNGE credentials that this node has seen, for where it shares its munged with others. */
#pragma once

#include "proto/auth.h"

/* Also remembers the credential, until it expires. */
bool replays_seen_before(const struct auth_sender *sender);
