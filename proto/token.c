#include "proto/token.h"

#include "common/text.h"
#include "proto/base64.h"

#include <limits.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <string.h>
#include <time.h>

enum {
    USUAL_TTL = 60,
    LONGEST_HEADER = 1024, /* it is parsed before the signature is checked */
};

bool token_begins(const void *bytes, size_t size)
{
    static const char BRACE_AND_QUOTE[] = "eyJ";
    size_t length = strlen(BRACE_AND_QUOTE);
    return size >= length && memcmp(bytes, BRACE_AND_QUOTE, length) == 0;
}

static char *signature_of(const struct token_key *key, const char *text, size_t length)
{
    uint8_t digest[EVP_MAX_MD_SIZE];
    unsigned size;
    if (!HMAC(EVP_sha256(), key->secret.data, (int)key->secret.size, (const uint8_t *)text, length,
              digest, &size))
        return NULL;
    return base64_encode_for_url((struct bytes){ digest, size });
}

static char *encode_part(const json_t *part)
{
    AUTO_FREE char *text = json_dumps(part, JSON_COMPACT);
    if (!text)
        abort(); /* for want of memory */
    return base64_encode_for_url((struct bytes){ (const uint8_t *)text, strlen(text) });
}

static json_t *claims_of(const struct auth_options *options, const struct token_request *request)
{
    char host[HOST_NAME_MAX + 1] = "", safe_host[4 * sizeof host], cluster[KIB];
    gethostname(host, sizeof host - 1);
    host[strcspn(host, ".")] = '\0';
    AUTO_FREE char *payload = request->payload.size ? base64_encode(request->payload) : NULL;
    json_int_t now = time(NULL), life = options->ttl_seconds > 0 ? options->ttl_seconds : USUAL_TTL;
    return json_pack(
        "{sI sI si sI ss ss* sI sI ss ss* sO*}", "iat", now, "exp", now + life, "ver",
        DIALECT_NEWEST << 8, "ruid", (json_int_t)request->reader, "context", request->context,
        "cluster", options->cluster ? text_escape(cluster, sizeof cluster, options->cluster) : NULL,
        "uid", (json_int_t)request->uid, "gid", (json_int_t)request->gid, "host",
        text_escape(safe_host, sizeof safe_host, host), "payload", payload, "id",
        request->identity);
}

char *token_sign(const struct auth_options *options, const struct token_request *request)
{
    const struct token_key *key = token_keys_find(options->keys, NULL);
    json_auto_t *header = json_pack("{ss ss* ss}", "alg", "HS256", "kid", key->id, "typ", "JWT");
    json_auto_t *claims = claims_of(options, request);
    AUTO_FREE char *first = encode_part(header), *second = encode_part(claims);
    AUTO_FREE char *both = xasprintf("%s.%s", first, second);
    AUTO_FREE char *signature = signature_of(key, both, strlen(both));
    return signature ? xasprintf("%s.%s", both, signature) : NULL;
}

/* Where the second and third parts begin. */
struct parts {
    const char *claims, *signature;
};

static int split(const char *token, struct parts *parts, struct err *err)
{
    if (strlen(token) > TOKEN_MAX_BYTES)
        return err_set(err, 0, "the token is longer than %s", text_size(TOKEN_MAX_BYTES).text);
    const char *first = strchr(token, '.'), *second = first ? strchr(first + 1, '.') : NULL;
    if (!second || first - token > LONGEST_HEADER)
        return err_set(err, 0, "the credential is no token");
    *parts = (struct parts){ first + 1, second + 1 };
    return 0;
}

static size_t count_values(struct bytes json)
{
    size_t count = 0;
    for (size_t i = 0; i < json.size; i++)
        count += json.data[i] == ',' || json.data[i] == '{' || json.data[i] == '[';
    return count;
}

/* `next` follows the part's dot. Jansson's time and memory go by the number of values. */
static json_t *decode_part(const char *part, const char *next, size_t most_values, struct err *err)
{
    AUTO_BUF struct buf text = { 0 };
    bool is_base64 = base64_decode(part, next - 1 - part, &text);
    if (is_base64 && count_values(buf_bytes(&text)) > most_values) {
        err_fill(err, 0, "the token has more than %zu values", most_values);
        return NULL;
    }
    json_t *object =
        is_base64 ? json_loadb((const char *)text.data, text.size, JSON_REJECT_DUPLICATES, NULL)
                  : NULL;
    if (json_is_object(object))
        return object;
    json_decref(object);
    err_fill(err, 0, "the token is damaged");
    return NULL;
}

