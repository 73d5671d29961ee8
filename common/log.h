/* One line per message, escaped, so that callers may pass users' text as it is. */
#pragma once

#include "common/base.h"

enum log_level {
    LEVEL_ERROR,
    LEVEL_WARNING,
    LEVEL_INFO,
    LEVEL_DEBUG,
};

/* Takes a finished line, with its time and newline. The default writes to stderr. */
typedef void log_sink(enum log_level level, const char *line);

void log_set_level(enum log_level most);
enum log_level log_get_level(void);
void log_set_sink(log_sink *sink);
void log_at(enum log_level level, const char *format, ...) PRINTF(2);

#define log_error(...) log_at(LEVEL_ERROR, __VA_ARGS__)
#define log_warning(...) log_at(LEVEL_WARNING, __VA_ARGS__)
#define log_info(...) log_at(LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) log_at(LEVEL_DEBUG, __VA_ARGS__)
