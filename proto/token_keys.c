#include "proto/token_keys.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/text.h"
#include "proto/base64.h"

#include <jansson.h>
#include <string.h>
#include <sys/stat.h>

enum {
    SHORTEST_LISTED_KEY = 16,
    MAX_KEYS = 256,
};
static const size_t MAX_FILE_BYTES = MIB;
static const char BYTE_ORDER_MARK[] = "\xef\xbb\xbf";

static struct token_key *add_key(struct token_keys *keys)
{
    keys->items = xreallocarray(keys->items, keys->count + 1, sizeof *keys->items);
    return memset(&keys->items[keys->count++], 0, sizeof *keys->items);
}

static bool says(const json_t *entry, const char *name, const char *word)
{
    return strcasecmp(json_string_value(json_object_get(entry, name)) ?: "", word) == 0;
}

static int read_expiry(const json_t *value, struct token_key *key, struct err *err)
{
    uint64_t seconds = 0;
    if (json_is_number(value) && json_number_value(value) >= 0 && json_number_value(value) < 1e18)
        seconds = (uint64_t)json_number_value(value);
    else if (value && !text_to_number(json_string_value(value) ?: "", INT64_MAX, &seconds))
        return err_set(err, 0, "exp is no time in seconds");
    key->expires = (int64_t)seconds;
    return 0;
}

static int read_entry(struct token_keys *keys, const json_t *entry, struct err *err)
{
    const char *id = json_string_value(json_object_get(entry, "kid"));
    const char *secret = json_string_value(json_object_get(entry, "k"));
    if (!id || token_keys_find(keys, id))
        return err_set(err, 0, "it needs a kid of its own");
    if (!says(entry, "kty", "oct") || !says(entry, "alg", "HS256"))
        return err_set(err, 0, "kty must be oct, and alg HS256");
    struct token_key *key = add_key(keys);
    key->id = xstrdup(id);
    if (!secret || !base64_decode(secret, strlen(secret), &key->secret) ||
        key->secret.size < SHORTEST_LISTED_KEY)
        return err_set(err, 0, "k must be %d bytes or more, in base64", SHORTEST_LISTED_KEY);
    return read_expiry(json_object_get(entry, "exp"), key, err);
}

static int read_list(struct token_keys *keys, struct bytes content, struct err *err)
{
    size_t mark = strlen(BYTE_ORDER_MARK), defaults = 0;
    if (content.size >= mark && memcmp(content.data, BYTE_ORDER_MARK, mark) == 0)
        content = (struct bytes){ content.data + mark, content.size - mark };
    json_error_t fault;
    json_auto_t *file = json_loadb((const char *)content.data, content.size, 0, &fault);
    if (!file) /* Jansson's own text would quote the secret */
        return err_set(err, 0, "it is not JSON, from line %d, column %d", fault.line, fault.column);
    const json_t *list = json_object_get(file, "keys");
    if (!json_array_size(list) || json_array_size(list) > MAX_KEYS)
        return err_set(err, 0, "it must list 1 to %d \"keys\"", MAX_KEYS);
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (read_entry(keys, json_array_get(list, i), err) < 0)
            return err_wrap(err, "key %zu", i + 1);
        if (says(json_array_get(list, i), "use", "default")) {
            keys->usual = i;
            defaults++;
        }
    }
    return defaults > 1 ? err_set(err, 0, "more than one key is the default") : 0;
}

static int read_whole(struct token_keys *keys, struct bytes content, struct err *err)
{
    if (!content.size)
        return err_set(err, 0, "it is empty");
    buf_append(&add_key(keys)->secret, content.data, content.size);
    return 0;
}

struct token_keys *token_keys_parse(struct bytes content, bool is_list, struct err *err)
{
    struct token_keys *keys = token_keys_hold(NEW(struct token_keys));
    keys->is_list = is_list;
    if ((is_list ? read_list(keys, content, err) : read_whole(keys, content, err)) < 0)
        token_keys_release(TAKE(keys));
    return keys;
}

static int check_file(const char *path, struct err *err)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return err_set(err, errno, "open %s", path);
    if (!S_ISREG(status.st_mode))
        return err_set(err, 0, "%s is not a regular file", path);
    if (status.st_mode & S_IRWXO)
        return err_set(err, 0, "%s is open to others (mode %03o): run chmod o= on it", path,
                       status.st_mode & ACCESSPERMS);
    return 0;
}

struct token_keys *token_keys_read(const char *path, bool is_list, struct err *err)
{
    size_t size;
    AUTO_FREE char *content =
        check_file(path, err) < 0 ? NULL : file_read(AT_FDCWD, path, MAX_FILE_BYTES, &size, err);
    if (!content)
        return NULL;
    struct token_keys *keys =
        token_keys_parse((struct bytes){ (const uint8_t *)content, size }, is_list, err);
    if (keys)
        keys->path = xstrdup(path);
    else
        err_prefix(err, "%s", path);
    return keys;
}

struct token_keys *token_keys_hold(struct token_keys *keys)
{
    if (keys)
        keys->holders++;
    return keys;
}

void token_keys_release(struct token_keys *keys)
{
    if (!keys || --keys->holders)
        return;
    for (size_t i = 0; i < keys->count; i++) {
        free(keys->items[i].id);
        buf_clear(&keys->items[i].secret);
    }
    free(keys->items);
    free(keys->path);
    free(keys);
}

const struct token_key *token_keys_find(const struct token_keys *keys, const char *id)
{
    if (!id || !keys->is_list)
        return &keys->items[keys->usual];
    for (size_t i = 0; i < keys->count; i++)
        if (strcmp(keys->items[i].id, id) == 0)
            return &keys->items[i];
    return NULL;
}
