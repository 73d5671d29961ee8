#include "common/process.h"

#include "common/file.h"
#include "common/text.h"

#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
    KERNEL_PF_FORKNOEXEC = 0x40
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

/* Fields 9 and 22 of /proc/PID/stat. The name before them may hold anything, brackets too. */
static int read_stat(pid_t pid, unsigned *flags, uint64_t *start_time)
{
    char path[32];
    struct err ignored;
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    AUTO_FREE char *text = file_read(AT_FDCWD, path, 4 * KIB, NULL, &ignored);
    const char *rest = text ? strrchr(text, ')') : NULL;
    const char *layout =
        ") %*s %*s %*s %*s %*s %*s %u %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %" SCNu64;
    return rest && sscanf(rest, layout, flags, start_time) == 2 ? 0 : -1;
}

int process_start_time(pid_t pid, uint64_t *start_time)
{
    unsigned flags;
    return read_stat(pid, &flags, start_time);
}

int process_open_pid(pid_t pid)
{
    return syscall(SYS_pidfd_open, pid, 0);
}

int process_open(pid_t pid, uint64_t start_time)
{
    AUTO_CLOSE int pidfd = process_open_pid(pid);
    if (pidfd < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM))
        return -1;
    uint64_t found;
    errno = 0;
    if (pidfd >= 0 && process_start_time(pid, &found) == 0 && found == start_time)
        return take_fd(&pidfd);
    if (errno != EMFILE && errno != ENFILE)
        errno = ESRCH;
    return -1;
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
    return fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK ? lock.l_pid : 0;
}

int process_open_lock_holder(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    pid_t holder = lock_holder(fd);
    AUTO_CLOSE int pidfd = holder ? process_open_pid(holder) : -1;
    return pidfd >= 0 && lock_holder(fd) == holder ? take_fd(&pidfd) : -1;
}

int process_signal(int pidfd, int signal)
{
    return syscall(SYS_pidfd_send_signal, pidfd, signal, NULL, 0);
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
    /* The system call, unlike libc's waitid, gives the usage. */
    if (syscall(SYS_waitid, P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT, &usage) < 0 ||
        !info.si_pid)
        return false;
    unsigned flags = 0;
    *end = (struct child_end){ .pid = info.si_pid,
                               .status = wait_status(&info),
                               .max_rss = usage.ru_maxrss * KIB };
    read_stat(end->pid, &flags, &end->start_time);
    end->reached_exec = !(flags & KERNEL_PF_FORKNOEXEC);
    return true;
}

void child_reap(pid_t pid)
{
    waitpid(pid, NULL, WNOHANG);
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
