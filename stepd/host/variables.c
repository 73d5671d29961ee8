/* The calls by which a plugin changes what a task gets: its variables and its command. */
#include "common/alloc.h"
#include "common/env.h"
#include "stepd/host/host.h"

static int check_step(const struct visit *visit, const char *name)
{
    if (!visit || !name)
        return SPANK_BAD_ARGUMENT;
    return host.context == CONTEXT_STEP ? SPANK_OK : SPANK_NOT_REMOTE;
}

static int copy_out(const char *found, char *value, int size)
{
    if (!value || size < 0)
        return SPANK_BAD_ARGUMENT;
    if (!found)
        return SPANK_NO_VARIABLE;
    return snprintf(value, size, "%s", found) < size ? SPANK_OK : SPANK_NO_SPACE;
}

int spank_getenv(const struct visit *visit, const char *name, char *value, int size)
{
    return check_step(visit, name) ?: copy_out(env_get(&host.spec.env, name), value, size);
}

int spank_setenv(const struct visit *visit, const char *name, const char *value, int overwrite)
{
    int error = value ? check_step(visit, name) : SPANK_BAD_ARGUMENT;
    if (!error && !overwrite && env_get(&host.spec.env, name))
        error = SPANK_VARIABLE_EXISTS;
    if (!error)
        env_set(&host.spec.env, name, "%s", value);
    return error;
}

int spank_unsetenv(const struct visit *visit, const char *name)
{
    int error = check_step(visit, name);
    if (!error)
        env_unset(&host.spec.env, name);
    return error;
}

static int refuse_job_control(void)
{
    return host.context == CONTEXT_DAEMON ? SPANK_NOT_AVAILABLE : SPANK_NOT_LOCAL;
}

int spank_job_control_getenv(const struct visit *visit, const char *name, char *value, int size)
{
    if (host.context != CONTEXT_JOB_SCRIPT)
        return refuse_job_control();
    AUTO_FREE char *variable = xasprintf("SPANK_%s", name ?: "");
    return visit && name ? copy_out(getenv(variable), value, size) : SPANK_BAD_ARGUMENT;
}

int spank_job_control_setenv(UNUSED const struct visit *visit, UNUSED const char *name,
                             UNUSED const char *value, UNUSED int overwrite)
{
    return refuse_job_control();
}

int spank_job_control_unsetenv(UNUSED const struct visit *visit, UNUSED const char *name)
{
    return refuse_job_control();
}

int spank_prepend_task_argv(const struct visit *visit, int count, const char **words)
{
    if (!visit || !words)
        return SPANK_BAD_ARGUMENT;
    if (visit->call != CALL_TASK_INIT && visit->call != CALL_TASK_INIT_PRIVILEGED)
        return SPANK_NOT_TASK;
    struct strv *own = &host.spec.tasks[visit->task].argv, longer = { 0 };
    const struct strv *command = own->count ? own : &host.spec.argv;
    for (int i = 0; i < count && words[i]; i++)
        strv_add(&longer, words[i]);
    strv_add_all(&longer, command);
    strv_clear(own);
    *own = longer;
    return SPANK_OK;
}
