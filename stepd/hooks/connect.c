/* `connect IDENTITY PATH`: connects to a local socket as a user, and hands it to the daemon. */
#include "common/unix_socket.h"
#include "stepd/hooks/hook.h"
#include "stepd/hooks/kinds.h"

#include <sys/socket.h>

enum {
    PATIENCE_SECONDS = 10 /* the path may be on a file system that hangs */
};

int hook_connect(char **arguments, struct err *err)
{
    if (hook_die_after(PATIENCE_SECONDS, err) < 0 || hook_become_user(arguments[0], err) < 0)
        return -1;
    AUTO_CLOSE int fd = unix_connect(arguments[1], SOCK_STREAM, err);
    hook_answer(fd < 0 ? err->code : 0, fd);
    return 0;
}
