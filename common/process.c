#include "common/process.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/log.h"
#include "common/text.h"

#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
    KERNEL_PF_FORKNOEXEC = 0x40,
    KERNEL_P_PIDFD = 3, /* glibc has it from 2.36 */
};

int read_boot_id(char id[BOOT_ID_SIZE], struct err *err)
{
    AUTO_FREE char *text = file_read(AT_FDCWD, "/proc/sys/kernel/random/boot_id", KIB, NULL, err);
    if (!text)
        return -1;
    text[strcspn(text, "\n")] = '\0';
    text_copy(id, BOOT_ID_SIZE, text);
    return 0;
}

int compare_pids(const void *a, const void *b)
{
    return *(const pid_t *)a - *(const pid_t *)b;
}

static int fail(int code)
{
    errno = code;
    return -1;
}

static char *read_proc(pid_t pid, const char *file)
{
    char path[32];
    struct err err;
    snprintf(path, sizeof path, "/proc/%d/%s", pid, file);
    char *text = file_read(AT_FDCWD, path, MIB, NULL, &err);
    if (!text)
        errno = err.code == ENOENT ? ESRCH : err.code;
    return text;
}

/* Fields 4, 5, 9 and 22 of /proc/PID/stat. The name before them may hold anything, brackets too. */
static int read_stat(pid_t pid, unsigned *flags, struct lineage *lineage)
{
    AUTO_FREE char *text = read_proc(pid, "stat");
    if (!text)
        return -1;
    const char *rest = strrchr(text, ')');
    const char *layout =
        ") %*s %d %d %*s %*s %*s %u %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %" SCNu64;
    if (!rest ||
        sscanf(rest, layout, &lineage->parent, &lineage->group, flags, &lineage->start_time) != 4)
        return fail(EBADMSG);
    return 0;
}

int process_lineage(pid_t pid, struct lineage *lineage)
{
    unsigned flags;
    return read_stat(pid, &flags, lineage);
}

int process_start_time(pid_t pid, uint64_t *start_time)
{
    struct lineage lineage;
    if (process_lineage(pid, &lineage) < 0)
        return -1;
    *start_time = lineage.start_time;
    return 0;
}

/* Only its owner may open the file, and a confined shepherd cannot override that. */
static char *read_io_as_owner(pid_t pid)
{
    struct stat file;
    AUTO_FREE char *path = xasprintf("/proc/%d/io", pid);
    if (stat(path, &file) < 0)
        return NULL;
    uid_t own = setfsuid(file.st_uid);
    char *text = read_proc(pid, "io");
    setfsuid(own);
    return text;
}

int process_traffic(pid_t pid, struct traffic *traffic)
{
    AUTO_FREE char *text = read_proc(pid, "io");
    if (!text && errno == EACCES)
        text = read_io_as_owner(pid);
    if (!text)
        return -1;
    int found =
        sscanf(text, "rchar: %" SCNu64 " wchar: %" SCNu64, &traffic->read, &traffic->written);
    return found == 2 ? 0 : fail(EBADMSG);
}

int process_address_space(pid_t pid, uint64_t *bytes)
{
    AUTO_FREE char *text = read_proc(pid, "statm");
    if (!text)
        return -1;
    *bytes = strtoull(text, NULL, 10) * getpagesize();
    return 0;
}

/* EINVAL and ENOENT mean that the number names a thread, or only a process group or a session. */
int process_open_pid(pid_t pid)
{
    int pidfd = syscall(SYS_pidfd_open, pid, 0);
    return pidfd < 0 && (errno == EINVAL || errno == ENOENT) ? fail(ESRCH) : pidfd;
}

int process_open(pid_t pid, uint64_t start_time)
{
    AUTO_CLOSE int pidfd = process_open_pid(pid);
    uint64_t found;
    if (pidfd < 0)
        return -1;
    if (process_start_time(pid, &found) == 0)
        return found == start_time ? take_fd(&pidfd) : fail(ESRCH);
    /* /proc may hide a process. The pidfd does not. */
    int unread = errno == ESRCH ? ENOENT : errno;
    return process_signal(pidfd, 0) < 0 && errno == ESRCH ? -1 : fail(unread);
}

int process_signal(int pidfd, int signal)
{
    return syscall(SYS_pidfd_send_signal, pidfd, signal, NULL, 0);
}

int process_await(pid_t pid, uint32_t seconds)
{
    AUTO_CLOSE int pidfd = process_open_pid(pid);
    if (pidfd < 0)
        return errno == ESRCH ? 0 : -1;
    struct timespec limit = { .tv_sec = seconds };
    int ended = TEMP_FAILURE_RETRY(
        ppoll(&(struct pollfd){ pidfd, POLLIN }, 1, seconds ? &limit : NULL, NULL));
    return ended == 0 ? fail(ETIMEDOUT) : MIN(ended, 0);
}

