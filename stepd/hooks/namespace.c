#include "stepd/hooks/namespace.h"

#include "common/alloc.h"
#include "common/crashpoint.h"
#include "common/env.h"
#include "common/file.h"
#include "common/log.h"
#include "common/remove_tree.h"
#include "stepd/hooks/program.h"

#include <linux/magic.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>

enum {
    MAX_TRIES = 1000
};

static struct namespace_place place_of(const struct step_spec *spec, uint32_t job)
{
    char *folder = xasprintf("%s/%u", spec->namespace.base, job);
    return (struct namespace_place){ spec, job, folder, xasprintf("%s/.ns", folder),
                                     xasprintf("%s/.%u", folder, job) };
}

static void place_clear(struct namespace_place *place)
{
    free(place->folder);
    free(place->pin);
    free(place->source);
}

#define AUTO_PLACE __attribute__((cleanup(place_clear)))

/* A sweep may meet the next run of a job. The lock lasts until the result is closed. */
static int lock_job(const struct namespace_place *place)
{
    AUTO_FREE char *path = xasprintf("%s/namespaces.lock", place->spec->run_dir);
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    fcntl(file, F_SETLKW, &(struct flock){ .l_type = F_WRLCK, .l_start = place->job, .l_len = 1 });
    return file;
}

/* Users may be able to write to the base. Nothing else there is believed, or removed. */
static bool is_ours(const char *folder)
{
    struct stat status;
    return lstat(folder, &status) == 0 && status.st_uid == 0 && S_ISDIR(status.st_mode) &&
           !(status.st_mode & (S_IWGRP | S_IWOTH));
}

static char *mount_pin(const struct namespace_place *place)
{
    return xasprintf("%s%s", place->pin, place->spec->namespace.has_several_pins ? "/mnt" : "");
}

static bool is_pinned(const struct namespace_place *place)
{
    AUTO_FREE char *path = mount_pin(place);
    struct statfs system;
    return is_ours(place->folder) && statfs(path, &system) == 0 && system.f_type == NSFS_MAGIC;
}

static bool read_note(const struct namespace_place *place, struct namespace_note *note)
{
    AUTO_FREE char *path = xasprintf("%s/.drover", place->folder);
    AUTO_CLOSE int file = is_ours(place->folder) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    return read(file, note, sizeof *note) == sizeof *note;
}

int namespace_write_note(const struct namespace_place *place, const struct namespace_note *note,
                         struct err *err)
{
    AUTO_FREE char *path = xasprintf("%s/.drover", place->folder);
    return file_replace(path, note, sizeof *note, err);
}

int namespace_run_script(const struct namespace_place *place, const char *path, uint32_t seconds,
                         const char *variable, struct err *err)
{
    if (!path)
        return 0;
    AUTO_STRV struct strv env = { 0 };
    strv_add_all(&env, &place->spec->env);
    env_set(&env, "SLURM_JOB_ID", "%u", place->job);
    env_set(&env, "SLURM_JOB_MOUNTPOINT_SRC", "%s", place->source);
    if (variable)
        env_put(&env, variable);
    struct terms terms = { env.items, seconds, .copy = -1 };
    return program_run((char *[]){ (char *)path, NULL }, &terms)
               ? err_set(err, 0, "%s failed", path)
               : 0;
}

static int run_with_pin(const struct namespace_place *place, const char *path, uint32_t seconds,
                        struct err *err)
{
    AUTO_FREE char *pin = mount_pin(place), *variable = xasprintf("SLURM_NS=%s", pin);
    return namespace_run_script(place, path, seconds, variable, err);
}

static bool is_folder(const char *backing)
{
    return *backing == '/';
}

static int remove_from(const char *base, uint32_t job, struct err *err)
{
    AUTO_CLOSE int parent = open(base, O_PATH | O_CLOEXEC);
    AUTO_FREE char *name = xasprintf("%u", job);
    AUTO_FREE char *folder = xasprintf("%s/%u", base, job);
    return is_ours(folder) ? remove_tree(parent, name, err) : 0;
}

static int remove_all(const struct namespace_place *place, struct err *err)
{
    const struct namespace_spec *spec = &place->spec->namespace;
    struct namespace_note note = { 0 };
    if (read_note(place, &note) && note.is_whole)
        run_with_pin(place, spec->clone_epilog, spec->epilog_seconds, err);
    /* Without the pin, the pid is of an earlier boot. */
    AUTO_CLOSE int first =
        note.first_pid && is_pinned(place) ? process_open(note.first_pid, note.start_time) : -1;
    if (first >= 0)
        process_signal(first, SIGKILL);
    while (is_ours(place->folder) && umount2(place->folder, MNT_DETACH | UMOUNT_NOFOLLOW) == 0)
        crash_point("after_unpin", NULL);
    int status = 0;
    for (size_t i = 0; i < spec->backings.count; i++)
        if (is_folder(spec->backings.items[i]))
            status |= remove_from(spec->backings.items[i], place->job, err);
    return status | remove_from(spec->base, place->job, err);
}

