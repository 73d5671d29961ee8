#include "slurmd/steps/x11.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/loop.h"
#include "common/quota.h"
#include "common/unix_socket.h"
#include "slurmd/conf/node.h"
#include "slurmd/jobs/job.h"
#include "slurmd/scripts/spawn.h"
#include "slurmd/steps/x11_signer.h"
#include "stepd/shared/hook_link.h"
#include "stepd/shared/stock_words.h"
#include "stepd/shared/x11_link.h"

#include <netinet/in.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <utlist.h>

enum {
    FORWARD_ALL = 1,
    FORWARD_BATCH = 2,
    FORWARD_FIRST = 4,
    FORWARD_LAST = 8,
    FIRST_DISPLAY = 20,
    LAST_DISPLAY = 99,
    MAX_TRIES = 2,
};

static const double LEAST_PAUSE = 1; /* between two hooks, in seconds */

static struct display {
    struct step_id id;
    struct step_spec spec;
    int sockets[2]; /* -1 while only an earlier daemon's hook has them */
    struct x11_signer *signer;
    ev_io hook;
    double started_at;
    unsigned tries;
    bool is_settled;
    char *trouble;
    struct display *next;
} * displays;

static struct display *find(struct step_id id)
{
    struct display *display = displays;
    while (display && (display->id.job != id.job || display->id.restart != id.restart))
        display = display->next;
    return display;
}

static char *path_in(struct step_id id, const char *name)
{
    return xasprintf("%s/x11/%s%s", node.run_dir, step_id_name(id).text, name);
}

/* The one for IPv6 never listens. It keeps others from being "localhost" and taking the cookie. */
static bool take_port(uint32_t number, int sockets[2])
{
    uint16_t port = htons(X11_PORT_OF_DISPLAY_0 + number);
    struct sockaddr_in four = { AF_INET, port, { htonl(INADDR_LOOPBACK) } };
    struct sockaddr_in6 six = { AF_INET6, port, .sin6_addr = IN6ADDR_LOOPBACK_INIT };
    AUTO_CLOSE int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    AUTO_CLOSE int guard = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
        bind(listener, (struct sockaddr *)&four, sizeof four) < 0 ||
        listen(listener, SOMAXCONN) < 0 ||
        (bind(guard, (struct sockaddr *)&six, sizeof six) < 0 && errno == EADDRINUSE))
        return false;
    sockets[0] = take_fd(&listener);
    sockets[1] = take_fd(&guard);
    return true;
}

static struct display *add(struct step_id id)
{
    struct display *display = NEW(struct display);
    *display = (struct display){ id, .sockets = { -1, -1 } };
    LL_PREPEND(displays, display);
    return display;
}

bool x11_is_wanted(uint16_t flags, uint32_t rank, uint32_t node_count)
{
    return flags & FORWARD_ALL || (flags & (FORWARD_BATCH | FORWARD_FIRST) && rank == 0) ||
           (flags & FORWARD_LAST && rank == node_count - 1);
}

static char *name_authority(const char *home)
{
    if (node.conf->x11_at_home)
        return home ? xasprintf("%s/.Xauthority", home) : xstrdup("");
    return xasprintf("%s/.Xauthority-%s", node.conf->tmp_fs, text_nonce().text);
}

void x11_open(struct step_spec *spec, const struct x11_forwarding *wish, const char *home)
{
    const struct placement *place = &spec->placement.placement;
    struct step_id id = spec->accepted.accepted.id;
    if (!node.conf->forwards_x11 ||
        !x11_is_wanted(wish->flags, place->node_rank, place->node_count))
        return;
    struct display *display = add(id);
    uint32_t number = FIRST_DISPLAY;
    while (number <= LAST_DISPLAY && !take_port(number, display->sockets))
        number++;
    if (number > LAST_DISPLAY) {
        display->trouble = xstrdup("all of the node's displays are in use");
        display->is_settled = true;
        return;
    }
    spec->x11 = (struct x11_spec){ number,
                                   name_authority(home),
                                   node.conf->x11_at_home,
                                   xstrndup(wish->cookie ?: "", KIB),
                                   xstrndup(wish->alloc_host ?: "", KIB),
                                   xstrndup(wish->target ?: "", KIB),
                                   wish->alloc_port,
                                   wish->target_port };
    display->spec.x11 = (struct x11_spec){ number, xstrdup(spec->x11.authority) };
    AUTO_FREE char *folder = path_in(id, "");
    make_folders(folder, 0700, &(struct err){ 0 }); /* or its hook fails */
}

static void settle(struct display *display, const char *trouble)
{
    if (trouble && !display->trouble) {
        log_sparingly(LEVEL_WARNING, "job %u gets no X11: %s", display->id.job, trouble);
        display->trouble = xstrdup(trouble);
    }
    display->is_settled = true;
    job_poke(job_get(display->id.job));
}

static void on_hook_gone(UNUSED struct ev_loop *loop, ev_io *hook, UNUSED int events)
{
    struct display *display = CONTAINER_OF(hook, struct display, hook);
    struct step *step = job_find_step(job_get(display->id.job), display->id.restart, STEP_EXTERN);
    io_close(&display->hook);
    if (step)
        step_poke(step);
}

static void on_answer(struct ev_loop *loop, ev_io *hook, int events)
{
    struct display *display = CONTAINER_OF(hook, struct display, hook);
    struct err err;
    ev_set_cb(hook, on_hook_gone);
    if (hook_read_answer(hook->fd, ECHILD, &err) == 0)
        settle(display, NULL);
    else if (err.code == ECHILD) /* it was killed */
        on_hook_gone(loop, hook, events);
    else
        settle(display, err.text);
}

