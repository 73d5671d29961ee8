#include "slurmd/diag/prometheus.h"

#include <inttypes.h>

static const double bounds[BUCKETS] = { 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300 };

struct family family_begin(FILE *out, const char *type, const char *name, const char *label,
                           const char *help)
{
    fprintf(out, "# HELP drover_%s %s\n# TYPE drover_%s %s\n", name, help, name, type);
    return (struct family){ out, name, label };
}

void family_sample(struct family family, const char *label_value, double value)
{
    fprintf(family.out, "drover_%s", family.name);
    if (family.label)
        fprintf(family.out, "{%s=\"%s\"}", family.label, label_value);
    fprintf(family.out, " %.15g\n", value);
}

void write_gauge(FILE *out, const char *name, const char *help, double value)
{
    family_sample(family_begin(out, "gauge", name, NULL, help), NULL, value);
}

void histogram_add(struct histogram *histogram, double seconds)
{
    for (size_t i = 0; i < BUCKETS; i++)
        histogram->within[i] += seconds <= bounds[i];
    histogram->count++;
    histogram->sum += seconds;
}

void write_histogram(FILE *out, const char *name, const char *help,
                     const struct histogram *histogram)
{
    family_begin(out, "histogram", name, NULL, help);
    for (size_t i = 0; i < BUCKETS; i++)
        fprintf(out, "drover_%s_bucket{le=\"%g\"} %" PRIu64 "\n", name, bounds[i],
                histogram->within[i]);
    fprintf(out, "drover_%s_bucket{le=\"+Inf\"} %" PRIu64 "\n", name, histogram->count);
    fprintf(out, "drover_%s_sum %.15g\n", name, histogram->sum);
    fprintf(out, "drover_%s_count %" PRIu64 "\n", name, histogram->count);
}
