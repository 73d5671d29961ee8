/* `drover events`, for people: a line for each. */
#include "cli/show.h"

#include <inttypes.h>
#include <string.h>

static enum colour colour_of(const char *type)
{
    if (strcmp(type, "start") == 0 || strcmp(type, "end") == 0)
        return PLAIN;
    return strcmp(type, "oom_kill") == 0 || strcmp(type, "orphan") == 0 ? RED : YELLOW;
}

void show_event(const json_t *event)
{
    const char *type = text_in(event, "type");
    printf("%7" PRIu64 "  %s  ", count_in(event, "seq"), text_moment(real_in(event, "time")).text);
    paint(colour_of(type), "%-12s", type);
    if (has(event, "job"))
        printf("  %s.%s:", text_job(event).text, text_in(event, "step"));
    printf("  %s\n", text_in(event, "text"));
}
