/* Allocation that aborts on failure: a crash is recovered from, a half-made state is not. */
#pragma once

#include "common/base.h"

#include <stdarg.h>

#define NEW(type) ((type *)xcalloc(1, sizeof(type)))
#define NEVER_NULL __attribute__((returns_nonnull))

void *xmalloc(size_t size) NEVER_NULL;
void *xcalloc(size_t count, size_t size) NEVER_NULL;
void *xreallocarray(void *old, size_t count, size_t size) NEVER_NULL;
void *xmemdup(const void *bytes, size_t size) NEVER_NULL;
char *xstrdup(const char *text) NEVER_NULL;
/* NULL for NULL. */
char *xstrdup_if(const char *text);
char *xstrndup(const char *text, size_t most) NEVER_NULL;
char *xasprintf(const char *format, ...) PRINTF(1) NEVER_NULL;
char *xvasprintf(const char *format, va_list args) __attribute__((format(printf, 1, 0))) NEVER_NULL;
FILE *xopen_memstream(char **text, size_t *size) NEVER_NULL;
