/* Prometheus's text format. No label's value needs escaping: each is a number or a fixed word. */
#pragma once

#include "common/base.h"

struct family {
    FILE *out;
    const char *name, *label;
};

/* `name` lacks the prefix, and `label` may be NULL. */
struct family family_begin(FILE *out, const char *type, const char *name, const char *label,
                           const char *help);
void family_sample(struct family family, const char *label_value, double value);
void write_gauge(FILE *out, const char *name, const char *help, double value);

enum {
    BUCKETS = 10
};

/* Of durations. All zeroes is an empty one. */
struct histogram {
    uint64_t within[BUCKETS], count;
    double sum;
};

void histogram_add(struct histogram *histogram, double seconds);
void write_histogram(FILE *out, const char *name, const char *help,
                     const struct histogram *histogram);
