/* Calls the plugins, and keeps track of which one runs. */
#include "stepd/host/host.h"

#include <dlfcn.h>
#include <signal.h>
#include <string.h>

#define PREFIX "slurm_spank_"

typedef int callback(struct visit *visit, int count, char **arguments);

/* After this release, a result above 0 is a failure too. */
static const uint32_t LAST_LENIENT_RELEASE = 24 << 8 | 11;

static struct host_state unshared_state;
struct host host = { .state = &unshared_state };
static void (*say_last_words)(const char *text);

static const char *const symbols[CALL_END] = {
    [CALL_INIT] = PREFIX "init",
    [CALL_JOB_PROLOG] = PREFIX "job_prolog",
    [CALL_INIT_POST_OPT] = PREFIX "init_post_opt",
    [CALL_LOCAL_USER_INIT] = PREFIX "local_user_init",
    [CALL_USER_INIT] = PREFIX "user_init",
    [CALL_TASK_INIT_PRIVILEGED] = PREFIX "task_init_privileged",
    [CALL_TASK_INIT] = PREFIX "task_init",
    [CALL_TASK_POST_FORK] = PREFIX "task_post_fork",
    [CALL_TASK_EXIT] = PREFIX "task_exit",
    [CALL_JOB_EPILOG] = PREFIX "job_epilog",
    [CALL_SLURMD_EXIT] = PREFIX "slurmd_exit",
    [CALL_EXIT] = PREFIX "exit",
};

const char *call_name(enum call call)
{
    return symbols[call] + strlen(PREFIX);
}

int spank_symbol_supported(const char *name)
{
    for (enum call call = 0; name && call < CALL_END; call++)
        if (strcmp(name, symbols[call]) == 0)
            return 1;
    return name ? 0 : -1;
}

int spank_context(void)
{
    return (int)host.context;
}

int spank_remote(const struct visit *visit)
{
    return visit ? host.context == CONTEXT_STEP : -1;
}

const char *spank_strerror(int error)
{
    static const char *const texts[] = {
        "the plugin met an error",
        "an argument is wrong",
        "this call is not for a task",
        "the variable is set already",
        "the variable is not set",
        "the buffer is too small",
        "that works only in a step",
        "this node has no such task",
        "no task runs yet",
        "that is not available in this call",
        "that works only in srun, sbatch or salloc",
        "a plugin failed, by the node's fault",
        "a plugin failed, by the job's fault",
    };
    size_t index = (size_t)error - SPANK_ERROR;
    return index < COUNT_OF(texts) ? texts[index] : strerror(error);
}

void note_whereabouts(const char *plugin, const char *call)
{
    text_copy(host.state->call, sizeof host.state->call, call ?: "");
    text_copy(host.state->plugin, sizeof host.state->plugin, plugin ?: "");
}

static void on_crash(int number)
{
    char text[128] = "";
    if (*host.state->plugin) {
        strcat(strcat(strcat(text, host.state->plugin), " crashed in "), /* NOLINT: it fits */
               host.state->call);
        if (say_last_words)
            say_last_words(text);
        UNUSED ssize_t all_we_can = write(STDERR_FILENO, text, strlen(text));
        all_we_can = write(STDERR_FILENO, "\n", 1);
    }
    raise(number);
}

void watch_for_crashes(void (*last_words)(const char *text))
{
    static const int numbers[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT };
    struct sigaction action = { .sa_handler = on_crash, .sa_flags = (int)SA_RESETHAND };
    say_last_words = last_words;
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaction(numbers[i], &action, NULL);
}

bool plugins_implement(enum call call)
{
    for (const struct plugin *plugin = host.plugins; plugin; plugin = plugin->next)
        if (dlsym(plugin->library, symbols[call]))
            return true;
    return false;
}

int plugins_call(enum call call, uint32_t task, struct err *err)
{
    static struct visit visit; /* some plugins keep it for later */
    static char *no_arguments[1];
    for (struct plugin *plugin = host.plugins; plugin; plugin = plugin->next) {
        callback *function = dlsym(plugin->library, symbols[call]);
        if (!function)
            continue;
        visit = (struct visit){ plugin, call, task };
        note_whereabouts(basename(plugin->path), call_name(call));
        int result =
            function(&visit, (int)plugin->arguments.count, plugin->arguments.items ?: no_arguments);
        note_whereabouts(NULL, NULL);
        fflush(NULL);
        bool has_failed = plugin->version >> 8 > LAST_LENIENT_RELEASE ? result : result < 0;
        if (!has_failed || !plugin->is_required)
            continue;
        const int *blame = dlsym(plugin->library, PREFIX "init_failure_mode");
        err_fill(err, 0, "the required SPANK plugin %s failed in %s, with %d",
                 basename(plugin->path), call_name(call), result);
        err->code = call == CALL_INIT && blame ? *blame : SPANK_NODE_FAILURE;
        return -1;
    }
    return 0;
}
