#include "slurmd/conf/affinity.h"

#include "common/text.h"
#include "slurmd/conf/id_set.h"

#include <sched.h>

enum {
    MASK_WORDS = 8192 / (8 * sizeof(long)) /* for as many CPUs as Linux can have */
};

static int bind_threads(const char *list, struct err *err)
{
    AUTO_ID_SET hwloc_bitmap_t cpus = id_set_new();
    hwloc_bitmap_list_sscanf(cpus, list);
    unsigned long mask[MASK_WORDS];
    hwloc_bitmap_to_ulongs(cpus, MASK_WORDS, mask);
    AUTO_CLOSEDIR DIR *threads = opendir("/proc/self/task");
    if (!threads)
        return err_set(err, errno, "list the daemon's threads");
    uint64_t id;
    for (struct dirent *entry; (entry = readdir(threads));)
        if (text_to_number(entry->d_name, INT32_MAX, &id) &&
            sched_setaffinity((pid_t)id, sizeof mask, (cpu_set_t *)mask) < 0)
            return err_set(err, errno, "bind the daemon to CPUs %s", list);
    return 0;
}

static char *own_cpus(void)
{
    unsigned long mask[MASK_WORDS] = { 0 };
    AUTO_ID_SET hwloc_bitmap_t cpus = id_set_new();
    sched_getaffinity(0, sizeof mask, (cpu_set_t *)mask);
    hwloc_bitmap_from_ulongs(cpus, MASK_WORDS, mask);
    return id_set_list(cpus);
}

int affinity_confine(const char *cpus, char **usual, struct err *err)
{
    if (cpus) {
        *usual = *usual ?: own_cpus();
        return bind_threads(cpus, err);
    }
    if (*usual && bind_threads(*usual, err) < 0)
        return -1;
    free(TAKE(*usual));
    return 0;
}
