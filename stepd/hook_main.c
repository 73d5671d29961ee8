#include "stepd/hook_main.h"

#include "common/log.h"
#include "stepd/hooks/kinds.h"
#include "stepd/mpi/kinds.h"
#include "stepd/title.h"

#include <signal.h>
#include <string.h>

static const struct kind {
    const char *name;
    int argument_count; /* at least */
    int (*run)(char **arguments, struct err *err);
} kinds[] = {
    { "bcast", 2, hook_bcast },
    { "script", 3, hook_script },
    { "task-epilog", 2, hook_task_epilog },
    { "forward", 2, hook_forward },
    { "pmi2", 1, hook_pmi2 },
#ifdef HAVE_PMIX
    { "pmix", 1, hook_pmix },
#endif
    { "remove", 2, hook_remove },
    { "host", 1, hook_host },
    { "x11", 2, hook_x11 },
    { "x11-end", 2, hook_x11_end },
};

int hook_main(int argc, char **argv)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    for (const struct kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        if (argc <= kind->argument_count || strcmp(argv[0], kind->name) != 0)
            continue;
        /*
         * A hook that works as a user needs the title (see title.h). One that runs a script must
         * not have it: the script may be a health check that counts the slurmstepd processes.
         */
        if (kind->run != hook_script)
            title_set("%s hook", kind->name);
        struct err err;
        if (kind->run(argv + 1, &err) == 0)
            return EXIT_SUCCESS;
        log_error("%s hook: %s", kind->name, err.text);
        return EXIT_FAILURE;
    }
    log_error("drover-stepd: no such hook, or too few arguments for it");
    return EXIT_FAILURE;
}
