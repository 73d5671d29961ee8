/* The shepherd's own lines in the step's stderr. */
#include "stepd/shepherd.h"

#include "common/alloc.h"
#include "common/file.h"

#include <poll.h>
#include <string.h>
#include <sys/fsuid.h>

void notice_write(struct shepherd *shepherd, const char *line)
{
    if (shepherd->stderr_fd < 0 && shepherd->relay)
        relay_notice(shepherd->relay, line);
    /* The user may have named a FIFO that nobody reads. */
    struct pollfd room = { shepherd->stderr_fd, POLLOUT };
    if (poll(&room, 1, 0) != 1 || room.revents != POLLOUT)
        return;
    AUTO_FREE char *text = xasprintf("%s\n", line);
    setfsuid(shepherd->facts.accepted.uid); /* root's write would, for one, keep a setuid bit */
    write_all(shepherd->stderr_fd, text, strlen(text));
    setfsuid(geteuid());
}
