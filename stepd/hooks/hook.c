#include "stepd/hooks/hook.h"

#include "common/log.h"
#include "stepd/hooks/kinds.h"

#include <signal.h>
#include <string.h>

static const struct kind {
    const char *name;
    int argument_count; /* at least */
    int (*run)(char **arguments, struct err *err);
} kinds[] = {
    { "connect", 2, hook_connect },
};

int hook_main(int argc, char **argv)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    for (const struct kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        if (argc <= kind->argument_count || strcmp(argv[0], kind->name) != 0)
            continue;
        struct err err;
        if (kind->run(argv + 1, &err) == 0)
            return EXIT_SUCCESS;
        log_error("%s hook: %s", kind->name, err.text);
        return EXIT_FAILURE;
    }
    log_error("drover-stepd: no such hook, or too few arguments for it");
    return EXIT_FAILURE;
}
