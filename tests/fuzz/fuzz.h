/* What the libFuzzer targets share. Each other C file here is one program. */
#pragma once

#include "common/alloc.h"
#include "common/err.h"

#include <assert.h>
#include <string.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

/* The input up to its first NUL, in a block of just that size. The caller frees it. */
static inline char *text_of(const uint8_t *data, size_t size)
{
    return xstrndup((const char *)data, size);
}
