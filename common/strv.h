/* A growing list of owned strings. All zeroes is the empty list. */
#pragma once

#include "common/base.h"

struct strv {
    char **items; /* ends with NULL once anything was added, so it serves as an argv */
    size_t count;
};

void strv_add(struct strv *list, const char *text);
void strv_add_all(struct strv *list, const struct strv *more);
void strv_take(struct strv *list, char *text);
void strv_clear(struct strv *list);

#define AUTO_STRV __attribute__((cleanup(strv_clear)))
