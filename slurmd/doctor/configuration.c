/* Finds the node and its configuration, and compares that with drover and with the machine. */
#include "common/alloc.h"
#include "slurmd/conf/node.h"
#include "slurmd/diag/json.h"
#include "slurmd/doctor/exams.h"

#include <libgen.h>
#include <string.h>

enum {
    MAX_LISTED = 20
};

static bool has_socket(const struct conf *conf, const char *socket)
{
    AUTO_FREE char *link = xasprintf("/run/drover/%s.sock", conf->node.name);
    AUTO_FREE char *copy = xstrdup(socket);
    const char *folder = dirname(copy);
    AUTO_FREE char *given = realpath(folder, NULL);
    AUTO_FREE char *spool = realpath(conf->spool_dir, NULL);
    return strcmp(socket, link) == 0 || strcmp(given ?: folder, spool ?: conf->spool_dir) == 0;
}

/* Nodes that share a host have their names in their sockets' paths, so try each word of it. */
static struct conf *load_by_socket(const char *conf_path, const char *socket)
{
    static const char BREAKS[] = "/-_.";
    for (const char *start = socket; *start; start++) {
        if (start > socket && !strchr(BREAKS, start[-1]))
            continue;
        for (const char *end = start + 1; end[-1] && end[-1] != '/'; end++) {
            struct err unknown;
            AUTO_FREE char *word = strchr(BREAKS, *end) ? xstrndup(start, end - start) : NULL;
            struct conf *conf = word ? conf_load(conf_path, word, &unknown) : NULL;
            if (conf && has_socket(conf, socket))
                return conf;
            conf_free(conf);
        }
    }
    return NULL;
}

static struct conf *load(const struct patient *patient, const struct daemon_state *daemon,
                         struct err *err)
{
    const char *path = patient->conf_path ?: string_in(daemon->status, "conf_path");
    const char *name = patient->node ?: string_in(daemon->status, "node");
    struct conf *conf = !name && patient->socket ? load_by_socket(path, patient->socket) : NULL;
    const char *variable = getenv("SLURMD_NODENAME");
    if (!name && variable && *variable)
        name = variable;
    const char *settings = patient->dynamic_settings ?: string_in(daemon->status, "dynamic_conf");
    struct node_choice choice = { name, settings ? DYNAMIC_NEW : DYNAMIC_NONE, settings };
    return conf ?: conf_load_as(path, &choice, err);
}

static void list_slips(const struct conf *conf)
{
    size_t count = 0;
    for (size_t i = 0; i < conf->slip_count; i++) {
        const struct conf_finding *slip = &conf->slips[i];
        if (!slip->only_before && count++ < MAX_LISTED)
            check_add(CHECK_CONFIGURATION, GRADE_WARNING, "%s:%u: %s=%.200s: %s", slip->file,
                      slip->line, slip->key, slip->value, slip->reason);
    }
    if (count > MAX_LISTED)
        check_add(CHECK_CONFIGURATION, GRADE_WARNING, "and %zu more", count - MAX_LISTED);
    if (count)
        check_remedy(CHECK_CONFIGURATION, "correct these lines, if they were meant otherwise");
}

struct conf *examine_configuration(const struct patient *patient, const struct daemon_state *daemon)
{
    struct err err;
    check_skip(CHECK_DAEMON, "needs the configuration");
    check_begin(CHECK_CONFIGURATION, GRADE_FAILED, "slurm.conf's disk or the user database",
                "look for a hung mount, and try `getent passwd` on SlurmUser");
    struct conf *conf = load(patient, daemon, &err);
    if (conf) {
        check_ok(CHECK_CONFIGURATION, "node %s of cluster %s, in %s", conf->node.name,
                 conf->cluster_name, conf->path);
        list_slips(conf);
    } else {
        check_fail(CHECK_CONFIGURATION, "%s", err.text);
        check_remedy(CHECK_CONFIGURATION,
                     "correct the file; or name another with -f, or the node with -N or -Z");
    }
    return conf;
}

static size_t list_findings(bool fatal, size_t listed)
{
    for (size_t i = 0; i < node.conf->finding_count; i++) {
        const struct conf_finding *found = &node.conf->findings[i];
        if (found->fatal == fatal && listed++ < MAX_LISTED)
            check_add(CHECK_SETTINGS, fatal ? GRADE_FAILED : GRADE_WARNING, "%s:%u: %s=%.200s: %s",
                      found->file, found->line, found->key, found->value, found->reason);
    }
    return listed;
}

void examine_settings(void)
{
    if (node.conf->finding_count == 0) {
        check_ok(CHECK_SETTINGS, "drover supports every setting in use");
        return;
    }
    check_warn(CHECK_SETTINGS, "drover does not support these:");
    size_t fatal = list_findings(true, 0), all = list_findings(false, fatal);
    if (all > MAX_LISTED)
        check_add(CHECK_SETTINGS, GRADE_WARNING, "and %zu more", all - MAX_LISTED);
    if (fatal)
        check_remedy(CHECK_SETTINGS,
                     "the daemon will not start: change the first %zu, or keep slurmd on this node",
                     fatal);
    else
        check_remedy(CHECK_SETTINGS, "keep slurmd on this node if jobs depend on them");
}

static bool falls_short(const char *key, uint64_t found, uint64_t configured)
{
    if (found < configured)
        check_add(CHECK_HARDWARE, node.conf->config_overrides ? GRADE_WARNING : GRADE_FAILED,
                  "NodeName has %s=%ju, but the machine has %ju", key, (uintmax_t)configured,
                  (uintmax_t)found);
    return found < configured;
}

/* The controller drains a node that has less than it should, and leaves a surplus unused. */
void examine_hardware(void)
{
    const struct conf *conf = node.conf;
    struct hardware hardware;
    struct err err;
    check_begin(CHECK_HARDWARE, GRADE_FAILED, "hwloc or the disk of TmpFS",
                "look for a hung mount, and try `drover-slurmd -C`");
    if (hardware_detect(&hardware, conf, &err) < 0) {
        check_fail(CHECK_HARDWARE, "%s", err.text);
        check_remedy(CHECK_HARDWARE, "see that /sys is mounted, and unset any HWLOC_ variable");
        return;
    }
    uint32_t tmp_disk = hardware_tmp_disk_mib(conf->tmp_fs);
    check_ok(CHECK_HARDWARE, "%u CPUs and %ju MiB, of which Slurm uses %u and %ju",
             hardware.actual.cpus, (uintmax_t)hardware.memory_mib, conf->layout.cpus,
             (uintmax_t)conf->real_memory_mib);
    bool lacking = falls_short("CPUs", hardware.actual.cpus, conf->layout.cpus);
    lacking |= falls_short("RealMemory", hardware.memory_mib, conf->real_memory_mib);
    lacking |= falls_short("TmpDisk", tmp_disk, conf->tmp_disk_mib);
    if (lacking)
        check_remedy(CHECK_HARDWARE, "%s: repair the machine, or copy from `drover-slurmd -C`",
                     conf->config_overrides ? "config_overrides lets jobs overcommit it"
                                            : "the controller drains such a node");
    hardware_clear(&hardware);
}
