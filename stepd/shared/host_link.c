#include "stepd/shared/host_link.h"

#include "common/alloc.h"
#include "common/file.h"

#include <string.h>
#include <sys/socket.h>

bool host_send(int socket, struct host_message message)
{
    size_t size = offsetof(struct host_message, text) + strlen(message.text);
    return TEMP_FAILURE_RETRY(send(socket, &message, size, MSG_NOSIGNAL)) >= 0;
}

int host_receive(int socket, struct host_message *message)
{
    *message = (struct host_message){ 0 };
    ssize_t size = recv(socket, message, sizeof *message - 1, MSG_DONTWAIT);
    return size > 0 ? 1 : size < 0 && errno == EAGAIN ? 0 : -1;
}

char *host_state_path(const char *run_dir, struct step_id id)
{
    return xasprintf("%s/hosts/%s", run_dir, step_id_name(id).text);
}

char *host_socket_path(const char *run_dir, struct step_id id)
{
    return xasprintf("%s/hosts/%s.sock", run_dir, step_id_name(id).text);
}

char *host_spec_path(const char *run_dir, struct step_id id)
{
    return xasprintf("%s/hosts/%s.spec", run_dir, step_id_name(id).text);
}

bool host_read_state(const char *run_dir, struct step_id id, struct host_state *state)
{
    AUTO_FREE char *path = host_state_path(run_dir, id);
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
    *state = (struct host_state){ 0 };
    bool is_read = file >= 0 && read(file, state, sizeof *state) == sizeof *state;
    state->plugin[sizeof state->plugin - 1] = state->call[sizeof state->call - 1] = '\0';
    return is_read;
}

char *host_whereabouts(const struct host_state *state)
{
    return *state->plugin ? xasprintf(" in %s of %s", state->call, state->plugin) : xstrdup("");
}

void host_add_arguments(struct strv *argv, const char *mode, const struct stack_spec *stack)
{
    strv_add(argv, mode);
    strv_take(argv, xasprintf("%u", stack->log_level));
    strv_add(argv, stack->slurm_conf);
    strv_add(argv, stack->folders);
    strv_add_all(argv, &stack->plugins);
}
