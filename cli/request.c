#include "cli/request.h"

#include "cli/connection.h"
#include "cli/exit_codes.h"
#include "cli/show.h"

#include <ctype.h>
#include <pwd.h>
#include <string.h>
#include <time.h>

json_t *string_of(const char *text)
{
    char safe[256];
    return json_string(text_escape(safe, sizeof safe, text));
}

static json_t *flag_of(UNUSED const char *text)
{
    return json_true();
}

static json_t *number_of(const char *text)
{
    uint64_t number;
    return text_to_number(text, INT64_MAX, &number) ? json_integer((json_int_t)number) : NULL;
}

static json_t *user_of(const char *text)
{
    const struct passwd *entry = getpwnam(text);
    return entry ? json_integer(entry->pw_uid) : number_of(text);
}

static json_t *time_ago(const char *text)
{
    double number;
    char unit[16], more;
    if (!isdigit((unsigned char)*text) ||
        sscanf(text, "%lf %15[a-zA-Z] %c", &number, unit, &more) != 2)
        return NULL;
    unsigned seconds = text_time_unit(unit);
    return seconds ? json_real((double)time(NULL) - number * seconds) : NULL;
}

/* In local time. What a layout lacks is today's date, or midnight. */
static json_t *time_of(const char *text)
{
    static const char *const layouts[] = { "%FT%T", "%FT%R", "%F %T", "%F %R",
                                           "%F",    "%T",    "%R",    "today" };
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        struct tm when;
        localtime_r(&(time_t){ time(NULL) }, &when);
        when.tm_hour = when.tm_min = when.tm_sec = 0;
        when.tm_isdst = -1;
        const char *rest = strptime(text, layouts[i], &when);
        if (rest && !*rest)
            return json_real((double)mktime(&when));
    }
    return time_ago(text);
}

static const char TIME[] = "a time such as 1h, 2d, 14:30 or 2026-03-01";

static const struct {
    const char *command, *option;
    json_t *(*parse)(const char *text); /* NULL for a wrong one */
    const char *takes;
} options[] = {
    { "events", "follow", flag_of },
    { "events", "since", number_of, "an event's sequence number" },
    { "events", "job", string_of },
    { "events", "type", string_of },
    { "jobs", "user", user_of, "a user's name or id" },
    { "jobs", "since", time_of, TIME },
    { "jobs", "until", time_of, TIME },
    { "jobs", "verdict", string_of },
    { "jobs", "limit", number_of, "a number of jobs" },
    { "metrics", "jobs", flag_of },
};

void request_add_option(json_t *request, const char *option, const char *value)
{
    const char *command = text_in(request, "command"), *owner = "";
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        if (strcmp(options[i].option, option) != 0)
            continue;
        owner = options[i].command;
        if (strcmp(owner, command) != 0)
            continue;
        if (json_object_set_new(request, option, options[i].parse(value)) < 0)
            fail(EXIT_USAGE, "--%s takes %s, not \"%s\"", option, options[i].takes, value);
        return;
    }
    fail(EXIT_USAGE, "--%s is an option of `%s`, not of `%s`", option, owner, command);
}
