#include "common/log.h"

#include "common/text.h"

#include <stdarg.h>
#include <time.h>

static void to_stderr(UNUSED enum log_level level, const char *line)
{
    fputs(line, stderr);
}

static enum log_level most_verbose = LEVEL_INFO;
static log_sink *current_sink = to_stderr;

void log_set_level(enum log_level most)
{
    most_verbose = most;
}

enum log_level log_get_level(void)
{
    return most_verbose;
}

void log_set_sink(log_sink *sink)
{
    current_sink = sink;
}

void log_at(enum log_level level, const char *format, ...)
{
    static const char *const labels[] = { "error: ", "warning: ", "", "debug: " };
    if (level > most_verbose)
        return;

    char raw[1024], safe[1400], line[1500];
    va_list args;
    va_start(args, format);
    vsnprintf(raw, sizeof raw, format, args);
    va_end(args);

    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    snprintf(line, sizeof line, "[%s.%03d] %s%s\n", text_time(now.tv_sec).text,
             (int)(now.tv_nsec / 1000000), labels[level], text_escape(safe, sizeof safe, raw));
    current_sink(level, line);
}
