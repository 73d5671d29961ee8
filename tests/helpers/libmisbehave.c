/* Preloaded, it makes a process do what no shepherd should: SIGURG and SIGWINCH each make a call.
 */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static void trace(int number)
{
    (void)number;
    syscall(SYS_ptrace, -1, 0, 0, 0);
}

static void ask_priority(int number)
{
    (void)number;
    int failed = syscall(SYS_getpriority, 0, 0) < 0 && errno == ENOSYS;
    const char *line = failed ? "getpriority: ENOSYS\n" : "getpriority: allowed\n";
    if (write(STDERR_FILENO, line, strlen(line)) < 0)
        _exit(1);
}

__attribute__((constructor)) static void install(void)
{
    signal(SIGURG, trace);
    signal(SIGWINCH, ask_priority);
}
