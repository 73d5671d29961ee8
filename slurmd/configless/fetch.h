/* Asks the controllers for the files, before there is a configuration or a loop. It blocks. */
#pragma once

#include "common/strv.h"
#include "proto/auth.h"
#include "proto/msg.h"

/* All zeroes is the empty list. */
struct conf_servers {
    struct strv hosts, ports;
    struct auth_options auth;
};

/* Reads "host[:port],...", with an IPv6 address in brackets. */
int conf_servers_parse(struct conf_servers *servers, const char *text, struct err *err);
void conf_servers_clear(struct conf_servers *servers);
#define AUTO_SERVERS __attribute__((cleanup(conf_servers_clear)))

enum fetch_outcome {
    FETCH_DONE,
    FETCH_UNANSWERED, /* worth trying again */
    FETCH_REFUSED,
};

/* Tries each server once. `*files` is set for FETCH_DONE, to be freed with arena_free. */
enum fetch_outcome fetch_files(const struct conf_servers *servers, struct msg_config_files **files,
                               struct err *err);
