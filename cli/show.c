#include "cli/show.h"

#include "common/alloc.h"

#include <inttypes.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>

enum {
    LABEL_WIDTH = 12
};

bool has(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return value && !json_is_null(value);
}

const char *text_in(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

uint64_t count_in(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

double real_in(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

bool flag_in(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

struct phrase size_in(const json_t *object, const char *key)
{
    return has(object, key) ? text_size(count_in(object, key)) : (struct phrase){ "-" };
}

static bool wants_colour(void)
{
    const char *refused = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(refused && *refused) &&
           !(terminal && strcmp(terminal, "dumb") == 0);
}

void paint(enum colour colour, const char *format, ...)
{
    bool coloured = colour != PLAIN && wants_colour();
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    if (coloured)
        printf("\033[%dm%s\033[0m", colour, text);
    else
        fputs(text, stdout);
}

/* How much of `text` goes on one line. In a pipe all of it does, for grep's sake. */
static size_t fitting_length(const char *text)
{
    struct winsize window;
    size_t length = strlen(text), indent = 2 + LABEL_WIDTH;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) < 0 || window.ws_col <= indent ||
        indent + length <= window.ws_col)
        return length;
    const char *space = memrchr(text, ' ', window.ws_col - indent + 1);
    return space ? (size_t)(space - text) : length;
}

void row(const char *label, enum colour colour, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    for (const char *rest = text; *rest; label = "") {
        size_t length = fitting_length(rest);
        printf("  %-*s", LABEL_WIDTH, label);
        paint(colour, "%.*s", (int)length, rest);
        putchar('\n');
        rest += length + strspn(rest + length, " ");
    }
}

struct phrase text_moment(double time)
{
    struct phrase moment = { "?" };
    struct tm local;
    if (localtime_r(&(time_t){ (time_t)time }, &local))
        strftime(moment.text, sizeof moment.text, "%F %T", &local);
    return moment;
}

struct phrase text_duration(double seconds)
{
    struct phrase span;
    long whole = (long)seconds;
    if (seconds < 10)
        snprintf(span.text, sizeof span.text, "%.1f s", MAX(seconds, 0));
    else if (whole < 60)
        snprintf(span.text, sizeof span.text, "%ld s", whole);
    else if (whole < 3600)
        snprintf(span.text, sizeof span.text, "%ld min %ld s", whole / 60, whole % 60);
    else if (whole < 86400)
        snprintf(span.text, sizeof span.text, "%ld h %ld min", whole / 3600, whole / 60 % 60);
    else
        snprintf(span.text, sizeof span.text, "%ld d %ld h", whole / 86400, whole / 3600 % 24);
    return span;
}

struct phrase text_job(const json_t *step)
{
    struct phrase job;
    if (has(step, "array_task"))
        snprintf(job.text, sizeof job.text, "%" PRIu64 "_%" PRIu64, count_in(step, "array_job"),
                 count_in(step, "array_task"));
    else
        snprintf(job.text, sizeof job.text, "%" PRIu64, count_in(step, "job"));
    return job;
}
