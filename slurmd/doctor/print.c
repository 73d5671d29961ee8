/* The grades, for people and as JSON. */
#include "slurmd/doctor/exams.h"

static const char *const check_names[CHECK_END] = {
    [CHECK_CONFIGURATION] = "configuration",
    [CHECK_SETTINGS] = "settings",
    [CHECK_HARDWARE] = "hardware",
    [CHECK_GPUS] = "gpus",
    [CHECK_ENERGY] = "energy",
    [CHECK_PLUGINS] = "plugins",
    [CHECK_MUNGE] = "munge",
    [CHECK_CONTROLLER] = "controller",
    [CHECK_CLOCK] = "clock",
    [CHECK_HASH] = "hash",
    [CHECK_REGISTRATION] = "registration",
    [CHECK_KERNEL] = "kernel",
    [CHECK_CGROUP] = "cgroup",
    [CHECK_CGRULES] = "cgrules",
    [CHECK_BPF] = "bpf",
    [CHECK_SPOOL] = "spool",
    [CHECK_PORT] = "port",
    [CHECK_DAEMON] = "daemon",
};

static const struct {
    const char *name, *label, *colour;
} grades[] = {
    [GRADE_SKIPPED] = { "skipped", "skip", "\033[2m" },
    [GRADE_OK] = { "ok", "ok", "\033[32m" },
    [GRADE_WARNING] = { "warning", "WARN", "\033[33m" },
    [GRADE_FAILED] = { "failed", "FAIL", "\033[1;31m" },
};

enum {
    LABEL_WIDTH = 6,
    NAME_WIDTH = 15,
    INDENT = LABEL_WIDTH + NAME_WIDTH
};

size_t count_grades(const struct checkup *checkup, enum grade grade)
{
    size_t count = 0;
    for (enum check_id id = 0; id < CHECK_END; id++)
        count += checkup->checks[id].grade == grade;
    return count;
}

static void print_check(const char *name, const struct check *check, bool coloured)
{
    printf("%s%-*s%s%-*s", coloured ? grades[check->grade].colour : "", LABEL_WIDTH,
           grades[check->grade].label, coloured ? "\033[0m" : "", NAME_WIDTH, name);
    for (const char *at = check->detail; *at; at++)
        printf("%c%*s", *at, *at == '\n' ? INDENT : 0, "");
    putchar('\n');
    if (*check->remedy)
        printf("%*sfix: %s\n", INDENT, "", check->remedy);
}

void print_text(const struct checkup *checkup)
{
    const char *no_colour = getenv("NO_COLOR");
    bool coloured = isatty(STDOUT_FILENO) && !(no_colour && *no_colour);
    for (enum check_id id = 0; id < CHECK_END; id++)
        print_check(check_names[id], &checkup->checks[id], coloured);
    printf("\n%s: %zu ok", *checkup->node ? checkup->node : "this node",
           count_grades(checkup, GRADE_OK));
    static const enum grade others[] = { GRADE_FAILED, GRADE_WARNING, GRADE_SKIPPED };
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        size_t count = count_grades(checkup, others[i]);
        if (count)
            printf(", %zu %s%s", count, grades[others[i]].name,
                   others[i] == GRADE_WARNING && count > 1 ? "s" : "");
    }
    putchar('\n');
}

void print_json(const struct checkup *checkup)
{
    json_t *checks = json_array();
    for (enum check_id id = 0; id < CHECK_END; id++) {
        const struct check *check = &checkup->checks[id];
        bool ok = check->grade == GRADE_OK || check->grade == GRADE_WARNING;
        json_array_append_new(checks, json_pack("{ss sb ss ss ss?}", "name", check_names[id], "ok",
                                                ok, "status", grades[check->grade].name, "detail",
                                                check->detail, "remedy",
                                                *check->remedy ? check->remedy : NULL));
    }
    json_auto_t *all = json_pack("{ss? sb so}", "node", *checkup->node ? checkup->node : NULL, "ok",
                                 count_grades(checkup, GRADE_FAILED) == 0, "checks", checks);
    json_dumpf(all, stdout, 0);
    putchar('\n');
}
