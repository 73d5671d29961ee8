#include "slurmd/rpc/replays.h"

#include "common/alloc.h"

#include <string.h>
#include <time.h>
#include <uthash.h>

/* In the order of arrival, which is nearly that of expiry. */
static struct seen_credential {
    uint8_t fingerprint[sizeof((struct auth_sender *)0)->fingerprint];
    int64_t expires;
    UT_hash_handle hh;
} * seen_credentials;

/* The table never shrinks by itself, so it is made anew when a busy time is over. */
static void shrink_seen(void)
{
    struct seen_credential *seen, *next, *old = seen_credentials;
    if (!old || old->hh.tbl->num_buckets <= HASH_INITIAL_NUM_BUCKETS + 4 * HASH_COUNT(old))
        return;
    seen_credentials = NULL;
    HASH_ITER(hh, old, seen, next) {
        HASH_DEL(old, seen);
        HASH_ADD(hh, seen_credentials, fingerprint, sizeof seen->fingerprint, seen);
    }
}

bool replays_seen_before(const struct auth_sender *sender)
{
    struct seen_credential *seen;
    while ((seen = seen_credentials) && seen->expires < time(NULL)) {
        HASH_DEL(seen_credentials, seen);
        free(seen);
    }
    shrink_seen();
    HASH_FIND(hh, seen_credentials, sender->fingerprint, sizeof sender->fingerprint, seen);
    if (seen)
        return true;
    seen = NEW(struct seen_credential);
    memcpy(seen->fingerprint, sender->fingerprint, sizeof seen->fingerprint);
    seen->expires = sender->expires;
    HASH_ADD(hh, seen_credentials, fingerprint, sizeof seen->fingerprint, seen);
    return false;
}
