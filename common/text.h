/* Text for people, and numbers from text. */
#pragma once

#include "common/base.h"

#include <time.h>

/* A short string by value, for use inside a printf call: text_size(n).text */
struct phrase {
    char text[48];
};

/* "64 MiB", "1.5 GiB" */
struct phrase text_size(uint64_t bytes);

/* "2026-05-31T14:03:59", in local time */
struct phrase text_time(time_t when);

/*
 * Copies `text`, with control characters, direction overrides and invalid UTF-8 written as \xNN,
 * so that it is harmless in a terminal, a log or JSON. Cuts it to fit, and returns `out`.
 */
char *text_escape(char *out, size_t size, const char *text);

/* Copies `text`, cut to fit. */
void text_copy(char *out, size_t size, const char *text);

/* A random part for a name in a shared folder, so that nobody can take the name first. */
struct phrase text_nonce(void);

bool text_starts_with(const char *text, const char *prefix);

/* Accepts decimal digits and nothing else, up to `most`. */
bool text_to_number(const char *text, uint64_t most, uint64_t *number);

/*
 * Accepts "512", "1.5G", "64mb" or "2TiB", up to INT64_MAX bytes. K, M, G and T are powers of 1024
 * in every spelling. A number with no unit counts in `bare_unit`; if that is 0, it must be 0 too.
 */
bool text_to_size(const char *text, uint64_t bare_unit, uint64_t *bytes);

/* The seconds in a unit such as "s", "min", "Hours" or "w"; or 0. */
unsigned text_time_unit(const char *unit);
