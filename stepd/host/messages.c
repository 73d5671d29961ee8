/* What plugins log. Errors and slurm_spank_log also go to the user, while there is a way. */
#include "common/alloc.h"
#include "common/file.h"
#include "common/log.h"
#include "stepd/host/host.h"
#include "stepd/shared/stock_words.h"

#include <string.h>

static int user = -1, node_log = -1;

void messages_tell_user_on(int fd)
{
    user = fd;
}

static void write_to_node_log(UNUSED enum log_level level, const char *line)
{
    write_all(node_log, line, strlen(line));
}

void messages_keep_log(void)
{
    node_log = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    log_set_sink(write_to_node_log);
}

static void tell_user(const char *prefix, const char *text)
{
    struct host_message message = { HOST_NOTICE };
    AUTO_FREE char *line = *prefix ? stock_line(&host.spec.accepted.accepted, "%s%s", prefix, text)
                                   : xstrdup(text_escape(message.text, sizeof message.text, text));
    text_copy(message.text, sizeof message.text, line);
    if (user == STDERR_FILENO)
        dprintf(user, "%s\n", line);
    else
        host_send(user, message);
}

/* `prefix` is NULL for what the user is not to see. */
static void say(enum log_level level, const char *prefix, const char *format, va_list arguments)
{
    int error = errno;
    AUTO_FREE char *text = xvasprintf(format, arguments);
    struct step_id id = host.spec.accepted.accepted.id;
    for (char *rest = text, *line; (line = strtok_r(rest, "\n", &rest));) {
        log_at(level, "%s%s%s", id.job ? step_id_title(id).text : "", id.job ? ": " : "", line);
        if (prefix && user >= 0)
            tell_user(prefix, line);
    }
    errno = error;
}

#define SAYING(name, level, prefix)                                                                \
    void name(const char *format, ...)                                                             \
    {                                                                                              \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        say(level, prefix, format, arguments);                                                     \
        va_end(arguments);                                                                         \
    }

SAYING(slurm_error, LEVEL_ERROR, "error: ")
SAYING(slurm_spank_log, LEVEL_INFO, "")
SAYING(slurm_info, LEVEL_INFO, NULL)
SAYING(slurm_verbose, LEVEL_DEBUG, NULL)
SAYING(slurm_debug, LEVEL_DEBUG, NULL)

/* drover's log has no level as fine as these. */
void slurm_debug2(UNUSED const char *format, ...)
{
}

void slurm_debug3(UNUSED const char *format, ...)
{
}
