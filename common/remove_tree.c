#include "common/remove_tree.h"

#include "common/base.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>

/* Each level holds a descriptor, so a folder that lies deeper is moved to the top. */
enum {
    DEEPEST = 64
};

struct removal {
    int top;
    uint64_t moved;
    struct err *err;
    bool has_failed;
};

static int open_inside(int parent, const char *name)
{
    struct open_how how = { .flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC,
                            .resolve = RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV };
    return (int)syscall(SYS_openat2, parent, name, &how, sizeof how);
}

static void note_failure(struct removal *removal, const char *name)
{
    if (errno == ENOENT || removal->has_failed)
        return;
    err_fill(removal->err, errno, "remove %s", name);
    removal->has_failed = true;
}

/* It may replace an empty folder, which had to go anyway. */
static bool move_to_top(struct removal *removal, int parent, const char *name)
{
    for (;;) {
        char moved[32];
        snprintf(moved, sizeof moved, ".%ju", (uintmax_t)++removal->moved);
        if (renameat(parent, name, removal->top, moved) == 0)
            return true;
        if (errno != ENOTEMPTY && errno != EEXIST && errno != ENOTDIR)
            break;
    }
    removal->moved--;
    return false;
}

/* Takes over `folder`. NOLINTNEXTLINE(misc-no-recursion): DEEPEST bounds it */
static void empty_folder(struct removal *removal, int folder, int depth)
{
    AUTO_CLOSEDIR DIR *dir = fdopendir(folder);
    if (!dir)
        close(folder);
    for (const struct dirent *entry; dir && (entry = readdir(dir));) {
        const char *name = entry->d_name;
        if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0 || unlinkat(folder, name, 0) == 0)
            continue;
        if (errno == EISDIR && depth == DEEPEST && move_to_top(removal, folder, name))
            continue;
        int inner = errno == EISDIR && depth < DEEPEST ? open_inside(folder, name) : -1;
        if (inner >= 0)
            empty_folder(removal, inner, depth + 1);
        if (inner < 0 || unlinkat(folder, name, AT_REMOVEDIR) < 0)
            note_failure(removal, name);
    }
}

int remove_tree(int parent, const char *name, struct err *err)
{
    AUTO_CLOSE int top = open_inside(parent, name);
    struct removal removal = { top, .err = err };
    for (uint64_t before = 1; top >= 0 && before != removal.moved;) {
        before = removal.moved;
        empty_folder(&removal, open_inside(top, "."), 0);
    }
    if (top < 0 || unlinkat(parent, name, AT_REMOVEDIR) < 0)
        note_failure(&removal, name);
    return removal.has_failed ? -1 : 0;
}
