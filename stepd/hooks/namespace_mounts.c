/* What a job sees in its mount namespace. */
#include "common/alloc.h"
#include "common/env.h"
#include "common/file.h"
#include "common/log.h"
#include "stepd/hooks/namespace.h"

#include <linux/openat2.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* Moves the words that are flags out of `options`, which keeps those for a tmpfs. */
static unsigned long take_flags(char *options)
{
    static const struct {
        const char *word;
        unsigned long flag;
    } flags[] = { { "noexec", MS_NOEXEC },    { "nosuid", MS_NOSUID },
                  { "nodev", MS_NODEV },      { "ro", MS_RDONLY },
                  { "noatime", MS_NOATIME },  { "nodiratime", MS_NODIRATIME },
                  { "relatime", MS_RELATIME } };
    unsigned long taken = 0;
    AUTO_FREE char *words = xstrdup(options);
    char *end = options;
    *end = '\0';
    for (char *rest = words, *word; (word = strtok_r(rest, ",", &rest));) {
        size_t i = 0;
        while (i < COUNT_OF(flags) && strcasecmp(word, flags[i].word) != 0)
            i++;
        if (i < COUNT_OF(flags))
            taken |= flags[i].flag;
        else
            end += sprintf(end, "%s%s", end == options ? "" : ",", word);
    }
    return taken;
}

static char *fill_in(const char *pattern, const struct namespace_place *place)
{
    char *text;
    size_t size;
    FILE *out = xopen_memstream(&text, &size);
    for (const char *at = pattern; *at; at++) {
        bool is_mark = *at == '%' && place->spec->namespace.has_several_pins && at[1];
        if (is_mark && at[1] == 'j')
            fprintf(out, "%u", place->job);
        else if (is_mark && at[1] == 'u')
            fputs(env_get(&place->spec->env, "SLURM_JOB_USER") ?: "", out);
        else
            fputc(*at, out);
        at += is_mark && strchr("ju%", at[1]);
    }
    fclose(out);
    return text;
}

/* A user could own a part of a path that has their name, and lead the mount to /etc. */
static int open_target(const char *path, bool may_be_users)
{
    struct open_how how = { .flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
                            .resolve = may_be_users ? RESOLVE_NO_SYMLINKS : 0 };
    return (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
}

/*
 * For a path that cannot be opened: whether the user owns the deepest part of it that can. The user
 * has then removed or replaced the rest, which must not fail the prolog and drain the node.
 */
static bool is_users_doing(const char *path, uid_t user)
{
    int error = errno;
    struct stat status = { 0 };
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        AUTO_FREE char *part = xstrndup(path, end - path);
        AUTO_CLOSE int folder = open_target(part, true);
        if (folder < 0 || fstat(folder, &status) < 0)
            break;
    }
    errno = error;
    return user && status.st_uid == user;
}

/* A bound folder keeps the flags of its source's mount, so that gets them first. */
static int bind_folder(const struct namespace_place *place, const char *path, const char *backing,
                       unsigned long flags, const char *target)
{
    AUTO_FREE char *parent =
        *backing ? xasprintf("%s/%u", backing, place->job) : xstrdup(place->source);
    AUTO_FREE char *source = xasprintf("%s/%s", parent, path);
    for (char *at = source + strlen(parent) + 1; *at; at++)
        if (*at == '/')
            *at = '_';
    if ((mkdir(source, 0700) < 0 && errno != EEXIST) ||
        lchown(source, place->spec->accepted.accepted.uid, -1) < 0)
        return -1;
    if (flags && (mount(source, source, NULL, MS_BIND, NULL) < 0 ||
                  mount(NULL, source, NULL, MS_BIND | MS_REMOUNT | flags, NULL) < 0))
        return -1;
    return mount(source, target, NULL, MS_BIND, NULL);
}

static int mount_folder(const struct namespace_place *place, size_t index, struct err *err)
{
    const struct namespace_spec *spec = &place->spec->namespace;
    const char *pattern = spec->folders.items[index], *backing = spec->backings.items[index];
    AUTO_FREE char *path = fill_in(pattern, place), *options = xstrdup(spec->options.items[index]);
    unsigned long flags = take_flags(options);
    AUTO_CLOSE int folder = open_target(path, strcmp(path, pattern) != 0);
    if (folder < 0 && is_users_doing(path, place->spec->accepted.accepted.uid)) {
        log_warning("job %u gets no private %s, which its user has removed", place->job, path);
        return 0;
    }
    AUTO_FREE char *target = xasprintf("/proc/self/fd/%d", folder);
    int status = folder < 0 ? -1
                 : strcmp(backing, BACKED_BY_TMPFS) == 0
                     ? mount("tmpfs", target, "tmpfs", flags | MS_NOSUID | MS_NODEV, options)
                     : bind_folder(place, path, backing, flags, target);
    return status < 0 ? err_set(err, errno, "mount a private %s", path) : 0;
}

static bool covers_base(const struct namespace_spec *spec, size_t index)
{
    const char *path = spec->folders.items[index];
    return text_starts_with(spec->base, path) && spec->base[strlen(path)] == '/';
}

int namespace_arrange_mounts(const struct namespace_place *place, struct err *err)
{
    const struct namespace_spec *spec = &place->spec->namespace;
    AUTO_STRV struct strv jobs = { 0 };
    AUTO_CLOSE int base = open(spec->base, O_PATH | O_CLOEXEC);
    if (mount(NULL, "/", NULL, MS_REC | (spec->is_shared ? MS_SLAVE : MS_PRIVATE), NULL) < 0)
        return err_set(err, errno, "part the job's mounts from the node's");
    if (folder_list(spec->base, &jobs, err) < 0)
        return -1;
    /* A base such as /tmp/jobs is out of reach once /tmp is private, so that comes last. */
    for (int round = 0; round < 2; round++)
        for (size_t i = 0; i < spec->folders.count; i++)
            if (covers_base(spec, i) == round && mount_folder(place, i, err) < 0)
                return -1;
    /* The copies of other jobs' mounts would keep their storage in use. */
    for (size_t i = 0; i < jobs.count; i++) {
        AUTO_FREE char *path = xasprintf("/proc/self/fd/%d/%s", base, jobs.items[i]);
        if (text_to_number(jobs.items[i], UINT32_MAX, &(uint64_t){ 0 }))
            umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW);
    }
    return 0;
}
