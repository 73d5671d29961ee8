#include "proto/cred_token.h"

#include "proto/arena.h"
#include "proto/token.h"

#include <string.h>

static const size_t MAX_VALUES = 16384; /* nearly all are groups */

/* Fields begin with a step's id, whose second word is never these letters after so small a first.
 */
bool cred_token_follows(const struct wire *wire)
{
    struct wire ahead = *wire;
    struct bytes text = { 0 };
    return wire->dialect >= V23_11 && wire_walk(&ahead, &wire_bytes, &text) == 0 &&
           token_begins(text.data, text.size);
}

static void *keep(struct wire *wire, const void *bytes, size_t size)
{
    return memcpy(arena_alloc(wire->arena, size + 1, 1), bytes, size);
}

static char *keep_text(struct wire *wire, const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text ? keep(wire, text, strlen(text)) : NULL;
}

static json_t *read_token(struct wire *wire, struct signature *signature)
{
    const char *token;
    if (wire_walk(wire, &wire_string, &token) < 0)
        return NULL;
    struct bytes bytes = { (const uint8_t *)token, strlen(token) + 1 };
    *signature = (struct signature){ bytes, bytes, .is_token = true };
    return token_peek(token, MAX_VALUES, wire->err);
}

/* The members that both kinds of credential have. */
struct holder {
    uint32_t *uid, *gid;
    int64_t *created;
    const char **name, **gecos, **home, **shell;
    struct u32s *gids;
    struct strings *group_names;
};

#define HOLDER_OF(cred)                                                                            \
    ((struct holder){ &(cred)->uid, &(cred)->gid, &(cred)->created, &(cred)->user_name,            \
                      &(cred)->gecos, &(cred)->home, &(cred)->shell, &(cred)->gids,                \
                      &(cred)->group_names })

/* A map from names to numbers, or a list of numbers. */
static int read_groups(struct wire *wire, json_t *identity, struct holder holder)
{
    json_t *named = json_object_get(identity, "groups"), *list = json_object_get(identity, "gids");
    size_t count = named ? json_object_size(named) : json_array_size(list);
    *holder.gids = (struct u32s){ count, arena_alloc(wire->arena, count + 1, sizeof(uint32_t)) };
    *holder.group_names =
        (struct strings){ named ? count : 0, arena_alloc(wire->arena, count + 1, sizeof(char *)) };
    void *place = json_object_iter(named);
    for (size_t i = 0; i < count; i++, place = json_object_iter_next(named, place)) {
        if (!token_number(named ? json_object_iter_value(place) : json_array_get(list, i),
                          &holder.gids->items[i]))
            return err_set(wire->err, 0, "a group in the token has no number");
        const char *name = json_object_iter_key(place);
        holder.group_names->items[i] = name ? keep(wire, name, strlen(name)) : NULL;
    }
    return 0;
}

/* A token without an identity leaves the name and the groups to be looked up. */
static int read_holder(struct wire *wire, const json_t *claims, struct holder holder)
{
    uint32_t created;
    if (!token_number(json_object_get(claims, "uid"), holder.uid) ||
        !token_number(json_object_get(claims, "gid"), holder.gid) ||
        !token_number(json_object_get(claims, "iat"), &created))
        return err_set(wire->err, 0, "the token lacks its user or its time");
    json_t *identity = json_object_get(claims, "id");
    *holder.created = created;
    *holder.name = keep_text(wire, identity, "name");
    *holder.gecos = keep_text(wire, identity, "gecos");
    *holder.home = keep_text(wire, identity, "dir");
    *holder.shell = keep_text(wire, identity, "shell");
    return read_groups(wire, identity, holder);
}

int cred_token_read_job(struct wire *wire, const struct field *fields, struct job_cred *cred)
{
    json_auto_t *claims = read_token(wire, &cred->signature);
    AUTO_BUF struct buf payload = { 0 };
    if (!claims || token_payload(claims, &payload, wire->err) < 0)
        return -1;
    struct wire inner = *wire;
    inner.left = (struct bytes){ keep(wire, payload.data, payload.size), payload.size };
    if (wire_walk_fields(&inner, fields, cred) < 0)
        return -1;
    if (inner.left.size) /* the sign of another dialect's layout */
        return err_set(wire->err, 0, "%zu bytes follow the token's credential", inner.left.size);
    return read_holder(wire, claims, HOLDER_OF(cred));
}

int cred_token_read_bcast(struct wire *wire, struct bcast_cred *cred)
{
    json_auto_t *claims = read_token(wire, &cred->signature);
    if (!claims)
        return -1;
    const json_t *about = json_object_get(claims, "sbcast");
    if (!token_number(json_object_get(about, "job_id"), &cred->job) ||
        !token_number(json_object_get(about, "het_job_id"), &cred->het_job) ||
        !token_number(json_object_get(about, "step_id"), &cred->step))
        return err_set(wire->err, 0, "the token names no job to broadcast to");
    cred->nodes = keep_text(wire, about, "nodes");
    cred->expires = INT64_MAX; /* it does not say when the job ends */
    return read_holder(wire, claims, HOLDER_OF(cred));
}
