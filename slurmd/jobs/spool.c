#include "slurmd/jobs/spool.h"

#include "common/alloc.h"
#include "common/crashpoint.h"
#include "common/file.h"
#include "common/worker.h"
#include "slurmd/conf/node.h"
#include "slurmd/jobs/history.h"

#include <inttypes.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <linux/xattr.h>

char *spool_path(const char *name)
{
    return xasprintf("%s/%s", node.spool_dir, name);
}

char *spool_journal_path(struct step_id id)
{
    return xasprintf("%s/journal/%s", node.spool_dir, step_id_name(id).text);
}

char *spool_history_path(struct step_id id)
{
    return xasprintf("%s/history/%s", node.spool_dir, step_id_name(id).text);
}

/* With the time in it, a slow removal cannot take the script of a job that reuses the id. */
char *spool_script_path(const struct facts *facts)
{
    return xasprintf("%s/scripts/%s-%" PRIx64 "/slurm_script", node.spool_dir,
                     step_id_name(facts->accepted.id).text, (uint64_t)facts->accepted_us);
}

/* Users must get through the spool and `scripts` to their batch scripts. */
static const struct {
    const char *name;
    mode_t mode;
} folders[] = { { "", 0755 }, { "journal", 0700 }, { "history", 0700 }, { "scripts", 0711 } };

int spool_make_folders(const char *spool_dir, struct err *err)
{
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", spool_dir, folders[i].name);
        struct stat folder;
        if (make_folders(path, folders[i].mode, err) < 0)
            return -1;
        if (stat(path, &folder) < 0)
            return err_set(err, errno, "look at %s", path);
        if (*folders[i].name && (folder.st_uid != 0 || folder.st_mode & (S_IWGRP | S_IWOTH)))
            return err_set(err, 0, "%s must be root's alone to write", path);
    }
    return 0;
}

/* As stock does; but a folder with the sticky bit, such as /tmp, is meant for others too. */
static int reset_spool_mode(const char *path, struct err *err)
{
    struct stat spool;
    if (stat(path, &spool) < 0 || !S_ISDIR(spool.st_mode))
        return 0;
    mode_t found = spool.st_mode & ALLPERMS;
    mode_t wanted = (found & S_ISVTX ? found : found & ~ACCESSPERMS) | folders[0].mode;
    if (found == wanted)
        return 0;
    log_warning("changing the mode of %s from %04o to %04o", path, found, wanted);
    return chmod(path, wanted) < 0 ? err_set(err, errno, "change the mode of %s", path) : 0;
}

/* SlurmUser can run anything as root, so what was in its hands is as sound as root's. */
int spool_take_back(const struct conf *conf, const char *name, mode_t mode, struct err *err)
{
    AUTO_FREE char *path = xasprintf("%s/%s", conf->spool_dir, name);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat folder;
    if (fd < 0 || fstat(fd, &folder) < 0 || folder.st_mode & (S_IWGRP | S_IWOTH) ||
        (folder.st_uid != 0 && folder.st_uid != conf->slurm_uid))
        return 0; /* whoever uses it judges it */
    if ((folder.st_uid != 0 && fchown(fd, 0, 0) < 0) ||
        ((folder.st_mode & ACCESSPERMS) != mode && fchmod(fd, mode) < 0))
        return err_set(err, errno, "give %s back to root", path);
    return 0;
}

int spool_take_over(const struct conf *conf, struct err *err)
{
    if (reset_spool_mode(conf->spool_dir, err) < 0)
        return -1;
    for (size_t i = 1; i < COUNT_OF(folders); i++)
        if (spool_take_back(conf, folders[i].name, folders[i].mode, err) < 0)
            return -1;
    return spool_make_folders(conf->spool_dir, err);
}

/* Its owner could make a script writable and fill the spool, so an ACL lets the user in instead. */
static int let_user_run(int fd, uid_t uid, gid_t gid)
{
    const uint16_t run = ACL_READ | ACL_EXECUTE;
    struct {
        struct posix_acl_xattr_header header;
        struct posix_acl_xattr_entry entries[5];
    } acl = { { POSIX_ACL_XATTR_VERSION },
              { { ACL_USER_OBJ, run },
                { ACL_USER, run, uid },
                { ACL_GROUP_OBJ },
                { ACL_MASK, run },
                { ACL_OTHER } } };
    if (fsetxattr(fd, XATTR_NAME_POSIX_ACL_ACCESS, &acl, sizeof acl, 0) == 0)
        return 0;
    return errno == ENOTSUP ? fchown(fd, uid, gid) : -1;
}

int spool_write_script(const char *path, const char *script, uid_t uid, gid_t gid, struct err *err)
{
    AUTO_FREE char *folder = xstrdup(path);
    if (mkdir(dirname(folder), 0711) < 0)
        return err_set(err, errno, "make folder %s", folder);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0500);
    if (fd < 0 || write_all(fd, script, strlen(script)) < 0 || let_user_run(fd, uid, gid) < 0)
        return err_set(err, errno, "write %s", path);
    return 0;
}

/* A work item on one path or two, which fails with nothing worse than a line in the log. */
struct file_work {
    struct work_item item;
    char *path, *other_path;
    int (*act)(struct file_work *item);
    const char *verb;
    int error;
};

static void act_on_file(struct work_item *item)
{
    struct file_work *file = CONTAINER_OF(item, struct file_work, item);
    if (file->act(file) < 0 && errno != ENOENT)
        file->error = errno;
    item->can_wait = !file->error;
}

static void on_acted(struct work_item *item)
{
    AUTO_FREE struct file_work *file = CONTAINER_OF(item, struct file_work, item);
    if (file->error)
        log_error("cannot %s %s: %s", file->verb, file->path, strerror(file->error));
    free(file->path);
    free(file->other_path);
}

static void leave_to(enum worker_id worker, struct file_work file)
{
    struct file_work *copy = xmemdup(&file, sizeof file);
    worker_run(worker, &copy->item, act_on_file, on_acted);
}

static int remove_with_folder(struct file_work *file)
{
    unlink(file->path);
    return rmdir(dirname(file->path));
}

void spool_remove_script(const char *path)
{
    leave_to(
        WORKER_REMOVAL,
        (struct file_work){ .path = xstrdup(path), .act = remove_with_folder, .verb = "remove" });
}

static int sync_data(struct file_work *file)
{
    AUTO_CLOSE int fd = open(file->path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? -1 : fdatasync(fd);
}

void spool_sync_journal(struct step_id id)
{
    leave_to(WORKER_SYNC, (struct file_work){
                              .path = spool_journal_path(id), .act = sync_data, .verb = "sync" });
}

/* Cutting a file at its own length gives back the room that was reserved past it. */
static int move(struct file_work *file)
{
    struct stat journal;
    if (stat(file->path, &journal) == 0 &&
        journal.st_blocks * 512 > roundup(journal.st_size, journal.st_blksize) &&
        truncate(file->path, journal.st_size) < 0)
        log_debug("trim %s: %m", file->path);
    crash_point("before_retire", NULL);
    return rename(file->path, file->other_path);
}

void spool_retire_journal(struct step_id id)
{
    leave_to(WORKER_SPOOL,
             (struct file_work){
                 .path = spool_journal_path(id), spool_history_path(id), move, "retire" });
    history_grew();
}
