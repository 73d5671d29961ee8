#include "slurmd/scripts/features.h"

#include "common/alloc.h"
#include "common/env.h"
#include "slurmd/conf/node.h"
#include "slurmd/controller/registration.h"
#include "slurmd/scripts/programs.h"

#include <string.h>

/* Helpers that run one after another. They are copied, since a reload may come meanwhile. */
struct round {
    struct script script;
    struct strv helpers, arguments;
    size_t next;
};

static bool run_next(struct round *round, const char *name, enum script_mode mode)
{
    if (round->next == round->helpers.count)
        return false;
    struct step_spec spec = { 0 };
    strv_add(&spec.argv, round->helpers.items[round->next]);
    if (round->arguments.count)
        strv_add(&spec.argv, round->arguments.items[round->next]);
    round->next++;
    env_put(&spec.env, SYSTEM_PATH);
    programs_run(&round->script, name, &spec, mode, node.conf->helper_timeout);
    return true;
}

static void end_round(struct round *round)
{
    script_remove(&round->script);
    strv_clear(&round->helpers);
    strv_clear(&round->arguments);
    round->next = 0;
}

static bool lists(const struct strv *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], text) == 0)
            return true;
    return false;
}

static char *join(const struct strv *names)
{
    char *text = NULL;
    for (size_t i = 0; i < names->count; i++) {
        AUTO_FREE char *before = text;
        text = xasprintf("%s%s%s", before ?: "", before ? "," : "", names->items[i]);
    }
    return text;
}

static void on_told(struct script *script);
static struct round reading = { { on_told } };
static struct strv active;
static void (*after_reading)(void);

static void read_next(void)
{
    if (run_next(&reading, "features-read", SCRIPT_QUERY))
        return;
    AUTO_STRV struct strv all = { 0 };
    for (size_t i = 0; i < node.conf->feature_count; i++)
        strv_add(&all, node.conf->features[i].name);
    end_round(&reading);
    free(node.available_features);
    free(node.active_features);
    node.available_features = join(&all);
    node.active_features = join(&active);
    registration_hold(false);
    TAKE(after_reading)();
}

static void on_told(struct script *script)
{
    AUTO_FREE char *output = script->status ? NULL : script_output(script);
    for (char *rest = output, *name; output && (name = strtok_r(rest, "\r\n", &rest));)
        if (conf_find_feature(node.conf, name) && !lists(&active, name))
            strv_add(&active, name);
    read_next();
}

void features_read(void (*then)(void))
{
    end_round(&reading);
    strv_clear(&active);
    registration_hold(true);
    after_reading = after_reading ?: then;
    for (size_t i = 0; i < node.conf->feature_count; i++)
        if (!lists(&reading.helpers, node.conf->features[i].helper))
            strv_add(&reading.helpers, node.conf->features[i].helper);
    read_next();
}

static void set_next(struct script *script);
static struct round setting = { { set_next } };
static struct change {
    char *wanted;
    enum feature_change outcome;
    void (*done)(const char *wanted, enum feature_change outcome);
} change;

static void set_next(struct script *script)
{
    if (script->status)
        change.outcome = FEATURES_FAILED;
    else if (run_next(&setting, "features-set", SCRIPT_COMMAND))
        return;
    end_round(&setting);
    AUTO_FREE char *wanted = TAKE(change.wanted);
    change.done(wanted, change.outcome);
}

void features_set(const char *wanted, void (*done)(const char *wanted, enum feature_change outcome))
{
    if (change.wanted)
        return;
    change = (struct change){ xstrdup(wanted), FEATURES_ARE_SET, done };
    AUTO_FREE char *names = xstrdup(wanted);
    for (char *rest = names, *name; (name = strtok_r(rest, ",", &rest));) {
        const struct conf_feature *feature = conf_find_feature(node.conf, name);
        if (!feature)
            continue;
        strv_add(&setting.helpers, feature->helper);
        strv_add(&setting.arguments, name);
        if (feature->needs_reboot)
            change.outcome = FEATURES_NEED_REBOOT;
    }
    set_next(&setting.script);
}
