#include "common/file.h"

#include "common/alloc.h"

#include <string.h>
#include <sys/stat.h>

int write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));
        if (written < 0)
            return -1;
        done += written;
    }
    return 0;
}

char *file_read(int dir, const char *path, size_t most, size_t *size, struct err *err)
{
    AUTO_CLOSE int fd = openat(dir, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0) {
        err_fill(err, errno, "open %s", path);
        return NULL;
    }
    size_t used = 0, room = 2048;
    AUTO_FREE char *content = xmalloc(room);
    for (ssize_t got; (got = TEMP_FAILURE_RETRY(read(fd, content + used, room - used - 1)));) {
        if (got < 0 || used + got > most) {
            err_fill(err, got < 0 ? errno : EFBIG, "read %s", path);
            return NULL;
        }
        used += got;
        if (used + 1 == room)
            content = xreallocarray(content, room *= 2, 1);
    }
    content[used] = '\0';
    if (size)
        *size = used;
    return TAKE(content);
}

int file_write(int dir, const char *path, const char *text, struct err *err)
{
    AUTO_CLOSE int fd = openat(dir, path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return err_set(err, errno, "open %s", path);
    if (write_all(fd, text, strlen(text)) < 0)
        return err_set(err, errno, "write '%s' to %s", text, path);
    return 0;
}

int file_replace(const char *path, const void *bytes, size_t size, struct err *err)
{
    AUTO_FREE char *draft = xasprintf("%s.new", path);
    AUTO_CLOSE int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0 || write_all(fd, bytes, size) < 0 || rename(draft, path) < 0)
        return err_set(err, errno, "write %s", draft);
    return 0;
}

bool file_is_missing(const char *path)
{
    return access(path, F_OK) < 0 && errno == ENOENT;
}

int folder_list(const char *path, struct strv *names, struct err *err)
{
    AUTO_CLOSEDIR DIR *folder = opendir(path);
    for (struct dirent *entry; folder && (errno = 0, entry = readdir(folder));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            strv_add(names, entry->d_name);
    return errno && errno != ENOENT ? err_set(err, errno, "list %s", path) : 0;
}

int make_folders(const char *path, mode_t mode, struct err *err)
{
    if (mkdir(path, mode) == 0 || errno == EEXIST)
        return 0;
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        AUTO_FREE char *folder = xstrndup(path, end - path);
        if (mkdir(folder, mode) < 0 && errno != EEXIST)
            return err_set(err, errno, "make folder %s", folder);
    }
    return 0;
}
