/* The header and authentication section that surround a body, in every dialect. */
#include "proto/frame.h"

#include "proto/tables.h"
#include "proto/token.h"

#include <inttypes.h>
#include <string.h>

#define PLUGIN_MUNGE 101
#define PLUGIN_SLURM 103

/* A reply's body has no length of its own. */
static int walk_reply(struct wire *wire, void *value)
{
#define OWNER struct node_reply
    static const struct field fields[] = {
        { FIELD(error) },
        { FIELD(type) },
        { FIELD(node) },
        { END_OF_TABLE },
    };
#undef OWNER
    struct node_reply *reply = value;
    if (wire_walk_fields(wire, fields, reply) < 0)
        return -1;
    if (!wire->out) {
        struct wire ahead = *wire;
        if (msg_skip_reply(&ahead, reply->type) < 0)
            return -1;
        reply->body.size = wire->left.size - ahead.left.size;
    }
    return wire_raw(wire, &reply->body);
}

/* The plugin's number, and then the credential, which shows by itself whose it is. */
static int walk_credential(struct wire *wire, void *value)
{
    const char *const *text = value;
    bool is_token = wire->out && *text && token_begins(*text, strlen(*text));
    uint32_t plugin = is_token ? PLUGIN_SLURM : PLUGIN_MUNGE;
    if (wire_walk(wire, &wire_u32, &plugin) < 0)
        return -1;
    if (plugin != PLUGIN_MUNGE && plugin != PLUGIN_SLURM)
        return err_set(wire->err, EPROTONOSUPPORT, "AuthType %u", plugin);
    if (wire_walk(wire, &wire_string, value) < 0)
        return -1;
    if (*text && token_begins(*text, strlen(*text)) != (plugin == PLUGIN_SLURM))
        return err_set(wire->err, 0, "it is not of AuthType %u", plugin);
    return 0;
}

static const struct wire_type wire_reply = { sizeof(struct node_reply), .width = 10,
                                             .walk = walk_reply };
static const struct wire_type wire_credential = { sizeof(char *), .walk = walk_credential };

static bool forwards(const void *frame)
{
    return ((const struct frame *)frame)->forward.count > 0;
}

static bool forwards_addresses(const void *frame)
{
    return forwards(frame) && ((const struct frame *)frame)->flags & FRAME_HAS_ADDRESSES;
}

static bool has_credential(const void *frame)
{
    return !(((const struct frame *)frame)->flags & FRAME_NO_CREDENTIAL);
}

#define OWNER struct frame
static const struct field frame_fields[] = {
    { FIELD(flags) },
    { SKIP(u16, "message index"), .until = V21_08 },
    { FIELD(type) },
    { FIELD_AS(body.size, &wire_size) },
    { FIELD(forward.count) },
    { FIELD(forward.nodes), .when = forwards },
    { FIELD(forward.timeout_ms), .when = forwards },
    { FIELD(forward.tree_width), .when = forwards },
    { FIELD(forward.addresses), .when = forwards_addresses, .since = V23_11 },
    { FIELD(forward.tree_depth), .when = forwards, .since = V24_11 },
    { FIELD_AS(replies, &wire_reply), .shape = SHAPE_ARRAY16 },
    { FIELD(origin) },
    { FIELD_AS(credential, &wire_credential), .when = has_credential },
    { END_OF_TABLE },
};
#undef OWNER

static int walk_frame(struct wire *wire, struct frame *frame)
{
    uint16_t version = frame->dialect << 8;
    if (wire_walk(wire, &wire_u16, &version) < 0)
        return -1;
    wire->dialect = version >> 8;
    if (version & 0xff || wire->dialect < DIALECT_OLDEST || wire->dialect > DIALECT_NEWEST)
        return err_set(wire->err, EPROTONOSUPPORT,
                       "version %u.%u, where drover knows %u to %u (Slurm %s to %s)", wire->dialect,
                       version & 0xff, DIALECT_OLDEST, DIALECT_NEWEST,
                       dialect_release(DIALECT_OLDEST), dialect_release(DIALECT_NEWEST));

    if (wire_walk_fields(wire, frame_fields, frame) < 0)
        return -1;
    if (has_credential(frame) && !frame->credential)
        return err_set(wire->err, 0, "the credential is missing");
    if (forwards(frame) && !frame->forward.nodes)
        return err_set(wire->err, 0, "the nodes to forward to are missing");
    if (!wire->out && frame->body.size != wire->left.size)
        return err_set(wire->err, 0, "the body has %zu bytes, not the %zu announced",
                       wire->left.size, frame->body.size);
    return wire->out ? 0 : wire_raw(wire, &frame->body);
}

