#include "slurmd/scripts/plugins.h"

#include "common/alloc.h"
#include "common/loop.h"
#include "slurmd/conf/node.h"
#include "slurmd/controller/drain.h"
#include "slurmd/scripts/spawn.h"

#include <poll.h>
#include <sys/socket.h>

enum {
    START_SECONDS = 30,
    STOP_SECONDS = 5
};

static int calls = HOST_HAS_PROLOG | HOST_HAS_EPILOG;
static ev_io link_to_host;
static bool is_starting, is_leaving;

void plugins_describe(struct stack_spec *stack)
{
    strv_add_all(&stack->plugins, &node.conf->plugins);
    stack->folders = xstrdup(node.conf->plugin_folders);
    stack->slurm_conf = xstrdup(node.conf->path);
    stack->log_level = log_get_level();
}

static void add_arguments(struct strv *argv, const char *mode)
{
    struct step_spec spec = { 0 };
    plugins_describe(&spec.host.stack);
    host_add_arguments(argv, mode, &spec.host.stack);
    spec_clear(&spec);
}

bool plugins_have(int call)
{
    return node.conf->plugins.count && calls & call;
}

void plugins_add_command(struct step_spec *spec, int call)
{
    if (!plugins_have(call))
        return;
    strv_take(&spec->first_command, xasprintf("%s/" HOST_PROGRAM, node.program_dir));
    add_arguments(&spec->first_command, call == HOST_HAS_PROLOG ? "--prolog" : "--epilog");
}

static int take_first_word(struct err *err)
{
    struct host_message message;
    int got = host_receive(link_to_host.fd, &message);
    is_starting = false;
    if (got > 0 && message.kind == HOST_READY) {
        calls = message.value;
        return 0;
    }
    io_close(&link_to_host);
    return err_set(err, 0, "%s",
                   got > 0 ? message.text
                   : got   ? "a SPANK plugin crashed at its start; the log names it"
                           : "a SPANK plugin hangs at its start; try `drover doctor`");
}

static void on_link(struct ev_loop *loop, ev_io *io, int events);

static int spawn_host(struct err *err)
{
    AUTO_STRV struct strv argv = { 0 };
    add_arguments(&argv, "--daemon");
    int fd = spawn_program(HOST_PROGRAM, (const char *const *)argv.items, err);
    if (fd < 0)
        return -1;
    is_starting = true;
    ev_io_init(&link_to_host, on_link, fd, EV_READ);
    ev_io_start(main_loop(), &link_to_host);
    return 0;
}

static void start_anew(void)
{
    struct err err;
    io_close(&link_to_host);
    is_leaving = false;
    if (node.conf->plugins.count && spawn_host(&err) < 0)
        drain_node_for(&err);
}

static void on_link(UNUSED struct ev_loop *loop, UNUSED ev_io *io, UNUSED int events)
{
    struct err err;
    if (is_leaving) {
        start_anew();
    } else if (!is_starting) {
        log_error("the host of the daemon's plugins died; a reload starts another");
        io_close(&link_to_host);
    } else if (take_first_word(&err) < 0) {
        drain_node_for(&err);
    }
}

static void await_host(int seconds)
{
    TEMP_FAILURE_RETRY(poll(&(struct pollfd){ link_to_host.fd, POLLIN }, 1, 1000 * seconds));
}

int plugins_start(struct err *err)
{
    if (!node.conf->plugins.count)
        return 0;
    if (spawn_host(err) < 0)
        return -1;
    await_host(START_SECONDS);
    return take_first_word(err);
}

/* The new host starts when the old has left, or else at the next reload. */
void plugins_renew(void)
{
    calls = HOST_HAS_PROLOG | HOST_HAS_EPILOG;
    if (is_leaving || is_starting || !ev_is_active(&link_to_host)) {
        start_anew();
        return;
    }
    is_leaving = true;
    shutdown(link_to_host.fd, SHUT_WR);
}

void plugins_stop(void)
{
    if (!ev_is_active(&link_to_host))
        return;
    shutdown(link_to_host.fd, SHUT_WR);
    await_host(STOP_SECONDS);
}
