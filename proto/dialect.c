/* What differs between dialects, other than the bytes of messages. */
#include "proto/dialect.h"

#include <signal.h>

const char *dialect_release(enum dialect dialect)
{
    static const char *const releases[] = { "20.11", "21.08", "22.05", "23.02", "23.11",
                                            "24.05", "24.11", "25.05", "25.11", "26.05" };
    _Static_assert(COUNT_OF(releases) == DIALECT_NEWEST - DIALECT_OLDEST + 1, "one per dialect");
    if (dialect < DIALECT_OLDEST || dialect > DIALECT_NEWEST)
        return "unknown";
    return releases[dialect - DIALECT_OLDEST];
}

bool dialect_is_supported(enum dialect dialect)
{
    return dialect >= DIALECT_SPOKEN && dialect <= DIALECT_NEWEST;
}

uint32_t dialect_tree_width(enum dialect dialect)
{
    return dialect < V23_11 ? 50 : 16;
}

bool dialect_signs_replies(enum dialect dialect)
{
    return dialect < V23_02;
}

bool dialect_answers(enum dialect dialect, enum msg_type type)
{
    return type != MSG_EPILOG_COMPLETE || dialect >= V24_05;
}

int dialect_abort_signal(enum dialect dialect)
{
    return dialect < V26_05 ? SIGKILL : PSEUDO_TERM_KILL;
}

int dialect_code(enum dialect dialect, int rc)
{
    if (dialect < V24_11)
        return rc;
    return rc == RC_UID_NOT_FOUND ? RC_USER_ID_UNKNOWN : rc == RC_FORK_FAILED ? RC_ERROR : rc;
}

/* An "s", and the number in Crockford's base 32. */
struct run_text run_text(uint64_t run)
{
    struct run_text result = { "s" };
    for (size_t i = sizeof result.text - 2; i > 0; i--, run /= 32)
        result.text[i] = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"[run % 32];
    return result;
}
