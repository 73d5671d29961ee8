/* Finds the folder at which a cgroup is mounted. */
#include "cgroup/mounts.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/text.h"

#include <string.h>

char *mounts_read_membership(struct err *err)
{
    return file_read(AT_FDCWD, "/proc/self/cgroup", MIB, NULL, err);
}

char *mounts_read_mountinfo(struct err *err)
{
    return file_read(AT_FDCWD, "/proc/self/mountinfo", 64 * MIB, NULL, err);
}

/* Consumes the comma-separated `list`. */
static bool lists(char *list, const char *word)
{
    for (const char *item; (item = strsep(&list, ","));)
        if (strcmp(item, word) == 0)
            return true;
    return false;
}

char *mounts_own_cgroup(const char *membership, const char *controller)
{
    AUTO_FREE char *copy = xstrdup(membership);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        if (line && lists(controllers, controller))
            return xstrdup(line);
    }
    return NULL;
}

/* The kernel writes white space and backslashes in paths as \ooo. */
static char *unescape(char *path)
{
    char *out = path;
    for (const char *in = path; *in; in++) {
        if (*in == '\\' && strspn(in + 1, "01234567") >= 3) {
            *out++ = (in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0');
            in += 3;
        } else {
            *out++ = *in;
        }
    }
    *out = '\0';
    return path;
}

struct mount {
    char *root, *point, *type, *options;
};

/* "id parent device root point flags [tags...] - type source options" */
static bool parse_mount(char *line, struct mount *mount)
{
    char *tail = strstr(line, " - ");
    if (!tail)
        return false;
    *tail = '\0';
    tail += strlen(" - ");
    for (int skipped = 0; skipped < 3; skipped++)
        strsep(&line, " ");
    mount->root = strsep(&line, " ");
    mount->point = strsep(&line, " ");
    mount->type = strsep(&tail, " ");
    strsep(&tail, " ");
    mount->options = tail;
    return mount->root && mount->point && mount->options;
}

/* The rest of `cgroup` after `root`, or NULL if it does not lie beneath it. */
static const char *beneath(const char *root, const char *cgroup)
{
    if (!cgroup || strcmp(root, cgroup) == 0)
        return "";
    size_t length = strcmp(root, "/") == 0 ? 0 : strlen(root);
    if (strncmp(cgroup, root, length) != 0 || cgroup[length] != '/')
        return NULL;
    const char *rest = cgroup + length;
    /* A cgroup outside the process's namespace reads "/.." or "/../name". */
    return strcmp(rest, "/..") == 0 || text_starts_with(rest, "/../") ? NULL : rest;
}

char *mounts_locate(const char *mountinfo, const char *controller, const char *cgroup)
{
    AUTO_FREE char *copy = xstrdup(mountinfo);
    const char *point = NULL;
    char *folder = NULL;
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        struct mount mount;
        if (!parse_mount(line, &mount) ||
            strcmp(mount.type, controller ? "cgroup" : "cgroup2") != 0 ||
            (controller && !lists(mount.options, controller)))
            continue;
        /* The first mount serves, unless a later one covers it. */
        unescape(mount.point);
        if (folder && strcmp(point, mount.point) != 0)
            continue;
        const char *inside = beneath(unescape(mount.root), cgroup);
        free(folder);
        folder = inside ? xasprintf("%s%s", mount.point, inside) : NULL;
        point = mount.point;
    }
    return folder;
}
