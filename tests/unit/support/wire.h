/* What the tests of proto/ share: cmocka, captured frames and seeded damage. */
#pragma once

#include "proto/frame.h"
#include "proto/msg.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

/* The release whose frames the functions below read; at first 22.05. */
extern enum dialect fixture_release;
char *fixture_path(const char *file);

/* Runs the tests once for each release that has frames, and returns how many failed. */
int run_for_each_release(const char *name, const struct CMUnitTest *tests, size_t count);

#define assert_ok(call, err)                                                                       \
    do {                                                                                           \
        if ((call) < 0)                                                                            \
            fail_msg("%s", (err).text);                                                            \
    } while (0)

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (!strstr((text), (part)))                                                               \
            fail_msg("'%s' lacks '%s'", (text), (part));                                           \
    } while (0)

/* The bytes of a file of the release's folder. */
struct buf fixture_file(const char *file);

/* A captured frame, and the body of one. arena_free() frees each. */
struct frame *fixture_frame(const char *name);
void *fixture_msg(const char *name);

void assert_bytes_equal(struct bytes got, struct bytes want);

/* A copy in a block of just that size, so that ASan sees any read past its end. */
struct buf exact_copy(struct bytes bytes, size_t size);

/* Changes a few bytes, often to the values that counts and lengths are weakest against. */
void damage(struct buf *bytes, unsigned *seed);