static int spawn_with_sockets(const struct display *display, const char *const *arguments,
                              struct err *err)
{
    int hook = spawn_stepd(arguments, err);
    for (size_t i = 0; hook >= 0 && i < COUNT_OF(display->sockets); i++)
        unix_send(hook, &(struct iovec){ "", 1 }, 1, display->sockets[i]);
    return hook;
}

/* From an earlier daemon's hook, so that no stranger gets the port if that hook dies. */
static void take_back_sockets(struct display *display, int hook)
{
    for (int i = 0; i < 2; i++)
        if (display->sockets[i] < 0)
            display->sockets[i] = (int)syscall(SYS_pidfd_getfd, hook, X11_FIRST_SOCKET_FD + i, 0);
    settle(display, NULL);
}

static int start_hook(struct display *display, struct err *err)
{
    AUTO_FREE char *spec = step_spec_path(display->id), *folder = path_in(display->id, "");
    AUTO_FREE char *lock = path_in(display->id, "/" X11_LOCK);
    int hook = process_open_lock_holder(lock);
    ev_init(&display->hook, hook < 0 ? on_answer : on_hook_gone);
    if (hook >= 0)
        take_back_sockets(display, hook);
    else if (!display->is_settled && ++display->tries > MAX_TRIES)
        return err_set(err, 0, "the process that stores the cookie hangs, or is killed");
    else if (display->sockets[0] < 0 && !take_port(display->spec.x11.display, display->sockets))
        return err_set(err, errno, "take its display again");
    else if (file_replace(lock, "", 0, err) == 0)
        hook =
            spawn_with_sockets(display, (const char *[]){ "--hook", "x11", spec, folder, 0 }, err);
    if (hook < 0)
        return -1;
    ev_io_set(&display->hook, hook, EV_READ);
    ev_io_start(main_loop(), &display->hook);
    return 0;
}

static int read_description(struct display *display, struct err *err)
{
    AUTO_FREE char *path = step_spec_path(display->id);
    spec_clear(&display->spec);
    int status = spec_read(&display->spec, path, err);
    spec_drop_commands(&display->spec);
    return status;
}

static int open_signer(struct display *display, struct err *err)
{
    AUTO_FREE char *folder = path_in(display->id, "");
    if (display->signer)
        return 0;
    if (read_description(display, err) < 0)
        return -1;
    return (display->signer = x11_signer_open(folder, &display->spec, err)) ? 0 : -1;
}

void x11_advance(struct step *step)
{
    const struct facts *facts = &step->facts;
    struct display *display = step->id.step == STEP_EXTERN ? find(step->id) : NULL;
    if (!display || display->trouble || ev_is_active(&display->hook))
        return;
    struct err err;
    double pause = display->started_at + LEAST_PAUSE - monotonic_seconds();
    if (facts->stop_us || facts->failure || facts->result_us) {
        if (!display->is_settled)
            settle(display, "its extern step has ended");
    } else if (display->started_at && pause > 0) {
        timer_set(&step->poke, pause);
    } else {
        display->started_at = monotonic_seconds();
        if (open_signer(display, &err) < 0 || start_hook(display, &err) < 0)
            settle(display, err.text);
    }
}

static void remove_cookie(const struct display *display)
{
    const struct step_spec *spec = &display->spec;
    const struct accepted *who = &spec->accepted.accepted;
    if (!spec->x11.cookie) /* no hook ever ran */
        return;
    struct err err;
    AUTO_FREE char *user =
        hook_identity(who->uid, who->gid, spec->groups.items, spec->groups.count, NULL);
    AUTO_FREE char *number = spec->x11.is_at_home ? xasprintf("%u", spec->x11.display) : NULL;
    AUTO_CLOSE int hook = spawn_with_sockets(
        display, (const char *[]){ "--hook", "x11-end", user, spec->x11.authority, number, NULL },
        &err);
    if (hook < 0)
        log_error("job %u: %s", display->id.job, err.text);
}

void x11_close(struct step_id id)
{
    AUTO_FREE struct display *display = id.step == STEP_EXTERN ? find(id) : NULL;
    if (!display)
        return;
    LL_DELETE(displays, display);
    remove_cookie(display);
    io_close(&display->hook);
    x11_signer_close(display->signer);
    for (const char *const *name = (const char *[]){ "/" X11_LOCK, "/" X11_SIGNER, "", NULL };
         *name; name++) {
        AUTO_FREE char *path = path_in(id, *name);
        remove(path);
    }
    close_fd(&display->sockets[0]);
    close_fd(&display->sockets[1]);
    spec_clear(&display->spec);
    free(display->trouble);
}

void x11_recover(void)
{
    AUTO_FREE char *all = xasprintf("%s/x11", node.run_dir);
    AUTO_STRV struct strv names = { 0 };
    struct err err;
    struct step_id id;
    if (folder_list(all, &names, &err) < 0)
        log_error("jobs may lose their displays: %s", err.text);
    for (size_t i = 0; i < names.count; i++) {
        if (!step_id_parse(names.items[i], &id))
            continue;
        if (read_description(add(id), &err) < 0 || !step_find(id))
            x11_close(id);
    }
}

uint32_t x11_display(struct step_id id, const char **authority)
{
    const struct display *display = find(id);
    if (!display || display->trouble)
        return 0;
    *authority = display->spec.x11.authority;
    return display->spec.x11.display;
}

bool x11_lets_start(struct step *step)
{
    const struct display *display = step->id.step == STEP_EXTERN ? NULL : find(step->id);
    if (display && display->trouble && !step->notices.count) {
        AUTO_FREE char *line =
            stock_line(&step->facts.accepted, "error: X11 is not forwarded: %s", display->trouble);
        step_notice(step, line);
    }
    return !display || display->is_settled;
}
