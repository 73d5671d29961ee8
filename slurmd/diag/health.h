/* Whether what the daemon depends on answers, judged from memory alone. */
#pragma once

struct health_part {
    const char *name;
    char *(*trouble)(void); /* what is wrong, or NULL; the caller frees it */
};

/* Ends with a NULL name. */
extern const struct health_part health_parts[];
