#include "proto/peers.h"

#include "common/text.h"
#include "proto/arena.h"
#include "proto/hostlist.h"
#include "proto/token.h"
#include "proto/wire.h"

#include <arpa/inet.h>
#include <string.h>

void peers_add(struct strv *peers, const char *name, const char *address, uint16_t port)
{
    strv_take(peers, xasprintf("%s=%s %u", name, address, port));
}

static int compare_entries(const void *one, const void *other)
{
    return strcmp(*(char *const *)one, *(char *const *)other);
}

void peers_sort(struct strv *peers)
{
    if (peers->count)
        qsort(peers->items, peers->count, sizeof(char *), compare_entries);
}

int peers_add_all(struct strv *peers, const char *nodes, const struct addresses *addresses,
                  struct err *err)
{
    AUTO_STRV struct strv names = { 0 };
    if (addresses->count && hostlist_expand(nodes, &names, err) < 0)
        return -1;
    for (size_t i = 0; i < MIN(names.count, addresses->count); i++) {
        const union address *address = &addresses->items[i];
        bool is_ipv6 = address->any.sa_family == AF_INET6;
        const void *number = is_ipv6 ? (const void *)&address->v6.sin6_addr : &address->v4.sin_addr;
        char text[INET6_ADDRSTRLEN];
        if (inet_ntop(address->any.sa_family, number, text, sizeof text))
            peers_add(peers, names.items[i], text,
                      ntohs(is_ipv6 ? address->v6.sin6_port : address->v4.sin_port));
    }
    peers_sort(peers);
    return 0;
}

struct signed_list {
    struct addresses addresses;
    const char *nodes;
};

#define OWNER struct signed_list
static const struct field list_fields[] = {
    { ARRAY(addresses) },
    { SKIP(u32, "count") },
    { FIELD(nodes) },
    { END_OF_TABLE },
};
#undef OWNER

int peers_of_payload(struct strv *peers, struct bytes payload, struct err *err)
{
    AUTO_ARENA struct signed_list *list = arena_new(sizeof *list);
    struct wire wire = { DIALECT_NEWEST, .left = payload, .arena = list, .err = err };
    if (wire_walk_fields(&wire, list_fields, list) < 0)
        return -1;
    return peers_add_all(peers, list->nodes, &list->addresses, err);
}

/* Not the older claim "net", which merges nodes that share an address. */
int peers_of_token(struct strv *peers, const char *token, struct err *err)
{
    json_auto_t *claims = token_peek(token, SIZE_MAX, err);
    if (!claims)
        return -1;
    json_t *list = json_object_get(json_object_get(claims, "netcred"), "addrs");
    if (!json_is_array(list))
        return err_set(err, 0, "the token has no netcred");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *name, *address;
        int port;
        if (json_unpack(json_array_get(list, i), "{ss ss si}", "name", &name, "ip", &address,
                        "port", &port) < 0)
            return err_set(err, 0, "address %zu of the token is incomplete", i + 1);
        peers_add(peers, name, address, port);
    }
    peers_sort(peers);
    return 0;
}

static int compare_with_entry(const void *start, const void *entry)
{
    return strncmp(start, *(char *const *)entry, strlen(start));
}

bool peers_find(const struct strv *peers, const char *name, struct peer_address *found)
{
    AUTO_FREE char *start = xasprintf("%s=", name);
    char **place = peers && peers->count ? bsearch(start, peers->items, peers->count,
                                                   sizeof(char *), compare_with_entry)
                                         : NULL;
    const char *entry = place ? *place + strlen(start) : NULL;
    const char *space = entry ? strrchr(entry, ' ') : NULL;
    uint64_t port;
    if (!space || !text_to_number(space + 1, UINT16_MAX, &port))
        return false;
    snprintf(found->host, sizeof found->host, "%.*s", (int)(space - entry), entry);
    found->port = port;
    return true;
}
