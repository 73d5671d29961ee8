#include "slurmd/steps/task_epilog.h"

#include "common/log.h"
#include "common/loop.h"
#include "slurmd/scripts/spawn.h"

#include <string.h>
#include <utlist.h>

struct task_epilog {
    struct step *step;
    uint32_t task;
    ev_io hook; /* its socket, which closes when it ends */
    struct task_epilog *next;
};

static void pass_on(struct step *step, char *text)
{
    for (char *line; text && *text && (line = strsep(&text, "\n"));)
        step_notice(step, line);
}

static void on_hook(UNUSED struct ev_loop *loop, ev_io *hook, UNUSED int events)
{
    char text[TASK_EPILOG_MAX_TEXT + 1] = "";
    ssize_t size = read(hook->fd, text, TASK_EPILOG_MAX_TEXT);
    pass_on(CONTAINER_OF(hook, struct task_epilog, hook)->step, text);
    if (size > 0 || (size < 0 && errno == EAGAIN))
        return;
    AUTO_FREE struct task_epilog *epilog = CONTAINER_OF(hook, struct task_epilog, hook);
    io_close(hook);
    LL_DELETE(epilog->step->epilogs, epilog);
    step_mark_task(epilog->step, epilog->task, MARK_EPILOG_DONE);
    step_poke(epilog->step);
}

static int start(struct step *step, uint32_t task)
{
    struct err err;
    AUTO_FREE char *spec = step_spec_path(step->id);
    AUTO_FREE char *index = xasprintf("%u", task);
    int hook = spawn_stepd((const char *[]){ "--hook", "task-epilog", spec, index, NULL }, &err);
    if (hook < 0) {
        log_error("%s: task epilog: %s", step_id_title(step->id).text, err.text);
        return -1;
    }
    struct task_epilog *epilog = NEW(struct task_epilog);
    *epilog = (struct task_epilog){ step, task };
    ev_io_init(&epilog->hook, on_hook, hook, EV_READ);
    ev_io_start(main_loop(), &epilog->hook);
    LL_PREPEND(step->epilogs, epilog);
    return 0;
}

void task_epilog_advance(struct step *step)
{
    const struct facts *facts = &step->facts;
    if (!facts->accepted.has_task_epilog || facts->result_us)
        return;
    for (uint32_t i = 0; i < facts->accepted.task_count; i++) {
        const struct task_facts *task = &facts->tasks[i];
        struct task_epilog *running;
        if (!task->end.source || task->marked[MARK_EPILOG_DONE])
            continue;
        LL_SEARCH_SCALAR(step->epilogs, running, task, i);
        if (!running && (!task->start.pid || start(step, i) < 0))
            step_mark_task(step, i, MARK_EPILOG_DONE);
    }
}
