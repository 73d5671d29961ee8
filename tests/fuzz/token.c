/* The input as a list of keys and as a token, and then as the claims of each kind of credential. */
#include "proto/token.h"
#include "proto/base64.h"
#include "proto/peers.h"
#include "proto/tables.h"
#include "tests/fuzz/fuzz.h"

static struct err err;

static void read_as(const struct wire_type *type, const char *token)
{
    AUTO_BUF struct buf bytes = { 0 };
    AUTO_ARENA void *cred = arena_new(type->size);
    wire_walk(&(struct wire){ .out = &bytes, .err = &err }, &wire_string, &token);
    wire_walk(&(struct wire){ V26_05, .left = buf_bytes(&bytes), cred, &err }, type, cred);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes input = { data, size };
    token_keys_release(token_keys_parse(input, true, &err));

    AUTO_FREE char *text = text_of(data, size), *claims = base64_encode_for_url(input);
    AUTO_FREE char *unsigned_token = xasprintf("eyJhbGciOiJIUzI1NiJ9.%s.", claims);
    struct token_keys *keys =
        token_keys_parse((struct bytes){ (const uint8_t *)"k", 1 }, false, &err);
    struct auth_sender sender;
    json_t *found;
    assert(token_verify(keys, text, PURPOSE_MESSAGE, 0, &sender, &found, &err) != AUTH_OK);
    assert(token_verify(keys, unsigned_token, PURPOSE_MESSAGE, 0, &sender, &found, &err) !=
           AUTH_OK);
    token_keys_release(keys);

    read_as(&wire_job_cred, unsigned_token);
    read_as(&wire_bcast_cred, unsigned_token);
    AUTO_STRV struct strv peers = { 0 };
    if (peers_of_token(&peers, unsigned_token, &err) == 0 ||
        peers_of_payload(&peers, input, &err) == 0)
        peers_find(&peers, "n1", &(struct peer_address){ 0 });
    return 0;
}
