/* The node's processors and memory, counted and numbered as Slurm does. */
#pragma once

#include "slurmd/conf/conf.h"

struct hardware {
    struct cpu_layout actual;
    struct cpu_layout registered; /* the CPUs, cores and threads that credentials refer to */
    uint64_t memory_mib;
    uint32_t *linux_cpu; /* for each of the `actual.cpus`, in socket, core, thread order */
    uint32_t *numa_node; /* of each of them, in the same order */
    uint32_t numa_nodes; /* the highest node's number, plus one */

    /* Lists such as "0-3,8", or NULL if no core is reserved. */
    char *reserved_cpus; /* in Slurm's abstract numbers; also NULL if its CPUs are not threads */
    char *daemon_cpus;   /* in Linux's: where the daemon and the shepherds run */
};

/* `conf` may be NULL, for `-C`. HWLOC_SYNTHETIC stands in for the machine. */
int hardware_detect(struct hardware *hardware, const struct conf *conf, struct err *err);
void hardware_clear(struct hardware *hardware);

/* What to tell a controller of that release: `registered`, perhaps with the machine's sockets. */
struct cpu_layout hardware_registration(const struct hardware *hardware, const struct conf *conf,
                                        enum dialect release);

/* The size of the file system at `path`, or 0. It can hang, as any file system can. */
uint32_t hardware_tmp_disk_mib(const char *path);

/* Seconds since the boot. */
uint32_t hardware_uptime(void);
/* The five-minute load average in hundredths, and the free memory. */
void hardware_usage(uint32_t *load, uint64_t *free_mib);

/* Their keys in a NodeName line, each after a space. The caller frees them. */
char *hardware_describe_processors(const struct hardware *hardware);
/* The two lines of `slurmd -C`, with `more` at the end of the first. The caller frees them. */
char *hardware_describe(const struct hardware *hardware, const char *more);

/* Where a thread of one of Slurm's abstract cores is in `linux_cpu` and `numa_node`. */
uint32_t hardware_cpu_index(const struct hardware *hardware, uint32_t core, uint32_t thread);

/*
 * The Linux CPUs, as a list such as "0-3,8", of the cores that are true among Slurm's `count`
 * abstract ones. Empty if there are none. The caller frees it.
 */
char *hardware_cpu_list(const struct hardware *hardware, const bool *cores, size_t count);
