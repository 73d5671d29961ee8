#include "common/alloc.h"
#include "common/file.h"
#include "stepd/hooks/hook.h"
#include "stepd/hooks/kinds.h"
#include "stepd/shared/bcast_link.h"

#include <dlfcn.h>
#include <lz4.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* The folder goes into LD_LIBRARY_PATH, so an existing one is used only if this user owns it. */
static int make_library_folder(const char *program, bool force, struct err *err)
{
    AUTO_FREE char *path = xasprintf("%s" BCAST_LIBRARY_SUFFIX, program);
    if (mkdir(path, 0700) == 0)
        return 0;
    int error = errno;
    struct stat old;
    if (force && lstat(path, &old) == 0 && S_ISDIR(old.st_mode) && old.st_uid == getuid())
        return 0;
    return err_set(err, error, "make the folder %s", path);
}

static int create(const char *path, const struct bcast_block *block, struct err *err)
{
    int flags = O_WRONLY | O_CREAT | O_NOCTTY | O_CLOEXEC | (block->force ? O_TRUNC : O_EXCL);
    AUTO_CLOSE int file = open(path, flags, 0700);
    if (file < 0)
        return err_set(err, errno, "create %s", path);
    if (block->has_libraries && make_library_folder(path, block->force, err) < 0)
        return -1;
    return take_fd(&file);
}

/* The hook that wrote the earlier blocks has gone, as it does when the daemon restarts. */
static int resume(const char *path, const struct bcast_block *block, struct err *err)
{
    AUTO_CLOSE int file = open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
    off_t end = file < 0 ? -1 : lseek(file, 0, SEEK_END);
    if (end >= 0 && (uint64_t)end < block->offset)
        return err_set(err, ENODATA, "%s lacks earlier blocks", path);
    if (end < 0 || lseek(file, block->offset, SEEK_SET) < 0)
        return err_set(err, errno, "reopen %s", path);
    return take_fd(&file);
}

/* The library is loaded only here, because a linked one would weigh on every shepherd. */
static char *decompress(const char *data, const struct bcast_block *block, struct err *err)
{
    void *library = dlopen("liblz4.so.1", RTLD_NOW);
    __typeof__(LZ4_decompress_safe) *lz4 = library ? dlsym(library, "LZ4_decompress_safe") : NULL;
    if (!lz4) {
        err_fill(err, ELIBACC, "%s", dlerror());
        return NULL;
    }
    AUTO_FREE char *plain = xmalloc(block->plain_size);
    if (lz4(data, plain, block->size, block->plain_size) == (int)block->plain_size)
        return TAKE(plain);
    err_fill(err, EBADMSG, "decompress a block");
    return NULL;
}

static int append(int file, const struct bcast_block *block, int memory, struct err *err)
{
    if (block->size == 0)
        return 0;
    char *data = mmap(NULL, block->size, PROT_READ, MAP_SHARED, memory, 0);
    if (data == MAP_FAILED)
        return err_set(err, errno, "map a block");
    AUTO_FREE char *plain = block->compressed ? decompress(data, block, err) : NULL;
    int status = block->compressed && !plain ? -1 : 0;
    if (status == 0 && write_all(file, plain ?: data, block->plain_size) < 0)
        status = err_set(err, errno, "write");
    munmap(data, block->size);
    return status;
}

/* A file that is writable but another's keeps its mode and times, and that is no failure. */
static int finish(int file, const struct bcast_block *block, struct err *err)
{
    fchmod(file, block->mode & 0777);
    if (block->accessed)
        futimens(file, (struct timespec[]){ { block->accessed }, { block->modified } });
    return close(file) < 0 ? err_set(err, errno, "close") : 0;
}

static int store(int *file, const char *path, const struct bcast_block *block, int memory,
                 struct err *err)
{
    if (*file < 0)
        *file = block->first ? create(path, block, err) : resume(path, block, err);
    if (*file < 0)
        return -1;
    if (append(*file, block, memory, err) < 0 ||
        (block->last && finish(take_fd(file), block, err) < 0))
        return err_wrap(err, "%s", path);
    return 0;
}

int hook_bcast(char **arguments, struct err *err)
{
    if (hook_die_after(BCAST_IDLE_SECONDS, err) < 0 || hook_become_user(arguments[0], err) < 0)
        return -1;
    AUTO_CLOSE int file = -1;
    struct bcast_block block = { 0 };
    int status = 0;
    while (status == 0 && !block.last) {
        AUTO_CLOSE int memory = -1;
        if (hook_receive(&block, sizeof block, &memory) != sizeof block)
            break;
        status = hook_die_after(BCAST_IDLE_SECONDS, err);
        if (status == 0)
            status = store(&file, arguments[1], &block, memory, err);
        hook_answer(status < 0 ? err : NULL);
    }
    return 0;
}
