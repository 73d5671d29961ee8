#include "stepd/confine/confine.h"

#include "common/text.h"

#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

struct trapped_call {
    int number;
    char name[24]; /* in place: a pointer would cost each shepherd a page of relocations */
};

/* `instructions` and `trapped_calls`, made from filter.host.c at build time. */
#include "stepd/confine/filter.inc"

static const int KEPT_CAPABILITIES[] = {
    CAP_KILL, CAP_SETUID, /* for setfsuid, to write a notice as the user */
    CAP_SYS_PTRACE,       /* to see the tasks where /proc has hidepid */
    CAP_BPF,              /* to read the witness before Linux 5.19 */
};

static char step_title[sizeof(struct phrase)];

static struct iovec part(const char *text)
{
    return (struct iovec){ (void *)text, strlen(text) };
}

/* To the daemon this is a crash like any other. */
static void on_trap(UNUSED int number, siginfo_t *info, UNUSED void *context)
{
    const char *name = "of another architecture";
    for (size_t i = 0; i < COUNT_OF(trapped_calls); i++)
        if (trapped_calls[i].number == info->si_syscall)
            name = trapped_calls[i].name;
    struct iovec line[] = { part("error: "), part(step_title),
                            part(": its shepherd made the forbidden system call "), part(name),
                            part("\n") };
    UNUSED ssize_t written = writev(STDERR_FILENO, line, COUNT_OF(line));
    raise(SIGKILL);
}

static int drop_capabilities(struct err *err)
{
    struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct had[_LINUX_CAPABILITY_U32S_3], kept[COUNT_OF(had)] = { 0 };
    if (syscall(SYS_capget, &header, had) < 0)
        return err_set(err, errno, "read the capabilities");
    for (size_t i = 0; i < COUNT_OF(KEPT_CAPABILITIES); i++) {
        int word = CAP_TO_INDEX(KEPT_CAPABILITIES[i]);
        kept[word].permitted |= had[word].permitted & CAP_TO_MASK(KEPT_CAPABILITIES[i]);
        kept[word].effective = kept[word].permitted;
    }
    return syscall(SYS_capset, &header, kept) < 0 ? err_set(err, errno, "drop capabilities") : 0;
}

int confine(const char *title, struct err *err)
{
    text_copy(step_title, sizeof step_title, title);
    sigaction(SIGSYS, &(struct sigaction){ .sa_sigaction = on_trap, .sa_flags = SA_SIGINFO }, NULL);
    if (drop_capabilities(err) < 0)
        return -1;
    struct sock_fprog filter = { COUNT_OF(instructions), (struct sock_filter *)instructions };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) < 0)
        return err_set(err, errno, "install the seccomp filter");
    return 0;
}
