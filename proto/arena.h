/* Memory that is freed together with the first block, its root. */
#pragma once

#include "common/alloc.h"

/* Both return zeroed memory. */
void *arena_new(size_t size) NEVER_NULL;
void *arena_alloc(void *root, size_t count, size_t size) NEVER_NULL;

/* Frees `root`, which may be NULL, and all that was allocated from it. */
void arena_free(void *root);

static inline void cleanup_arena(void *pointer)
{
    arena_free(*(void **)pointer);
}

#define AUTO_ARENA __attribute__((cleanup(cleanup_arena)))
