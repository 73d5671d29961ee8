#include "stepd/shared/stock_words.h"

#include "common/alloc.h"
#include "proto/types.h"

#include <time.h>

struct phrase stock_step_name(const struct accepted *accepted, const struct placement *placement)
{
    struct phrase name;
    int length = snprintf(name.text, sizeof name.text, "%u.%.16s", accepted->id.job,
                          step_label(accepted->id.step).text);
    if (placement->node_count && placement->het_component != NO_VAL32 && accepted->release < V26_05)
        snprintf(name.text + length, sizeof name.text - length, "+%u", placement->het_component);
    return name;
}

char *stock_line(const struct accepted *accepted, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    char safe[2048];
    text_escape(safe, sizeof safe, text);
    if (accepted->release < V25_05)
        return xasprintf("slurmstepd: %s", safe);

    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return xasprintf("[%s.%03ld] %s", text_time(now.tv_sec).text, now.tv_nsec / 1000000, safe);
}
