/* Whether the daemon runs and answers, and with which configuration. */
#include "common/unix_socket.h"
#include "slurmd/conf/node.h"
#include "slurmd/doctor/exams.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

enum {
    FEW_DESCRIPTORS = 4096
};

static const char REQUEST[] = "{\"command\":\"status\"}\n";

struct daemon_state daemon_ask(const char *socket)
{
    struct daemon_state daemon = { DAEMON_SILENT };
    check_begin(CHECK_DAEMON, GRADE_FAILED, socket, "look for a hung disk or mount under it");
    AUTO_CLOSE int fd = unix_connect(socket, SOCK_STREAM, &daemon.err);
    if (fd < 0) {
        daemon.life = daemon.err.code == EAGAIN ? DAEMON_SILENT : DAEMON_ABSENT;
        return daemon;
    }
    struct timeval timeout = { answer_seconds };
    fcntl(fd, F_SETFL, 0);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    send(fd, REQUEST, strlen(REQUEST), MSG_NOSIGNAL);
    AUTO_FCLOSE FILE *reply = fdopen(take_fd(&fd), "r");
    daemon.status = reply ? json_loadf(reply, JSON_DISABLE_EOF_CHECK, NULL) : NULL;
    if (daemon.status)
        daemon.life = DAEMON_ANSWERS;
    else
        err_fill(&daemon.err, 0, "%s gave no answer within %d s", socket, answer_seconds);
    return daemon;
}

static void check_descriptors(const struct daemon_state *daemon)
{
    json_t *limit = json_object_get(daemon->status, "open_file_limit");
    if (!limit || json_integer_value(limit) >= FEW_DESCRIPTORS)
        return;
    check_add(CHECK_DAEMON, GRADE_WARNING, "it may open only %lld files, and a task takes six",
              json_integer_value(limit));
    check_remedy(CHECK_DAEMON, "raise the hard limit, as with LimitNOFILE=131072, and restart it");
}

void examine_daemon(const struct daemon_state *daemon)
{
    json_t *hash = json_object_get(daemon->status, "conf_hash");
    if (daemon->life == DAEMON_ABSENT) {
        check_warn(CHECK_DAEMON, "drover-slurmd is not running: %s", daemon->err.text);
        check_remedy(CHECK_DAEMON, "start it once no check fails");
    } else if (daemon->life == DAEMON_SILENT) {
        check_fail(CHECK_DAEMON, "drover-slurmd is stopped or stuck: %s", daemon->err.text);
        check_remedy(CHECK_DAEMON, "kill it and start it again; running jobs are taken up again");
    } else if (hash && json_integer_value(hash) != node.conf->hash) {
        check_warn(CHECK_DAEMON, "drover-slurmd runs, but %s has changed since it was read",
                   node.conf->path);
        check_remedy(CHECK_DAEMON, "run `scontrol reconfigure`, or send the daemon SIGHUP");
    } else {
        check_ok(CHECK_DAEMON, "drover-slurmd runs and answers");
    }
    check_descriptors(daemon);
}
