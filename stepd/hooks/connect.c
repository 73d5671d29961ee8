/* `connect IDENTITY PATH`: connects to a local socket as a user, and hands the daemon the result.
 */
#include "common/unix_socket.h"
#include "stepd/control.h"
#include "stepd/hooks/hook.h"
#include "stepd/hooks/kinds.h"

#include <sys/socket.h>

int hook_connect(char **arguments, struct err *err)
{
    if (hook_become_user(arguments[0], err) < 0)
        return -1;
    AUTO_CLOSE int fd = unix_connect(arguments[1], SOCK_STREAM, err);
    int32_t error = fd < 0 ? err->code : 0;
    unix_send(CONTROL_FD, &(struct iovec){ &error, sizeof error }, 1, fd);
    return 0;
}
