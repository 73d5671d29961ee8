/* Reads the configuration and puts it in force. */
#include "slurmd/conf/node.h"

#include "common/alloc.h"
#include "common/log.h"
#include "slurmd/conf/affinity.h"
#include "slurmd/conf/key_file.h"

#include <libgen.h>
#include <time.h>

struct node node;

static int look_at_machine(struct node_reading *reading)
{
    struct conf *conf = reading->conf;
    if (reading->choice.parameters)
        conf_add_parameters(conf, reading->choice.parameters);
    if (conf_needs_keys(conf) && !(reading->keys = key_file_read(conf->path, &reading->err)))
        return -1;
    reading->tmp_disk_mib = hardware_tmp_disk_mib(conf->tmp_fs);
    return hardware_detect(&reading->hardware, conf, &reading->err);
}

void node_read_files(struct node_reading *reading)
{
    reading->conf = conf_load_as(reading->path, &reading->choice, &reading->err);
    if (reading->conf && look_at_machine(reading) < 0)
        node_reading_clear(reading);
}

void node_reading_clear(struct node_reading *reading)
{
    conf_free(TAKE(reading->conf));
    hardware_clear(&reading->hardware);
    token_keys_release(TAKE(reading->keys));
}

static void log_finding(const struct conf_finding *found)
{
    log_at(found->fatal ? LEVEL_ERROR : LEVEL_WARNING, "%s:%u: %s=%s: %s", found->file, found->line,
           found->key, found->value, found->reason);
}

void node_log_findings(const struct conf *conf)
{
    for (size_t i = 0; i < conf->slip_count; i++)
        if (!conf->slips[i].only_before)
            log_finding(&conf->slips[i]);
    if (conf->gres.cards.has_failed)
        log_error("%s", conf->gres.cards.trouble);
    bool is_first_fatal = true; /* that one is the caller's to report */
    for (size_t i = 0; i < conf->finding_count; i++) {
        const struct conf_finding *found = &conf->findings[i];
        if (found->fatal && is_first_fatal)
            is_first_fatal = false;
        else
            log_finding(found);
    }
}

void node_log_slips_under(enum dialect release)
{
    for (size_t i = 0; i < node.conf->slip_count; i++)
        if (release < node.conf->slips[i].only_before)
            log_finding(&node.conf->slips[i]);
}

int node_put_in_force(struct node_reading *reading)
{
    if (!reading->conf)
        return -1;
    int status = conf_check_findings(reading->conf, &reading->err);
    if (status < 0 || node.conf) /* at the start, warnings wait for the log file */
        node_log_findings(reading->conf);
    if (status == 0) {
        struct node old = node;
        node.conf = reading->conf;
        node.hardware = reading->hardware;
        node.tmp_disk_mib = reading->tmp_disk_mib;
        node.keys = reading->keys;
        reading->keys = old.keys;
        reading->conf = old.conf;
        reading->hardware = old.hardware;
        if (affinity_confine(node.hardware.daemon_cpus, &node.usual_cpus, &reading->err) < 0)
            log_warning("%s", reading->err.text);
    }
    node_reading_clear(reading);
    return status;
}

int node_load(const char *conf_path, struct node_choice choice, struct err *err)
{
    struct node_reading reading = { (char *)conf_path, choice };
    node_read_files(&reading);
    if (node_put_in_force(&reading) < 0) {
        *err = reading.err;
        return -1;
    }
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    if (!program)
        return err_set(err, errno, "find this program");
    node.program_dir = xstrdup(dirname(program));
    node.name = xstrdup(node.conf->node.name);
    node.choice = choice;
    node.choice.name = node.name;
    node.spool_dir = xstrdup(node.conf->spool_dir);
    node.run_dir = xasprintf("/run/drover/%s", node.name);
    node.started = time(NULL);
    return read_boot_id(node.boot_id, err);
}
