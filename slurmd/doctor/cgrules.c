/* Whether cgrulesengd would move a job's processes out of its cgroup. libcgroup reads the rules. */
#include "common/alloc.h"
#include "common/file.h"
#include "slurmd/doctor/exams.h"

#include <string.h>

#define RULES_FILE "/etc/cgrules.conf"
#define REMEDY                                                                                     \
    "stop and disable cgrulesengd (cgred.service) on compute nodes, or take these rules out "      \
    "of " RULES_FILE " and /etc/cgrules.d and restart it"

/*
 * Whether cgrulesengd runs: 1, 0 or -1. Its socket's file outlives a crash, but the kernel's entry
 * for the socket does not.
 */
static int engine_runs(struct err *err)
{
    AUTO_FREE char *sockets = file_read(AT_FDCWD, "/proc/net/unix", 64 * MIB, NULL, err);
    return sockets ? strstr(sockets, "/run/cgred.socket\n") != NULL : -1;
}

#ifdef HAVE_LIBCGROUP
#include <libcgroup.h>

enum {
    FIRST_ORDINARY_UID = 1000
};

struct rule {
    const char *who; /* user or @group, and perhaps :program; % for the rule before's */
    const char *uid, *destination;
    const char *shared_controller; /* one that it names in a hierarchy of drover's, if any */
    bool only_ignores;
};

static char *mount_of(const char *controller)
{
    char *point = NULL;
    return cgroup_get_subsys_mount_point(controller, &point) == 0 ? point : NULL;
}

/* A process moves in the whole of a hierarchy, whichever of its controllers a rule names. */
static bool shares_a_hierarchy(const char *controller)
{
    static const char *const ours[] = { "memory", "freezer", "cpuacct", "cpuset", "devices" };
    AUTO_FREE char *theirs = mount_of(controller);
    for (size_t i = 0; theirs && i < COUNT_OF(ours); i++) {
        AUTO_FREE char *point = mount_of(ours[i]);
        if (point && strcmp(point, theirs) == 0)
            return true;
    }
    return strcmp(controller, "*") == 0;
}

static const char *after(const char *line, const char *label)
{
    return text_starts_with(line, label) ? line + strlen(label) : NULL;
}

/* libcgroup shows its rules only as text, in which an empty line ends each. */
static bool next_rule(char **rest, struct rule *rule)
{
    *rule = (struct rule){ .uid = "", .destination = "" };
    for (const char *line, *value; (line = strsep(rest, "\n")) && *line;)
        if ((value = after(line, "Rule: ")))
            rule->who = value;
        else if ((value = after(line, "  UID: ")))
            rule->uid = value;
        else if ((value = after(line, "  DEST: ")))
            rule->destination = value;
        else if ((value = after(line, "    IS_IGNORE: ")))
            rule->only_ignores = strcmp(value, "True") == 0;
        else if ((value = after(line, "    ")) && shares_a_hierarchy(value))
            rule->shared_controller = value;
    return rule->who;
}

static bool is_for_a_system_account(const struct rule *rule)
{
    uint64_t uid;
    return text_to_number(rule->uid, FIRST_ORDINARY_UID - 1, &uid);
}

/* The first rule that matches a process decides, with the % rules that follow it. */
static void judge_rules(char *text, bool runs)
{
    struct rule head = { .who = "", .uid = "" };
    for (struct rule rule; next_rule(&text, &rule);) {
        bool continues = rule.who[0] == '%';
        if (rule.only_ignores)
            continue;
        if (!continues && strcmp(head.who, "*") == 0)
            break;
        if (!continues)
            head = rule;
        if (!rule.shared_controller)
            continue;
        check_add(CHECK_CGRULES,
                  runs && !is_for_a_system_account(&head) ? GRADE_FAILED : GRADE_WARNING,
                  "the rule `%s %s %s` %s jobs out of their cgroups, where no limit holds and no "
                  "OOM kill counts",
                  head.who, rule.shared_controller, rule.destination,
                  runs ? "moves such" : "would move such");
        check_remedy(CHECK_CGRULES, REMEDY);
    }
}

static int examine_rules(bool runs, struct err *err)
{
    int status = cgroup_init();
    if (status || (status = cgroup_init_rules_cache()))
        return err_set(err, 0, "%s", cgroup_strerror(status));
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return err_set(err, errno, "open_memstream");
    cgroup_print_rules_config(stream);
    fclose(stream);
    judge_rules(text, runs);
    return 0;
}
#else
static int examine_rules(UNUSED bool runs, struct err *err)
{
    return err_set(err, 0, "this drover was built without libcgroup");
}
#endif

void examine_cgrules(void)
{
    struct err err;
    check_begin(CHECK_CGRULES, GRADE_WARNING, "the name service",
                "try `getent` on the users and groups of " RULES_FILE);
    int runs = engine_runs(&err);
    check_ok(CHECK_CGRULES, "cgrulesengd %s", runs ? "runs" : "does not run");
    if (!runs && file_is_missing(RULES_FILE))
        return;
    if (runs < 0)
        check_warn(CHECK_CGRULES, "%s", err.text);
    else if (examine_rules(runs, &err) < 0)
        check_add(CHECK_CGRULES, GRADE_WARNING, "its rules cannot be read: %s", err.text);
    else
        return;
    check_remedy(CHECK_CGRULES, "see that no rule in " RULES_FILE " matches the users of jobs");
}
