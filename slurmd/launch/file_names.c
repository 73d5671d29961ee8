#include "slurmd/launch/file_names.h"

#include "common/alloc.h"
#include "stepd/record.h"

#include <limits.h>
#include <string.h>

enum {
    WIDEST_PADDING = 10
};

static void put_unescaped(FILE *out, const char *pattern)
{
    for (; *pattern; pattern++)
        if (*pattern != '\\' || (pattern[1] == '\\' && pattern++))
            fputc(*pattern, out);
}

/* Returns false for a letter that means nothing. */
static bool put_value(FILE *out, char letter, int width, const struct name_values *values)
{
    const struct {
        char letter;
        uint32_t number;
        const char *text;
    } meanings[] = {
        { 'A', values->array_task == NOT_IN_ARRAY ? values->job : values->array_job },
        { 'a', values->array_task },
        { 'J', values->job },
        { 'j', values->job },
        { 'N', .text = values->host },
        { 'n', values->node_rank },
        { 's', values->step, values->step == STEP_BATCH ? "batch" : NULL },
        { 't', values->task },
        { 'u', .text = values->user },
        { 'x', .text = values->job_name },
    };
    for (size_t i = 0; i < COUNT_OF(meanings); i++) {
        if (meanings[i].letter != letter)
            continue;
        if (meanings[i].text)
            fputs(meanings[i].text, out);
        else
            fprintf(out, "%0*u", width, meanings[i].number);
        if (letter == 'J' && values->step != STEP_BATCH)
            fprintf(out, ".%u", values->step);
        return true;
    }
    return false;
}

/* Stops at a length that open() refuses anyway, since each %x may add a long job name. */
static void put_expanded(FILE *out, const char *pattern, const struct name_values *values)
{
    while (*pattern && ftell(out) <= PATH_MAX) {
        if (*pattern != '%' || pattern[1] == '%') {
            fputc(*pattern, out);
            pattern += *pattern == '%' ? 2 : 1;
            continue;
        }
        const char *letter = pattern + 1 + strspn(pattern + 1, "0123456789");
        unsigned long width = letter > pattern + 1 ? strtoul(pattern + 1, NULL, 10) : 0;
        if (put_value(out, *letter, MIN(width, WIDEST_PADDING), values))
            pattern = letter + 1;
        else
            fputc(*pattern++, out);
    }
}

char *file_name_expand(const char *pattern, const char *work_dir, const struct name_values *values)
{
    char *path;
    size_t size;
    FILE *out = xopen_memstream(&path, &size);
    if (*pattern != '/')
        fprintf(out, "%s%s", work_dir, *work_dir && strchr(work_dir, '\0')[-1] == '/' ? "" : "/");
    if (strchr(pattern, '\\'))
        put_unescaped(out, pattern);
    else
        put_expanded(out, pattern, values);
    fclose(out);
    return path;
}
