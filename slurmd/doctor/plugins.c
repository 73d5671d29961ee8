/* Whether the SPANK plugins load. A host tries, and calls none of them. */
#include "slurmd/scripts/plugins.h"

#include "common/alloc.h"
#include "slurmd/conf/node.h"
#include "slurmd/doctor/exams.h"

#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static pid_t start_host(int output)
{
    struct step_spec spec = { 0 };
    AUTO_STRV struct strv argv = { 0 };
    AUTO_FREE char *own = realpath("/proc/self/exe", NULL);
    strv_take(&argv, xasprintf("%s/" HOST_PROGRAM, own ? dirname(own) : ""));
    plugins_describe(&spec.host.stack);
    host_add_arguments(&argv, "--check", &spec.host.stack);
    spec_clear(&spec);
    pid_t pid = fork();
    if (pid != 0)
        return pid;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    execv(argv.items[0], argv.items);
    dprintf(output, "failed run %s: %m\n", argv.items[0]);
    _exit(EXIT_SUCCESS);
}

static void take_line(const char *line)
{
    static const char *const words[] = {
        [GRADE_OK] = "ok ", [GRADE_WARNING] = "warning ", [GRADE_FAILED] = "failed "
    };
    enum grade grade = GRADE_FAILED;
    while (grade && !text_starts_with(line, words[grade]))
        grade--;
    check_add(CHECK_PLUGINS, grade, "%s", line + (grade ? strlen(words[grade]) : 0));
    if (grade > GRADE_OK)
        check_remedy(CHECK_PLUGINS, "install it for this Slurm, and set PluginDir to the folder "
                                    "that has it and libslurmfull.so");
}

void examine_plugins(void)
{
    int ends[2], status = -1;
    size_t count = node.conf->plugins.count;
    if (!count) {
        check_ok(CHECK_PLUGINS, "plugstack.conf names none");
        return;
    }
    check_begin(CHECK_PLUGINS, GRADE_FAILED, "the loading of the plugins",
                "look at the file systems that they lie on");
    if (pipe2(ends, O_CLOEXEC) < 0)
        return;
    pid_t host = start_host(ends[1]);
    close(ends[1]);
    AUTO_FCLOSE FILE *output = fdopen(ends[0], "r");
    AUTO_FREE char *text = NULL;
    size_t room = 0;
    bool has_text = getdelim(&text, &room, '\0', output) > 0;
    waitpid(host, &status, 0);
    check_set(CHECK_PLUGINS, status ? GRADE_FAILED : GRADE_OK, "plugstack.conf names %zu%s", count,
              status ? ", and their host died" : "");
    for (char *rest = has_text ? text : NULL, *line; rest && (line = strtok_r(rest, "\n", &rest));)
        take_line(line);
}