int process_lock_file(const char *path, struct err *err)
{
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0 || fcntl(fd, F_SETLK, &(struct flock){ .l_type = F_WRLCK }) < 0)
        return err_set(err, errno, "lock %s", path);
    take_fd(&fd);
    return 0;
}

static pid_t lock_holder(int fd)
{
    struct flock lock = { .l_type = F_WRLCK };
    if (fcntl(fd, F_GETLK, &lock) < 0)
        return -1;
    return lock.l_type == F_UNLCK ? fail(ESRCH) : lock.l_pid;
}

int process_open_lock_holder(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? fail(ESRCH) : -1;
    pid_t holder = lock_holder(fd);
    AUTO_CLOSE int pidfd = holder < 0 ? -1 : process_open_pid(holder);
    pid_t still = pidfd < 0 ? -1 : lock_holder(fd);
    if (still < 0)
        return -1;
    return still == holder ? take_fd(&pidfd) : fail(EAGAIN);
}

void process_kill_lock_holder(const char *path)
{
    AUTO_CLOSE int holder = process_open_lock_holder(path);
    if ((holder < 0 || process_signal(holder, SIGKILL) < 0) && errno != ESRCH)
        log_error("kill the process that holds %s: %m", path);
}

static int wait_status(const siginfo_t *info)
{
    if (info->si_code == CLD_EXITED)
        return W_EXITCODE(info->si_status, 0);
    return info->si_status | (info->si_code == CLD_DUMPED ? WCOREFLAG : 0);
}

bool child_peek(struct child_end *end)
{
    siginfo_t info = { 0 };
    struct rusage usage;
    for (;;) {
        /* The system call, unlike libc's waitid, gives the usage. */
        if (syscall(SYS_waitid, P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT, &usage) < 0 ||
            !info.si_pid)
            return false;
        if (info.si_code != CLD_TRAPPED)
            break;
        /* A child that has called PTRACE_TRACEME shows its stops here too. */
        waitid(P_PID, info.si_pid, &info, WSTOPPED | WNOHANG);
    }
    unsigned flags = 0;
    *end = (struct child_end){ .pid = info.si_pid,
                               .status = wait_status(&info),
                               .max_rss = usage.ru_maxrss * KIB };
    struct lineage lineage = { 0 };
    read_stat(end->pid, &flags, &lineage);
    end->start_time = lineage.start_time;
    end->has_traffic = process_traffic(end->pid, &end->traffic) == 0;
    end->reached_exec = !(flags & KERNEL_PF_FORKNOEXEC);
    return true;
}

void child_reap(pid_t pid)
{
    waitpid(pid, NULL, WNOHANG);
}

void child_reap_by_pidfd(int pidfd)
{
    waitid((idtype_t)KERNEL_P_PIDFD, pidfd, &(siginfo_t){ 0 }, WEXITED | WNOHANG);
}

/* Whether a set of signals in /proc/PID/status has that one. */
static bool set_has(const char *status, const char *key, int signal)
{
    const char *set = strstr(status, key);
    return set && strtoull(set + strlen(key), NULL, 16) >> (signal - 1) & 1;
}

bool child_was_killed(pid_t pid)
{
    AUTO_FREE char *status = read_proc(pid, "status");
    return status && set_has(status, "\nShdPnd:", SIGKILL);
}

bool process_is_held_by_debugger(pid_t pid)
{
    AUTO_FREE char *status = read_proc(pid, "status");
    return status && strstr(status, "\nState:\tZ") && !strstr(status, "\nTracerPid:\t0\n");
}

static bool is_in_sigwait(pid_t pid)
{
    AUTO_FREE char *call = read_proc(pid, "syscall");
    return call && strtol(call, NULL, 10) == SYS_rt_sigtimedwait;
}

/* While a process is in sigwait, the signals that it waits for do not show as blocked. */
bool process_takes_default_action(pid_t pid, int signal)
{
    AUTO_FREE char *status = is_in_sigwait(pid) ? NULL : read_proc(pid, "status");
    return status && !set_has(status, "\nSigBlk:", signal) &&
           !set_has(status, "\nSigIgn:", signal) && !set_has(status, "\nSigCgt:", signal) &&
           !is_in_sigwait(pid);
}

void reset_signals(void)
{
    sigset_t none;
    sigemptyset(&none);
    /* posix_spawn leaves libc's own two signals ignored, and libc will not touch them. */
    static const struct sigaction by_default;
    for (int number = 1; number < NSIG; number++)
        syscall(SYS_rt_sigaction, number, &by_default, NULL, (NSIG - 1) / CHAR_BIT);
    sigprocmask(SIG_SETMASK, &none, NULL);
}
