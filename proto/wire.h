/* Field tables, and the walk that reads or writes by them. Private to proto/. */
#pragma once

#include "common/err.h"
#include "proto/types.h"

/* One pass over a message. It encodes, and then changes no value, if `out` is set. */
struct wire {
    enum dialect dialect;
    struct buf *out;
    struct bytes left; /* not yet decoded; strings and bytes will point into it */
    void *arena;
    struct err *err;
};

/* A number of `width` bytes, a record of `fields`, or whatever `walk` makes of it. */
struct wire_type {
    size_t size;  /* in memory */
    size_t width; /* on the wire; with `walk`, the least that it can be */
    const struct field *fields;
    int (*walk)(struct wire *wire, void *value);
};

enum shape {
    SHAPE_ONE,
    SHAPE_OPTIONAL, /* a pointer: a u8 says whether the value follows */
    SHAPE_ARRAY,    /* an ARRAY_OF: a u32 count, then the items */
    SHAPE_ARRAY16,  /* with a u16 count */
    SHAPE_LIST,     /* the count NO_VAL32 stands for NULL items */
    SHAPE_REPEAT,   /* with no count but `length` */
};

/* A row. Rows are in wire order, and one with no name ends the table. */
struct field {
    const char *name;
    const struct wire_type *type;
    size_t at; /* see AT(); a row with no member is dropped when read */

    bool (*when)(const void *owner);
    enum dialect since, until; /* the first and last that have it; 0 is open */
    size_t otherwise;          /* AT() what the member is copied from, in the other dialects */

    size_t length; /* AT() an earlier uint32_t, which an array's count must equal */
    enum shape shape;
    bool omit_empty; /* nothing is sent if that length is 0 */
    bool flagged;    /* a u8 says whether the array follows */

    bool fixed;        /* nothing but `constant` may be read */
    uint64_t constant; /* what a row with no member writes, */
    const char *text;  /* or this, if it is a string */
};

extern const struct wire_type wire_u8, wire_u16, wire_u32, wire_u64, wire_count16, wire_size,
    wire_string, wire_item_string, wire_bytes, wire_bitmap, wire_address, wire_step, wire_select,
    wire_stepmgr;

/* clang-format off */
#define WIRE_TYPE_OF(value)                                                                        \
    _Generic((value),                                                                              \
        uint8_t: &wire_u8,                                                                         \
        uint16_t: &wire_u16,                                                                       \
        uint32_t: &wire_u32,                                                                       \
        int32_t: &wire_u32,                                                                        \
        uint64_t: &wire_u64,                                                                       \
        int64_t: &wire_u64,                                                                        \
        const char *: &wire_string,                                                                \
        char *: &wire_item_string,                                                                 \
        struct bytes: &wire_bytes,                                                                 \
        struct bitmap: &wire_bitmap,                                                               \
        union address: &wire_address,                                                              \
        struct slurm_step: &wire_step)
/* clang-format on */

/* Rows name members of OWNER, which each table defines. A member's C type picks its wire form. */
#define AT(member) (offsetof(OWNER, member) + 1)
#define MEMBER(member) (((OWNER *)0)->member)
#define FIELD_AS(member, form) .name = #member, .at = AT(member), .type = (form)
#define FIELD(member) FIELD_AS(member, WIRE_TYPE_OF(MEMBER(member)))
#define ITEMS(member) FIELD_AS(member, WIRE_TYPE_OF(*MEMBER(member).items))
#define ARRAY(member) ITEMS(member), .shape = SHAPE_ARRAY
#define WHOLE(label, form) .name = (label), .at = 1, .type = (form) /* the owner itself */
#define SKIP(form, label) .name = (label), .type = &wire_##form

/* Names a job by the members `job` and `run`. Newer dialects send a whole step id for that. */
/* clang-format off */
#define JOB_ID                                                                                     \
    { FIELD(run), .since = V25_11 },                                                               \
    { FIELD(job) },                                                                                \
    { SKIP(u32, "step"), .constant = NO_VAL32, .since = V25_11 },                                  \
    { SKIP(u32, "component"), .constant = NO_VAL32, .since = V25_11 }
/* clang-format on */

/* A table ends with END_OF_TABLE, and WIRE_RECORD makes a type of it. */
#define END_OF_TABLE .name = NULL
#define WIRE_RECORD(table)                                                                         \
    {                                                                                              \
        .size = sizeof(OWNER), .fields = (table)                                                   \
    }

int wire_walk(struct wire *wire, const struct wire_type *type, void *value);
int wire_walk_fields(struct wire *wire, const struct field *fields, void *owner);

/* For types that walk by themselves. */
int wire_number(struct wire *wire, size_t width, uint64_t *number);
int wire_raw(struct wire *wire, struct bytes *bytes); /* bytes->size of them, with no length */