json_t *token_peek(const char *token, size_t most_values, struct err *err)
{
    struct parts parts;
    return split(token, &parts, err) < 0
               ? NULL
               : decode_part(parts.claims, parts.signature, most_values, err);
}

static const char *text_in(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

#define REFUSE(status, ...) (err_fill(err, 0, __VA_ARGS__), (status))

static enum auth_status check_signature(const struct token_keys *keys, const char *token,
                                        struct err *err)
{
    struct parts parts;
    json_auto_t *header =
        split(token, &parts, err) < 0 ? NULL : decode_part(token, parts.claims, SIZE_MAX, err);
    if (!header)
        return AUTH_MALFORMED;
    const char *algorithm = text_in(header, "alg") ?: "", *id = text_in(header, "kid");
    if (strcasecmp(algorithm, "HS256") != 0)
        return REFUSE(AUTH_MALFORMED, "the token's algorithm is '%.40s', not HS256", algorithm);
    const struct token_key *key = token_keys_find(keys, id);
    if (!key)
        return REFUSE(AUTH_INVALID, "the token names the key '%.80s', which this node lacks", id);
    AUTO_FREE char *expected = signature_of(key, token, parts.signature - 1 - token);
    if (!expected || strlen(parts.signature) != strlen(expected) ||
        CRYPTO_memcmp(parts.signature, expected, strlen(expected)) != 0)
        return REFUSE(AUTH_INVALID, "the token is damaged or made with another key");
    if (key->expires && key->expires < time(NULL))
        return REFUSE(AUTH_INVALID, "the token's key '%.80s' has expired", key->id);
    return AUTH_OK;
}

bool token_number(const json_t *value, uint32_t *number)
{
    json_int_t found = json_is_integer(value) ? json_integer_value(value) : -1;
    if (found < 0 || found > UINT32_MAX)
        return false;
    *number = (uint32_t)found;
    return true;
}

/* Any user can have a payload signed, but only in the context "sack". */
static bool serves(const char *context, enum auth_purpose purpose)
{
    static const char *const contexts[] = { [PURPOSE_MESSAGE] = "auth",
                                            [PURPOSE_LAUNCH] = "launch",
                                            [PURPOSE_BCAST] = "sbcast",
                                            [PURPOSE_ADDRESSES] = "net" };
    return strcmp(context, contexts[purpose]) == 0 ||
           (purpose == PURPOSE_MESSAGE && strcmp(context, "sack") == 0);
}

static enum auth_status check_claims(const json_t *claims, enum auth_purpose purpose, uid_t reader,
                                     struct auth_sender *sender, struct err *err)
{
    uint32_t uid, gid, meant_for, signed_at, expires;
    const char *context = text_in(claims, "context");
    if (!context || !token_number(json_object_get(claims, "uid"), &uid) ||
        !token_number(json_object_get(claims, "gid"), &gid) ||
        !token_number(json_object_get(claims, "ruid"), &meant_for) ||
        !token_number(json_object_get(claims, "iat"), &signed_at) ||
        !token_number(json_object_get(claims, "exp"), &expires))
        return REFUSE(AUTH_MALFORMED, "the token lacks a claim");
    *sender = (struct auth_sender){ uid, gid, signed_at, expires };
    if (!serves(context, purpose))
        return REFUSE(AUTH_MISMATCH, "the token's context is '%.40s', which is for another use",
                      context);
    if (meant_for != AUTH_ANY_READER && meant_for != reader)
        return REFUSE(AUTH_NOT_FOR_US, "the token's reader is uid %u, not %u", meant_for, reader);
    if (expires < time(NULL))
        return REFUSE(AUTH_EXPIRED, "the token expired %lld s ago",
                      (long long)time(NULL) - expires);
    return AUTH_OK;
}

enum auth_status token_verify(const struct token_keys *keys, const char *token,
                              enum auth_purpose purpose, uid_t reader, struct auth_sender *sender,
                              json_t **claims, struct err *err)
{
    *sender = (struct auth_sender){ .uid = -1, .gid = -1 };
    enum auth_status status = check_signature(keys, token, err);
    if (status != AUTH_OK)
        return status;
    json_auto_t *found = token_peek(token, SIZE_MAX, err);
    status = found ? check_claims(found, purpose, reader, sender, err) : AUTH_MALFORMED;
    if (status == AUTH_OK)
        *claims = TAKE(found);
    return status;
}

int token_payload(const json_t *claims, struct buf *payload, struct err *err)
{
    const char *text = text_in(claims, "payload") ?: "";
    if (!base64_decode(text, strlen(text), payload))
        return err_set(err, 0, "the token's payload is not in base64");
    return 0;
}
