/*
 * Workloads whose true outcome is known.
 *
 *     workload anon MIB [HOLD_MS]   touches that much anonymous memory, holds it, and exits 0
 *     workload cache MIB FILE       writes FILE and reads it back: only reclaimable memory
 *     workload threads CODE         the main thread leaves first; another calls exit(CODE)
 *     workload named NAME ...       any of the above, under that process name
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define MIB (1 << 20)
#define BROKEN 2
#define MISUSED 64

static pthread_t main_thread;
static int exit_code;

static int touch_memory(size_t mib, unsigned hold_ms)
{
    char *memory = mmap(NULL, mib * MIB, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return BROKEN;
    memset(memory, 1, mib * MIB);
    usleep(hold_ms * 1000);
    return 0;
}

static int fill_cache(size_t mib, const char *path)
{
    static char block[MIB];
    int fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);
    if (fd < 0)
        return BROKEN;
    unlink(path);
    for (size_t i = 0; i < mib; i++) {
        if (write(fd, block, MIB) != MIB)
            return BROKEN;
        /* Keep dirty pages few: cgroup v1 can OOM-kill a writer that outruns the disk. */
        if (i % 4 == 3)
            fdatasync(fd);
    }
    lseek(fd, 0, SEEK_SET);
    while (read(fd, block, MIB) > 0)
        continue;
    return 0;
}

static void *exit_after_main_thread(void *unused)
{
    (void)unused;
    pthread_join(main_thread, NULL);
    exit(exit_code);
}

static _Noreturn void exit_from_another_thread(int code)
{
    pthread_t thread;

    main_thread = pthread_self();
    exit_code = code;
    if (pthread_create(&thread, NULL, exit_after_main_thread, NULL) != 0)
        exit(BROKEN);
    pthread_exit(NULL);
}

int main(int argc, char **argv)
{
    if (argc > 3 && strcmp(argv[1], "named") == 0) {
        prctl(PR_SET_NAME, argv[2]);
        argc -= 2;
        argv += 2;
    }
    if (argc >= 3 && strcmp(argv[1], "anon") == 0)
        return touch_memory(atol(argv[2]), argc > 3 ? atoi(argv[3]) : 0);
    if (argc == 4 && strcmp(argv[1], "cache") == 0)
        return fill_cache(atol(argv[2]), argv[3]);
    if (argc == 3 && strcmp(argv[1], "threads") == 0)
        exit_from_another_thread(atoi(argv[2]));
    return MISUSED;
}
