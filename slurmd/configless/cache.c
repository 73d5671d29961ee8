/* Tries the controller's files in a scratch folder, and only then lets them into the cache. */
#include "slurmd/configless/cache.h"

#include "common/file.h"
#include "slurmd/jobs/spool.h"

#include <string.h>
#include <sys/stat.h>

#define ANNOUNCED "/run/slurm/conf"
#define UNFINISHED ".new"
/* The controller does not know of this file, so it stays on the node. */
#define OWN_SETTINGS "/etc/slurm/drover.conf"

static char *folder_of(const struct conf *conf)
{
    return xasprintf("%s/" CONF_CACHE_FOLDER, conf->spool_dir);
}

static bool is_plain_name(const char *name)
{
    return name && *name && *name != '.' && !strchr(name, '/');
}

static int store_file(int folder, const struct config_file *file, struct err *err)
{
    if (!is_plain_name(file->name)) /* the controller also lists what it failed to find */
        return file->exists ? err_set(err, 0, "'%.100s' is not a plain file name", file->name ?: "")
                            : 0;
    if (!file->exists) {
        bool gone = unlinkat(folder, file->name, 0) == 0 || errno == ENOENT;
        return gone ? 0 : err_set(err, errno, "remove %.100s", file->name);
    }
    const char *content = file->content ?: "";
    unlinkat(folder, UNFINISHED, 0);
    AUTO_CLOSE int fd = openat(folder, UNFINISHED, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                               file->executable ? 0755 : 0644);
    if (fd < 0 || write_all(fd, content, strlen(content)) < 0 || close(take_fd(&fd)) < 0 ||
        renameat(folder, UNFINISHED, folder, file->name) < 0)
        return err_set(err, errno, "write %.100s", file->name);
    return 0;
}

static int open_folder(const char *path, struct err *err)
{
    struct stat status;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0)
        return err_set(err, errno, "open %s", path);
    if (status.st_uid != geteuid() || status.st_mode & (S_IWGRP | S_IWOTH))
        return err_set(err, 0, "%s must be root's alone to write", path);
    return take_fd(&fd);
}

int cache_store(const char *path, const struct msg_config_files *files, struct err *err)
{
    AUTO_CLOSE int folder = make_folders(path, 0755, err) < 0 ? -1 : open_folder(path, err);
    if (folder < 0)
        return -1;
    for (uint32_t i = 0; i < files->files.count; i++)
        if (store_file(folder, &files->files.items[i], err) < 0)
            return err_wrap(err, "%s", path);
    if (symlinkat(OWN_SETTINGS, folder, "drover.conf") < 0 && errno != EEXIST)
        return err_set(err, errno, "link %s/drover.conf", path);
    return 0;
}

static void remove_scratch(const char *path)
{
    AUTO_CLOSEDIR DIR *dir = opendir(path);
    for (struct dirent *entry; dir && (entry = readdir(dir));)
        unlinkat(dirfd(dir), entry->d_name, 0);
    rmdir(path);
}

static struct conf *load_sound(const char *folder, const struct node_choice *choice,
                               struct err *err)
{
    AUTO_FREE char *path = xasprintf("%s/slurm.conf", folder);
    struct conf *conf = conf_load_as(path, choice, err);
    if (conf && conf_check_findings(conf, err) < 0)
        conf_free(TAKE(conf));
    return conf;
}

char *cache_check(const struct msg_config_files *files, const struct node_choice *choice,
                  struct err *err)
{
    char scratch[] = "/run/drover/.from-controller-XXXXXX";
    if (make_folders("/run/drover", 0755, err) < 0)
        return NULL;
    if (!mkdtemp(scratch)) {
        err_fill(err, errno, "make a folder in /run/drover");
        return NULL;
    }
    struct conf *conf =
        cache_store(scratch, files, err) < 0 ? NULL : load_sound(scratch, choice, err);
    remove_scratch(scratch);
    /* Only here: the word of a cache on who SlurmUser is would let its owner vouch for itself. */
    char *folder =
        conf && spool_take_back(conf, CONF_CACHE_FOLDER, 0755, err) == 0 ? folder_of(conf) : NULL;
    conf_free(conf);
    return folder;
}

int cache_announce(const char *folder, struct err *err)
{
    AUTO_FREE char *fresh = xasprintf(ANNOUNCED ".%d", getpid());
    if (make_folders("/run/slurm", 0755, err) < 0)
        return -1;
    if (symlink(folder, fresh) == 0 && rename(fresh, ANNOUNCED) == 0)
        return 0;
    err_fill(err, errno, "link " ANNOUNCED);
    unlink(fresh);
    return -1;
}

/* Where nodes share a host, the link leads to any one's cache; but its files name each spool. */
char *cache_find(const struct node_choice *choice)
{
    struct err ignored;
    struct conf *conf = load_sound(ANNOUNCED, choice, &ignored);
    AUTO_FREE char *folder = conf ? folder_of(conf) : NULL;
    conf_free(conf);
    AUTO_CLOSE int fd = folder ? open_folder(folder, &ignored) : -1;
    return fd >= 0 && faccessat(fd, "slurm.conf", R_OK, 0) == 0 ? TAKE(folder) : NULL;
}
