/* The options that plugins add to srun, sbatch and salloc. */
#include "common/alloc.h"
#include "common/env.h"
#include "common/log.h"
#include "stepd/host/host.h"

#include <ctype.h>
#include <dlfcn.h>
#include <string.h>
#include <utlist.h>

#define JOB_CONTROL "SPANK_"
#define PREFIX "_SLURM_SPANK_OPTION_"

static struct known_option {
    const struct plugin *plugin;
    char *name, *argument;
    struct spank_option rules;
    bool is_seen, is_given;
    struct known_option *next;
} * options;

static struct known_option *find(const char *name)
{
    struct known_option *option = options;
    while (option && strcmp(option->name, name) != 0)
        option = option->next;
    return option;
}

/* Two plugins may share a name; each then has its own variable. */
static void add(const struct plugin *plugin, const struct spank_option *rules)
{
    struct known_option *option = NEW(struct known_option);
    *option = (struct known_option){ plugin, xstrdup(rules->name), .rules = *rules };
    LL_APPEND(options, option);
}

void options_add_table(struct plugin *plugin)
{
    const struct spank_option *table = dlsym(plugin->library, "spank_options");
    for (; host.context == CONTEXT_STEP && table && table->name; table++)
        add(plugin, table);
}

int spank_option_register(const struct visit *visit, const struct spank_option *option)
{
    if (!visit || visit->call != CALL_INIT || !option || !option->name || !option->usage)
        return SPANK_BAD_ARGUMENT;
    add(visit->plugin, option);
    return SPANK_OK;
}

/* As the job's scripts have it. A step's variable lacks the first prefix. */
static char *variable_of(const struct plugin *plugin, const char *option)
{
    char *name = xasprintf(JOB_CONTROL PREFIX "%s_%s", plugin->name, option);
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at))
            *at = '_';
    return name;
}

int spank_option_getopt(const struct visit *visit, const struct spank_option *option,
                        char **argument)
{
    if (argument)
        *argument = NULL;
    if (!visit || visit->call == CALL_INIT || visit->call == CALL_INIT_POST_OPT ||
        visit->call == CALL_TASK_POST_FORK || visit->call >= CALL_SLURMD_EXIT)
        return SPANK_NOT_AVAILABLE;
    if (!option || !option->name || (option->has_argument && !argument))
        return SPANK_BAD_ARGUMENT;
    const struct known_option *known = find(option->name);
    AUTO_FREE char *variable = variable_of(visit->plugin, option->name);
    char *value = known ? known->argument : getenv(variable);
    if (known ? !known->is_given : !value)
        return SPANK_ERROR;
    if (option->has_argument)
        *argument = value;
    return SPANK_OK;
}

/*
 * The copy is never freed, since a plugin may keep it. A callback that refuses the value does not
 * stop the step: for that, the plugin has to fail a later call.
 */
static void give(struct known_option *option, const char *argument)
{
    char *copy = argument || option->rules.has_argument == 1 ? xstrdup(argument ?: "") : NULL;
    note_whereabouts(basename(option->plugin->path), "an option's callback");
    option->is_seen = true;
    option->is_given = !option->rules.take || !option->rules.take(option->rules.value, copy, 1);
    option->argument = copy;
    note_whereabouts(NULL, NULL);
    if (!option->is_given)
        log_error("%s does not take this --%s", option->plugin->name, option->name);
}

static void take_listed(const char *name, const char *value)
{
    for (struct known_option *option = options; option; option = option->next) {
        AUTO_FREE char *own = xasprintf("%s:%s", option->name, option->plugin->name);
        if (strcmp(own, name) == 0) {
            give(option, *value ? value + 1 : NULL);
            return;
        }
    }
    host.spec.unknown_option = host.spec.unknown_option ?: xstrdup(name);
}

void options_take(void)
{
    const struct strv *listed = &host.spec.host.options;
    struct strv *env = &host.spec.env;
    for (size_t i = 0; i + 1 < listed->count; i += 2)
        take_listed(listed->items[i], listed->items[i + 1]);
    for (struct known_option *option = options; option; option = option->next) {
        AUTO_FREE char *variable = variable_of(option->plugin, option->name);
        const char *value = env_get(env, variable + strlen(JOB_CONTROL));
        if (value && !option->is_seen)
            give(option, value);
    }
    struct strv kept = { 0 };
    for (size_t i = 0; i < env->count; i++)
        if (!text_starts_with(env->items[i], PREFIX) &&
            !text_starts_with(env->items[i], JOB_CONTROL PREFIX))
            strv_add(&kept, env->items[i]);
    strv_clear(env);
    *env = kept;
}
