/* From host names to socket addresses, and from addresses to text. */
#pragma once

#include "common/err.h"
#include "common/text.h"
#include "proto/types.h"

/* `address` is NULL on failure. */
typedef void address_found(void *context, const union address *address, const struct err *err);

/* Calls back at once for a number or a name that is cached, and otherwise from the loop. */
void address_look_up(const char *host, uint16_t port, address_found *found, void *context);
/* After a failure to connect: the name may have moved. */
void address_forget(const char *host);
/* For the start, before the loop runs. */
int address_look_up_now(const char *host, uint16_t port, union address *address, struct err *err);

void address_set_port(union address *address, uint16_t port);
socklen_t address_size(const union address *address);
/* Without the port. */
struct phrase address_text(const union address *address);
/* An IPv4 peer of an IPv6 socket, as what it is. */
union address address_unmapped(union address address);
