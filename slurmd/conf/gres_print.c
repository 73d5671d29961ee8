/* `drover-slurmd -G`, in the form that stock has. */
#include "slurmd/conf/gres.h"

static void print_flags(uint32_t flags, FILE *out)
{
    static const struct {
        uint32_t flag;
        const char *name;
    } names[] = { { GRES_COUNT_ONLY, "CountOnly" },
                  { GRES_EXPLICIT, "Explicit" },
                  { GRES_HAS_FILE, "HAS_FILE" },
                  { GRES_HAS_TYPE, "HAS_TYPE" },
                  { GRES_ENV_NVML, "ENV_NVML" },
                  { GRES_ENV_UUID, "UUID" },
                  { GRES_ENV_RSMI, "ENV_RSMI" },
                  { GRES_ENV_ONEAPI, "ENV_ONEAPI" },
                  { GRES_ENV_OPENCL, "ENV_OPENCL" },
                  { GRES_ENV_DEFAULT, "ENV_DEFAULT" },
                  { GRES_SHARED, "SHARED" },
                  { GRES_ONE_SHARING, "ONE_SHARING" },
                  { GRES_MIG, "MIG" } };
    const char *before = "";
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (flags & names[i].flag) {
            fprintf(out, "%s%s", before, names[i].name);
            before = ",";
        }
}

/* Stock's Index is the number that ends the last file's name. */
static void print_files(const char *files, uint32_t id, FILE *out)
{
    const char *digits = files;
    for (const char *at = files; *at; at++)
        digits = *at >= '0' && *at <= '9' ? digits : at + 1;
    if (*files)
        fprintf(out, " Index=%lu ID=%u File=%s", strtoul(digits, NULL, 10), id, files);
    else
        fprintf(out, " ID=%u", id);
}

void conf_gres_print(const struct conf_gres *gres, FILE *out)
{
    for (uint32_t i = 0; i < gres->records.count; i++) {
        const struct node_gres *record = &gres->records.items[i];
        fprintf(out, "Gres Name=%s Type=%s Count=%ju", record->name, record->type ?: "(null)",
                (uintmax_t)record->count);
        print_files(gres->record_files.items[i], record->id, out);
        if (record->cores)
            fprintf(out, " Cores=%s CoreCnt=%u", record->cores, record->node_cpus);
        fprintf(out, " Links=%s Flags=", record->links ?: "(null)");
        print_flags(record->flags, out);
        fputc('\n', out);
    }
}
