#include "slurmd/scripts/script.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/loop.h"
#include "common/quota.h"
#include "slurmd/conf/node.h"
#include "slurmd/scripts/spawn.h"

#include <signal.h>
#include <sys/wait.h>

enum {
    MAX_TRIES = 8,
    EXIT_CANNOT_RUN = 127
};
static const double PAUSE_PER_TRY = 0.05, LONGEST_SHORTAGE = 60;

char *script_folder(void)
{
    return xasprintf("%s/scripts", node.run_dir);
}

static void set_path(struct script *script, const char *name)
{
    AUTO_FREE char *folder = script_folder();
    script->path = xasprintf("%s/%s", folder, name);
}

static char *status_path(const struct script *script)
{
    return xasprintf("%s.status", script->path);
}

static char *output_path(const struct script *script)
{
    return xasprintf("%s.output", script->path);
}

char *script_output(const struct script *script)
{
    struct err none;
    AUTO_FREE char *path = output_path(script);
    return file_read(AT_FDCWD, path, MIB, NULL, &none);
}

static bool read_status(struct script *script)
{
    char text[16] = "";
    uint64_t status;
    AUTO_FREE char *path = status_path(script);
    if (readlink(path, text, sizeof text - 1) < 0 || !text_to_number(text, INT32_MAX, &status))
        return false;
    script->status = (int)status;
    return true;
}

bool script_may_have_hook(const struct script *script)
{
    AUTO_CLOSE int hook = process_open_lock_holder(script->path);
    return hook >= 0 || errno != ESRCH;
}

static void kill_hook(struct script *script)
{
    process_kill_lock_holder(script->path);
    ev_timer_stop(main_loop(), &script->pause);
    io_close(&script->hook);
}

void script_remove(struct script *script)
{
    if (script->state == SCRIPT_RUNNING)
        kill_hook(script);
    if (script->path) {
        AUTO_FREE char *status = status_path(script);
        unlink(script->path);
        unlink(status);
        AUTO_FREE char *output = script->mode == SCRIPT_QUERY ? output_path(script) : NULL;
        if (output)
            unlink(output);
        free(script->path);
    }
    *script = (struct script){ script->done };
}

void script_describe(struct script *script, const char *name, struct step_spec *spec)
{
    struct err err;
    script_remove(script);
    set_path(script, name);
    AUTO_FREE char *status = status_path(script);
    unlink(status);
    spec->accepted.type = RECORD_ACCEPTED;
    spec->run_dir = xstrdup(node.run_dir);
    script->restart = spec->accepted.accepted.id.restart;
    script->state = SCRIPT_DUE;
    if (spec_write(spec, script->path, &err) < 0) /* its hooks then fail, and so does it */
        log_error("%s", err.text);
    spec_clear(spec);
}

/* Returns something that becomes readable when the hook is gone, or -1. */
static int find_or_spawn_hook(struct script *script)
{
    static const char *const modes[] = { "each", "serial", "command", "lasting", "query" };
    int hook = process_open_lock_holder(script->path);
    if (hook >= 0)
        return hook;
    if (errno != ESRCH) {
        log_error("look for the process that holds %s: %m", script->path);
        script->tries = MAX(script->tries - 1, 1); /* this was no try: it may well be running */
        return -1;
    }
    struct err err;
    AUTO_FREE char *seconds = xasprintf("%u", script->seconds);
    AUTO_FREE char *step =
        script->inside.job ? spec_path(node.run_dir, step_id_name(script->inside).text) : NULL;
    hook = spawn_stepd((const char *[]){ "--hook", "script", script->path, seconds,
                                         modes[script->mode], step, NULL },
                       &err);
    if (hook < 0)
        log_sparingly(LEVEL_ERROR, "%s", err.text);
    /* The node is short of something for now, which is no failure of the site's program. */
    if (hook < 0 && (err.code == EAGAIN || err.code == ENOMEM || err.code == EMFILE) &&
        monotonic_seconds() < script->started_at + LONGEST_SHORTAGE)
        script->tries = MIN(script->tries, MAX_TRIES - 1);
    return hook;
}

static void on_hook_gone(UNUSED struct ev_loop *loop, ev_io *hook, UNUSED int events)
{
    struct script *script = CONTAINER_OF(hook, struct script, hook);
    io_close(hook);
    timer_set(&script->pause, read_status(script) ? 0 : PAUSE_PER_TRY * script->tries);
}

static void look(UNUSED struct ev_loop *loop, ev_timer *pause, UNUSED int events)
{
    struct script *script = CONTAINER_OF(pause, struct script, pause);
    script->status = W_EXITCODE(EXIT_CANNOT_RUN, 0);
    if (read_status(script) || script->tries++ == MAX_TRIES) {
        script->state = SCRIPT_DONE;
        script->done(script);
        return;
    }
    int hook = find_or_spawn_hook(script);
    if (hook < 0) {
        timer_set(pause, PAUSE_PER_TRY * script->tries);
        return;
    }
    ev_io_init(&script->hook, on_hook_gone, hook, EV_READ);
    ev_io_start(main_loop(), &script->hook);
}

void script_start(struct script *script, enum script_mode mode, uint32_t seconds)
{
    script->state = SCRIPT_RUNNING;
    script->started_at = monotonic_seconds();
    script->mode = mode;
    script->seconds = seconds;
    ev_init(&script->pause, look);
    ev_feed_event(main_loop(), &script->pause, EV_TIMER);
}

void script_recover(struct script *script, const char *name)
{
    struct step_spec spec = { 0 };
    struct err cut_short;
    set_path(script, name);
    if (spec_read(&spec, script->path, &cut_short) == 0) {
        script->restart = spec.accepted.accepted.id.restart;
        script->described_us = spec.accepted.time_us;
        script->state = read_status(script) ? SCRIPT_DONE : SCRIPT_DUE;
    } else {
        script_remove(script);
    }
    spec_clear(&spec);
}