/* What a user has put under the job's name is moved aside. */
static int make_in(const char *base, const struct namespace_place *place, struct err *err)
{
    AUTO_FREE char *folder = xasprintf("%s/%u", base, place->job);
    if (place->spec->namespace.makes_base && make_folders(base, 0755, err) < 0)
        return -1;
    struct stat status;
    if (stat(base, &status) == 0 && status.st_mode & S_IWOTH && !(status.st_mode & S_ISVTX))
        return err_set(err, 0, "any user could replace a job's folder in %s: chmod +t it", base);
    for (int tries = 0; !is_ours(folder) && mkdir(folder, 0700) < 0; tries++) {
        AUTO_FREE char *aside = xasprintf("%s.moved-%s", folder, text_nonce().text);
        if (errno != EEXIST || tries == MAX_TRIES || (rename(folder, aside) < 0 && errno != ENOENT))
            return err_set(err, errno, "make %s", folder);
    }
    return 0;
}

static int make_places(const struct namespace_place *place, const struct namespace_note *note,
                       struct err *err)
{
    const struct namespace_spec *spec = &place->spec->namespace;
    if (make_in(spec->base, place, err) < 0 || namespace_write_note(place, note, err) < 0)
        return -1;
    for (size_t i = 0; i < spec->backings.count; i++)
        if (is_folder(spec->backings.items[i]) && make_in(spec->backings.items[i], place, err) < 0)
            return -1;
    /* The kernel pins a mount namespace only where no mount is passed on to others. */
    if (mount(place->folder, place->folder, NULL, MS_BIND, NULL) < 0 ||
        mount(NULL, place->folder, NULL, MS_PRIVATE, NULL) < 0)
        return err_set(err, errno, "make %s a private mount", place->folder);
    return 0;
}

static int make_source(const struct namespace_place *place, struct err *err)
{
    if ((mkdir(place->source, 0700) < 0 && errno != EEXIST) ||
        chown(place->source, place->spec->accepted.accepted.uid, -1) < 0)
        return err_set(err, errno, "make %s", place->source);
    return 0;
}

int namespace_make(const struct step_spec *spec, struct err *err)
{
    const struct namespace_spec *wish = &spec->namespace;
    const struct accepted *run = &spec->accepted.accepted;
    if (wish->work != NAMESPACE_MAKE)
        return 0;
    AUTO_PLACE struct namespace_place place = place_of(spec, run->id.job);
    AUTO_CLOSE int lock = lock_job(&place);
    struct namespace_note note = { false, run->id.restart, run->uid }, old;
    if (is_pinned(&place) && (!read_note(&place, &old) || /* then slurmd has made it */
                              (old.is_whole && old.restart == note.restart && old.uid == note.uid)))
        return 0;
    /* Under namespace/tmpfs, InitScript may make the source itself, or mount something there. */
    if (remove_all(&place, err) < 0 || make_places(&place, &note, err) < 0 ||
        (wish->has_several_pins && make_source(&place, err) < 0) ||
        namespace_run_script(&place, wish->init_script, NAMESPACE_SCRIPT_SECONDS, NULL, err) < 0 ||
        make_source(&place, err) < 0)
        return -1;
    crash_point("before_pin", NULL);
    if (namespace_pin(&place, &note, err) < 0 ||
        run_with_pin(&place, wish->clone_script, wish->script_seconds, err) < 0)
        return -1;
    note.is_whole = true;
    return namespace_write_note(&place, &note, err);
}

/* One that is pinned and has no note is that of a job which slurmd has left running. */
static bool is_left_over(const struct namespace_place *place)
{
    const struct numbers *spared = &place->spec->namespace.spared;
    for (size_t i = 0; i < spared->count; i++)
        if (spared->items[i] == place->job)
            return false;
    AUTO_FREE char *prolog = xasprintf("%s/scripts/%u.prolog", place->spec->run_dir, place->job);
    return file_is_missing(prolog) &&
           (read_note(place, &(struct namespace_note){ 0 }) ||
            (is_ours(place->folder) && access(place->pin, F_OK) == 0 && !is_pinned(place)));
}

static void clear_away(const struct step_spec *spec, uint32_t job)
{
    struct err err;
    AUTO_PLACE struct namespace_place place = place_of(spec, job);
    AUTO_CLOSE int lock = lock_job(&place);
    if ((spec->namespace.work == NAMESPACE_REMOVE || is_left_over(&place)) &&
        remove_all(&place, &err) < 0)
        log_error("some of job %u's private files stay in %s: %s", job, place.folder, err.text);
}

void namespace_clear_away(const struct step_spec *spec)
{
    if (spec->namespace.work == NAMESPACE_REMOVE)
        clear_away(spec, spec->accepted.accepted.id.job);
    if (spec->namespace.work != NAMESPACE_SWEEP)
        return;
    struct err err;
    uint64_t job;
    AUTO_STRV struct strv names = { 0 };
    if ((spec->namespace.makes_base && make_folders(spec->namespace.base, 0755, &err) < 0) ||
        folder_list(spec->namespace.base, &names, &err) < 0)
        log_error("%s", err.text);
    for (size_t i = 0; i < names.count; i++)
        if (text_to_number(names.items[i], UINT32_MAX, &job))
            clear_away(spec, job);
}
