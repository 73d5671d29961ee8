/* Whole files. `dir` is a directory descriptor or AT_FDCWD. */
#pragma once

#include "common/base.h"
#include "common/err.h"
#include "common/strv.h"

#include <fcntl.h>
#include <sys/types.h>

/* Returns 0, or -1 with errno. */
int write_all(int fd, const void *bytes, size_t size);

/* Returns the content with a NUL after it, or NULL; EFBIG past `most` bytes. `size` may be NULL. */
char *file_read(int dir, const char *path, size_t most, size_t *size, struct err *err);

/* Writes `text` to a file that exists, such as one of the kernel's. */
int file_write(int dir, const char *path, const char *text, struct err *err);

/* Makes the file anew, for its owner alone, by way of PATH.new: no reader sees a part of it. */
int file_replace(const char *path, const void *bytes, size_t size, struct err *err);

/* True only if the kernel says so: a call that fails for another reason proves nothing. */
bool file_is_missing(const char *path);

/* Adds the names in a folder, but for . and .., to `names`. One that does not exist has none. */
int folder_list(const char *path, struct strv *names, struct err *err);

/* Makes a folder and its parents, as far as they are missing. */
int make_folders(const char *path, mode_t mode, struct err *err);
