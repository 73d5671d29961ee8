#include "cli/connection.h"

#include "cli/exit_codes.h"
#include "cli/show.h"
#include "common/alloc.h"
#include "common/unix_socket.h"

#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <sys/socket.h>

enum {
    TIMEOUT_SECONDS = 10,
    RETRY_MICROSECONDS = 2000,
};

static const char ANY_SOCKET[] = "/run/drover/*.sock";

void fail(int exit_code, const char *format, ...)
{
    char safe[2048];
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    fflush(stdout);
    fprintf(stderr, "drover: %s\n", text_escape(safe, sizeof safe, text));
    exit(exit_code);
}

/* Among several nodes on one machine: the one that this job runs on, or else the host's. */
static char *socket_of_own_node(void)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    host[strcspn(host, ".")] = '\0';
    const char *name = getenv("SLURMD_NODENAME");
    return xasprintf("/run/drover/%s.sock", name ? name : host);
}

bool connection_has_daemon(void)
{
    __attribute__((cleanup(globfree))) glob_t found = { 0 };
    return glob(ANY_SOCKET, 0, NULL, &found) == 0;
}

static char *default_socket(void)
{
    __attribute__((cleanup(globfree))) glob_t found = { 0 };
    AUTO_FREE char *own = socket_of_own_node();
    if (glob(ANY_SOCKET, 0, NULL, &found) != 0)
        fail(EXIT_NO_ANSWER, "drover-slurmd is not running: /run/drover has no socket; "
                             "`drover doctor` checks what it needs");
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (found.gl_pathc == 1 || strcmp(found.gl_pathv[i], own) == 0)
            return xstrdup(found.gl_pathv[i]);
    fail(EXIT_USAGE, "%zu nodes share this machine; pick one, as in --socket %s", found.gl_pathc,
         found.gl_pathv[0]);
}

/* EAGAIN means that others have filled the queue of connections. */
static int connect_to(const char *path)
{
    struct err err;
    for (int waited = 0;; waited += RETRY_MICROSECONDS) {
        int fd = unix_connect(path, SOCK_STREAM, &err);
        if (fd >= 0)
            return fd;
        if (err.code != EAGAIN || waited > TIMEOUT_SECONDS * 1000000)
            fail(EXIT_NO_ANSWER, "cannot %s; is drover-slurmd running?", err.text);
        usleep(RETRY_MICROSECONDS);
    }
}

FILE *connection_ask(const char *path, const json_t *request, bool wait_for_ever)
{
    AUTO_FREE char *chosen = path ? xstrdup(path) : default_socket();
    AUTO_FREE char *text = json_dumps(request, JSON_COMPACT);
    AUTO_FREE char *line = xasprintf("%s\n", text);
    struct timeval timeout = { wait_for_ever ? 0 : TIMEOUT_SECONDS };
    int fd = connect_to(chosen);
    FILE *connection = fdopen(fd, "r");
    if (!connection || fcntl(fd, F_SETFL, 0) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) < 0)
        fail(EXIT_NO_ANSWER, "cannot use %s: %m", chosen);
    send(fd, line, strlen(line), MSG_NOSIGNAL); /* if it fails, a refusal waits to be read */
    return connection;
}

char *daemon_program(void)
{
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    if (!self)
        fail(EXIT_NO_ANSWER, "cannot find this program: %m");
    return xasprintf("%s/drover-slurmd", dirname(self));
}

FILE *connection_ask_cluster(const char *job)
{
    AUTO_FREE char *program = daemon_program();
    int ends[2];
    pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    if (child == 0 && dup2(ends[1], STDOUT_FILENO) >= 0)
        execl(program, program, "--ask-cluster", job, NULL);
    FILE *connection = child > 0 ? fdopen(ends[0], "r") : NULL;
    if (!connection)
        fail(EXIT_NO_ANSWER, "cannot run %s: %m", program);
    close(ends[1]);
    return connection;
}

static int exit_code_for(const char *code)
{
    if (strcmp(code, "not_found") == 0)
        return EXIT_NOT_FOUND;
    return strcmp(code, "bad_request") == 0 ? EXIT_USAGE : EXIT_NO_ANSWER;
}

json_t *connection_read(FILE *connection)
{
    AUTO_FREE char *line = NULL;
    ssize_t length;
    do { /* with a timeout set, a read is not restarted after Ctrl-Z */
        clearerr(connection);
        errno = 0;
        length = getline(&line, &(size_t){ 0 }, connection);
    } while (length < 0 && errno == EINTR);
    if (length < 0 && errno == EAGAIN)
        fail(EXIT_NO_ANSWER, "the daemon did not answer in %d s; is it stopped?", TIMEOUT_SECONDS);
    if (length <= 0 || line[length - 1] != '\n')
        fail(EXIT_NO_ANSWER, "the daemon closed the connection");
    json_error_t error;
    json_t *reply = json_loadb(line, length, 0, &error);
    if (!reply)
        fail(EXIT_NO_ANSWER, "the daemon's answer is not JSON: %s", error.text);
    if (has(reply, "error"))
        fail(exit_code_for(text_in(reply, "code")), "%s", text_in(reply, "error"));
    return reply;
}
