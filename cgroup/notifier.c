/* On v2 inotify would do too, but its instances are few. */
#include "cgroup/notifier.h"

#include "cgroup/cgroupfs.h"
#include "common/alloc.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

int notifier_open(struct notifier *notifier, const char *cgroup, const char *file, struct err *err)
{
    AUTO_CLOSE int events = cgroupfs_open(cgroup, file, err);
    if (events < 0)
        return -1;
    AUTO_CLOSE int epoll = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event change = { .events = EPOLLPRI };
    if (epoll < 0 || epoll_ctl(epoll, EPOLL_CTL_ADD, events, &change) < 0)
        return err_set(err, errno, "watch %s/%s", cgroup, file);
    *notifier = (struct notifier){ .ready = take_fd(&epoll), .file = take_fd(&events) };
    return 0;
}

int notifier_add_v1(struct notifier *notifier, const char *cgroup, const char *file,
                    const char *arguments, struct err *err)
{
    AUTO_CLOSE int events = cgroupfs_open(cgroup, file, err);
    if (events < 0)
        return -1;
    if (notifier->ready < 0 && (notifier->ready = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return err_set(err, errno, "eventfd");
    AUTO_FREE char *request = xasprintf("%d %d %s", notifier->ready, events, arguments);
    return cgroupfs_write(cgroup, "cgroup.event_control", request, err);
}

bool notifier_read(const struct notifier *notifier, const char *key, uint64_t *value)
{
    char text[512];
    ssize_t size = pread(notifier->file, text, sizeof text - 1, 0);
    if (size < 0)
        return false;
    text[size] = '\0';
    *value = cgroupfs_field(text, key);
    return true;
}

void notifier_close(struct notifier *notifier)
{
    close_fd(&notifier->ready);
    close_fd(&notifier->file);
}