ssize_t frame_length(const uint8_t prefix[FRAME_PREFIX_BYTES], struct err *err)
{
    struct wire wire = { .left = { prefix, FRAME_PREFIX_BYTES }, .err = err };
    uint64_t length = 0;
    if (wire_number(&wire, FRAME_PREFIX_BYTES, &length) < 0)
        return -1;
    if (memcmp(prefix, "HTTP", FRAME_PREFIX_BYTES) == 0)
        return err_set(err, EPROTONOSUPPORT, "HTTP, which is how Slurm answers a dialect it lacks");
    if (length == 0)
        return err_set(err, 0, "the message is empty");
    if (length > FRAME_MAX_BYTES - FRAME_PREFIX_BYTES)
        return err_set(err, 0,
                       "a message of %" PRIu64 " bytes is past the limit of %" PRIu64 " MiB",
                       length, FRAME_MAX_BYTES / MIB);
    return (ssize_t)length;
}

struct frame *frame_decode(struct bytes bytes, struct err *err)
{
    AUTO_ARENA struct frame *frame = arena_new(sizeof *frame);
    struct wire wire = { .left = bytes, .arena = frame, .err = err };
    if (walk_frame(&wire, frame) < 0) {
        err_prefix(err, "message header");
        return NULL;
    }
    frame->dialect = wire.dialect;
    return TAKE(frame);
}

int frame_encode_head(const struct frame *frame, struct buf *out, struct err *err)
{
    struct wire wire = { .out = out, .err = err };
    size_t start = out->size;
    uint64_t length = 0;
    if (wire_number(&wire, FRAME_PREFIX_BYTES, &length) < 0 ||
        walk_frame(&wire, (struct frame *)frame) < 0)
        return err_wrap(err, "frame of a %s", msg_name(frame->type));

    if (out->size + frame->body.size > FRAME_MAX_BYTES)
        return err_set(err, 0, "frame of a %s: longer than %" PRIu64 " MiB", msg_name(frame->type),
                       FRAME_MAX_BYTES / MIB);
    uint32_t prefix = htonl(out->size + frame->body.size - start - FRAME_PREFIX_BYTES);
    memcpy(out->data + start, &prefix, sizeof prefix);
    return 0;
}

int frame_encode(const struct frame *frame, struct buf *out, struct err *err)
{
    if (frame_encode_head(frame, out, err) < 0)
        return -1;
    buf_append(out, frame->body.data, frame->body.size); /* it was found to fit */
    return 0;
}

static void add_reply(struct replies *list, struct node_reply reply)
{
    /*
     * Slurm misreads a RESPONSE_SLURM_RC_MSG in a list of forwarded replies, and a stock slurmd
     * above us would crash. Pass it on as RESPONSE_SLURM_RC, without the text.
     */
    if (reply.type == MSG_RC_TEXT) {
        reply.type = MSG_RC;
        reply.body.size = MIN(reply.body.size, sizeof(int32_t));
    }
    /* The room doubles whenever the count reaches a power of two. */
    if ((list->count & (list->count - 1)) == 0)
        list->items = xreallocarray(list->items, MAX(2 * (size_t)list->count, 1), sizeof reply);
    reply.node = xstrdup(reply.node);
    reply.body.data = reply.body.size > 0 ? xmemdup(reply.body.data, reply.body.size) : NULL;
    list->items[list->count++] = reply;
}

void replies_add_frame(struct replies *list, const char *node, const struct frame *frame)
{
    add_reply(list, (struct node_reply){ .node = node, .type = frame->type, .body = frame->body });
    for (uint32_t i = 0; i < frame->replies.count; i++) {
        struct node_reply reply = frame->replies.items[i];
        if (!reply.node)
            reply.node = node;
        add_reply(list, reply);
    }
}

void replies_add_failure(struct replies *list, const char *node, int32_t error)
{
    add_reply(list,
              (struct node_reply){ .node = node, .error = error, .type = MSG_FORWARD_FAILED });
}

void replies_clear(struct replies *list)
{
    for (uint32_t i = 0; i < list->count; i++) {
        free((void *)list->items[i].node);
        free((void *)list->items[i].body.data);
    }
    free(list->items);
    *list = (struct replies){ 0 };
}
