/*
 * DROVER_CRASH_DIR names a folder. Each point that is passed is appended to its file `passed`.
 * If it holds a file named after the point, the process renames that to `reached.<pid>` and stops
 * itself; the test then kills whichever processes it likes. See docs/maintainer/testing.md.
 */
#include "common/crashpoint.h"

#ifdef DROVER_CRASH_POINTS

#include "common/alloc.h"
#include "common/file.h"

#include <signal.h>

void crash_point(const char *name, const char *detail)
{
    const char *folder = getenv("DROVER_CRASH_DIR");
    if (!folder)
        return;
    int saved = errno;
    AUTO_FREE char *point = xasprintf("%s.%s%s%s", program_invocation_short_name, name,
                                      detail ? "." : "", detail ? detail : "");
    AUTO_FREE char *reached = xasprintf("reached.%d", getpid());
    AUTO_CLOSE int dir = open(folder, O_PATH | O_CLOEXEC);
    AUTO_CLOSE int passed = openat(dir, "passed", O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
    dprintf(passed, "%s\n", point);
    if (renameat(dir, point, dir, reached) == 0)
        raise(SIGSTOP);
    errno = saved;
}

#endif
