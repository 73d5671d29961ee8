/*
 * The controller's trackable resources, without which no usage can be sent. They come with the
 * answer to a registration, and are kept in the spool for the results that must go before it.
 */
#pragma once

#include "proto/msg_node.h"

/* Waits for the disk. */
void tres_load(void);
/* Takes over `reply`. */
void tres_learn(struct msg_registration_reply *reply);
/* Empty on a node that has never registered. */
const struct tres_list *tres_known(void);
