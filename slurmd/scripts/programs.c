#include "slurmd/scripts/programs.h"

#include "common/alloc.h"
#include "common/env.h"
#include "common/file.h"
#include "slurmd/conf/node.h"
#include "slurmd/controller/controller.h"

#include <string.h>

enum {
    UNKILLABLE_SECONDS = 300
}; /* as in stock */

static void (*after_health_check)(void);
static bool has_had_first_check;

void programs_run(struct script *script, const char *name, struct step_spec *spec,
                  enum script_mode mode, uint32_t seconds)
{
    env_set(&spec->env, "SLURMD_NODENAME", "%s", node.name);
    env_set(&spec->env, "SLURM_CONF", "%s", node.conf->path);
    script_describe(script, name, spec);
    script_start(script, mode, seconds);
}

static void on_health_checked(struct script *script)
{
    script_remove(script);
    has_had_first_check |= after_health_check != NULL;
    if (after_health_check)
        TAKE(after_health_check)();
}

void programs_check_health(const char *opinion)
{
    static struct script check = { on_health_checked };
    if (check.state)
        return;
    const struct conf *conf = node.conf;
    bool has_occasion = conf->health_check_interval || conf->health_check_start_only ||
                        conf->health_check_reboot_only;
    if (!conf->health_check_program || !has_occasion) {
        on_health_checked(&check);
        return;
    }
    struct step_spec spec = { 0 };
    strv_add(&spec.argv, conf->health_check_program);
    env_set_if(&spec.env, "SLURM_NODE_IS_HEALTHY", opinion);
    programs_run(&check, "health-check", &spec, SCRIPT_COMMAND, conf->health_check_timeout);
}

void programs_check_health_first(void (*then)(void))
{
    if (node.conf->health_check_reboot_only) { /* the controller knows of a reboot, and asks */
        has_had_first_check = true;
        then();
        return;
    }
    after_health_check = then;
    programs_check_health(NULL);
}

bool programs_await_first_health_check(void)
{
    return !has_had_first_check;
}

static void add_words(struct strv *argv, const char *command)
{
    AUTO_FREE char *words = xstrdup(command);
    for (char *rest = words, *word; (word = strtok_r(rest, " ", &rest));)
        strv_add(argv, word);
}

static void run_to_change_power(struct script *script, const char *name, struct step_spec *spec)
{
    env_set(&spec->env, "SLURM_NODE_NAME", "%s", node.name);
    env_put(&spec->env, SYSTEM_PATH);
    programs_run(script, name, spec, SCRIPT_LASTING, 0);
}

static void (*after_reboot)(void);

static void on_rebooted(struct script *script)
{
    script_remove(script);
    after_reboot();
}

/* RebootProgram is a shell command. With features, only its first word counts before 26.05. */
static void add_reboot_program(struct strv *argv, const char *command, bool has_features)
{
    if (has_features) {
        strv_take(argv, xstrndup(command, strcspn(command, " ")));
        return;
    }
    strv_add(argv, "/bin/sh");
    strv_add(argv, "-c");
    strv_add(argv, command);
}

void programs_reboot(const char *action, const char *features, void (*then)(void))
{
    static struct script reboot = { on_rebooted };
    const char *program = action ? NULL : node.conf->reboot_program;
    const char *command = conf_find_power_action(node.conf, action ?: program);
    if (!command && !program)
        log_error("the controller asks for a reboot, but slurm.conf has no %s%s for this node",
                  action ? "PowerAction=" : "RebootProgram", action ?: "");
    if ((!command && !program) || reboot.state)
        return;
    log_info("rebooting, with %s", command ?: program);
    struct step_spec spec = { 0 };
    if (command || (features && controller_dialect() >= V26_05))
        add_words(&spec.argv, command ?: program);
    else
        add_reboot_program(&spec.argv, program, features);
    if (features && *features)
        strv_add(&spec.argv, features);
    after_reboot = then;
    run_to_change_power(&reboot, "reboot", &spec);
}

static char *power_file(void)
{
    return xasprintf("%s/power-action", node.run_dir);
}

static void on_power_action_done(struct script *script)
{
    AUTO_FREE char *path = power_file();
    unlink(path);
    script_remove(script);
}

int programs_run_power_action(const struct msg_power_action *order, struct err *err)
{
    static struct script action = { on_power_action_done };
    const char *command = conf_find_power_action(node.conf, order->action);
    if (!command)
        return err_set(err, 0, "slurm.conf has no PowerAction=%s for this node",
                       order->action ?: "");
    if (action.state)
        return err_set(err, 0, "the last PowerAction still runs");
    struct step_spec spec = { 0 };
    if (order->file && *order->file && order->file_variable) {
        AUTO_FREE char *path = power_file();
        AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
        if (fd < 0 || write_all(fd, order->file, strlen(order->file)) < 0)
            return err_set(err, errno, "write %s", path);
        env_set(&spec.env, order->file_variable, "%s", path);
    }
    log_info("running PowerAction=%s", order->action);
    add_words(&spec.argv, command);
    strv_add(&spec.argv, node.name);
    run_to_change_power(&action, "power-action", &spec);
    return 0;
}

static void on_reported(struct script *script)
{
    script_remove(script);
    free(script);
}

void programs_report_unkillable(struct step_id id)
{
    if (!node.conf->unkillable_program)
        return;
    struct step_spec spec = { 0 };
    strv_add(&spec.argv, node.conf->unkillable_program);
    env_set(&spec.env, "SLURM_JOB_ID", "%u", id.job);
    env_set(&spec.env, "SLURM_JOBID", "%u", id.job);
    env_set(&spec.env, "SLURM_STEP_ID", "%u", id.step);
    env_set(&spec.env, "SLURM_STEPID", "%u", id.step);
    struct script *script = NEW(struct script);
    script->done = on_reported;
    AUTO_FREE char *name = xasprintf("unkillable-%s", step_id_name(id).text);
    programs_run(script, name, &spec, SCRIPT_COMMAND, UNKILLABLE_SECONDS);
}
