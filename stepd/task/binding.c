/* Binds the task to the CPUs and memory that the daemon chose for it. */
#include "stepd/task/stages.h"

#include <limits.h>
#include <string.h>
#include <sys/syscall.h>

enum {
    MAX_BITS = 8192,
    WORD_BITS = sizeof(long) * CHAR_BIT
};

struct mask {
    unsigned long words[MAX_BITS / WORD_BITS];
};

/* From "0-3,8". */
static struct mask mask_of(const char *list)
{
    struct mask mask = { 0 };
    for (char *end; *list; list = end + (*end != '\0')) {
        unsigned long bit = strtoul(list, &end, 10);
        unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : bit;
        for (; bit <= last && bit < MAX_BITS; bit++)
            mask.words[bit / WORD_BITS] |= 1UL << bit % WORD_BITS;
    }
    return mask;
}

static void print_report(const char *text)
{
    static const char PLACE[] = "{pid}";
    char buffer[BUFSIZ]; /* one write, so that the tasks' lines do not mingle */
    setvbuf(stderr, buffer, _IOFBF, sizeof buffer);
    for (const char *place; (place = strstr(text, PLACE)); text = place + strlen(PLACE))
        fprintf(stderr, "%.*s%d", (int)(place - text), text, getpid());
    fputs(text, stderr);
    fflush(stderr);
    setvbuf(stderr, NULL, _IONBF, 0);
}

int task_bind(struct task *task, struct err *err)
{
    const struct task_spec *own = task_spec_of(task);
    if (own->cpus) {
        struct mask cpus = mask_of(own->cpus);
        if (syscall(SYS_sched_setaffinity, 0, sizeof cpus, &cpus) < 0)
            return err_set(err, errno, "bind to CPUs %s", own->cpus);
    }
    if (own->memory_nodes) {
        struct mask nodes = mask_of(own->memory_nodes);
        if (syscall(SYS_set_mempolicy, own->memory_mode, &nodes, MAX_BITS) < 0 && errno != ENOSYS)
            return err_set(err, errno, "bind to the memory of NUMA nodes %s", own->memory_nodes);
    }
    if (own->binding_report)
        print_report(own->binding_report);
    return 0;
}
