/* Asks hwloc once, keeps the few numbers that Slurm cares for, and lets the topology go. */
#include "slurmd/conf/hardware.h"

#include "common/alloc.h"
#include "slurmd/conf/id_set.h"

#include <hwloc.h>
#include <string.h>
#include <sys/statvfs.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

static void destroy_topology(hwloc_topology_t *topology)
{
    if (*topology)
        hwloc_topology_destroy(*topology);
}

static int load_topology(hwloc_topology_t *topology, struct err *err)
{
    if (hwloc_topology_init(topology) < 0)
        return err_set(err, errno, "start hwloc");
    /* The node is the whole machine, whatever cpuset the daemon was started in. */
    hwloc_topology_set_flags(*topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    hwloc_topology_set_io_types_filter(*topology, HWLOC_TYPE_FILTER_KEEP_NONE);
    hwloc_topology_set_cache_types_filter(*topology, HWLOC_TYPE_FILTER_KEEP_NONE);
    hwloc_topology_set_type_filter(*topology, HWLOC_OBJ_L3CACHE, HWLOC_TYPE_FILTER_KEEP_ALL);
    if (hwloc_topology_load(*topology) < 0)
        return err_set(err, errno, "find the processors with hwloc");
    return 0;
}

static hwloc_obj_type_t socket_type(hwloc_topology_t topology, const struct conf *conf)
{
    if (conf && conf->l3cache_as_socket)
        return HWLOC_OBJ_L3CACHE;
    if (conf && conf->numa_node_as_socket) /* hwloc always has a NUMA node */
        return hwloc_get_obj_by_type(topology, HWLOC_OBJ_NUMANODE, 0)->parent->type;
    return HWLOC_OBJ_PACKAGE;
}

/* A socket that has only memory does not count. */
static uint32_t count_with_cpus(hwloc_topology_t topology, hwloc_obj_type_t type)
{
    uint32_t count = 0;
    for (hwloc_obj_t part = NULL; (part = hwloc_get_next_obj_by_type(topology, type, part));)
        count += !hwloc_bitmap_iszero(part->cpuset);
    return count;
}

static struct cpu_layout count_parts(hwloc_topology_t topology, const struct conf *conf)
{
    uint32_t cpus = count_with_cpus(topology, HWLOC_OBJ_PU);
    uint32_t sockets = count_with_cpus(topology, socket_type(topology, conf)) ?: 1;
    uint32_t cores = count_with_cpus(topology, HWLOC_OBJ_CORE) ?: sockets;
    bool has_boards = hwloc_get_depth_type(topology, 1) == HWLOC_OBJ_GROUP;
    return (struct cpu_layout){
        .cpus = cpus,
        .boards = has_boards ? hwloc_get_nbobjs_by_depth(topology, 1) : 1,
        .sockets = sockets,
        .cores = cores / sockets,
        .threads = cpus / cores,
    };
}

/* Where some cores have more threads than Slurm counts, those threads come last. */
static uint32_t *number_cpus(hwloc_topology_t topology, const struct cpu_layout *layout)
{
    uint32_t *linux_cpu = xcalloc(layout->cpus, sizeof *linux_cpu);
    size_t front = 0, back = layout->cpus;
    for (hwloc_obj_t cpu = NULL; (cpu = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_PU, cpu));)
        linux_cpu[cpu->sibling_rank < layout->threads ? front++ : --back] = cpu->os_index;
    return linux_cpu;
}

static void find_numa_nodes(hwloc_topology_t topology, struct hardware *hardware)
{
    hardware->numa_node = xcalloc(hardware->actual.cpus, sizeof *hardware->numa_node);
    hardware->numa_nodes = hwloc_bitmap_last(hwloc_topology_get_topology_nodeset(topology)) + 1;
    for (uint32_t i = 0; i < hardware->actual.cpus; i++) {
        hwloc_obj_t cpu = hwloc_get_pu_obj_by_os_index(topology, hardware->linux_cpu[i]);
        hardware->numa_node[i] = MAX(hwloc_bitmap_first(cpu->nodeset), 0);
    }
}

/*
 * slurmctld sizes a credential's core bitmaps by slurm.conf, so use that layout unless the machine
 * has fewer CPUs.
 */
static struct cpu_layout layout_to_register(const struct cpu_layout *actual,
                                            const struct conf *conf)
{
    return !conf->config_overrides && actual->cpus < conf->layout.cpus ? *actual : conf->layout;
}

struct cpu_layout hardware_registration(const struct hardware *hardware, const struct conf *conf,
                                        enum dialect release)
{
    const struct cpu_layout *actual = &hardware->actual;
    struct cpu_layout layout = hardware->registered;
    bool only_counts_cpus = layout.sockets == actual->cpus && layout.cores * layout.threads == 1;
    if (conf->config_overrides || release >= V25_11 || (release >= V23_11 && only_counts_cpus))
        return layout;
    /* The same cores in other sockets, as after a change of NUMA mode. */
    if ((conf_cores_are_consumable(conf, release) || conf->gang_scheduling) &&
        actual->sockets * actual->cores == layout.sockets * layout.cores) {
        layout.sockets = actual->sockets;
        layout.cores = actual->cores;
    }
    return layout;
}

/* Rounded through a float as `slurmd -C` does: one MiB below RealMemory would drain the node. */
static uint64_t memory_mib(void)
{
    return (uint64_t)((float)sysconf(_SC_PHYS_PAGES) * ((double)sysconf(_SC_PAGESIZE) / MIB));
}

static void find_reserved_cpus(struct hardware *hardware, const struct conf *conf)
{
    const struct cpu_layout *layout = &conf->layout;
    uint32_t cores = layout->sockets * layout->cores;
    AUTO_FREE bool *own = xcalloc(cores, sizeof *own);
    AUTO_ID_SET hwloc_bitmap_t abstract = id_set_new();
    for (uint32_t core = 0; core < cores; core++) {
        own[core] = conf->reserved_cores[core] != conf->daemon_avoids_reserved;
        for (uint32_t i = 0; conf->reserved_cores[core] && i < layout->threads; i++)
            hwloc_bitmap_set(abstract, core * layout->threads + i);
    }
    hardware->daemon_cpus = hardware_cpu_list(hardware, own, cores);
    /* Otherwise releases disagree on the numbers; each can find the cores by itself. */
    if (layout->cpus == cores * layout->threads)
        hardware->reserved_cpus = id_set_list(abstract);
}

int hardware_detect(struct hardware *hardware, const struct conf *conf, struct err *err)
{
    __attribute__((cleanup(destroy_topology))) hwloc_topology_t topology = NULL;
    if (load_topology(&topology, err) < 0)
        return -1;
    struct cpu_layout actual = count_parts(topology, conf);
    *hardware = (struct hardware){
        .actual = actual,
        .registered = conf ? layout_to_register(&actual, conf) : actual,
        .memory_mib = memory_mib(),
        .linux_cpu = number_cpus(topology, &actual),
    };
    find_numa_nodes(topology, hardware);
    if (conf && conf->reserved_cores)
        find_reserved_cpus(hardware, conf);
    return 0;
}

void hardware_clear(struct hardware *hardware)
{
    free(hardware->linux_cpu);
    free(hardware->numa_node);
    free(hardware->reserved_cpus);
    free(hardware->daemon_cpus);
    *hardware = (struct hardware){ 0 };
}

uint32_t hardware_tmp_disk_mib(const char *path)
{
    struct statvfs disk;
    if (statvfs(path, &disk) < 0)
        return 0;
    return MIN((uint64_t)disk.f_blocks * disk.f_frsize / MIB, UINT32_MAX);
}

uint32_t hardware_uptime(void)
{
    struct sysinfo info = { 0 };
    sysinfo(&info);
    return info.uptime;
}

void hardware_usage(uint32_t *load, uint64_t *free_mib)
{
    struct sysinfo info = { 0 };
    sysinfo(&info);
    *load = info.loads[1] * 100 >> SI_LOAD_SHIFT;
    *free_mib = (uint64_t)info.freeram * info.mem_unit / MIB;
}

char *hardware_describe_processors(const struct hardware *hardware)
{
    const struct cpu_layout *layout = &hardware->actual;
    return xasprintf(" CPUs=%u Boards=%u SocketsPerBoard=%u CoresPerSocket=%u ThreadsPerCore=%u",
                     layout->cpus, layout->boards, layout->sockets / layout->boards, layout->cores,
                     layout->threads);
}

char *hardware_describe(const struct hardware *hardware, const char *more)
{
    struct utsname system = { 0 };
    uname(&system);
    AUTO_FREE char *processors = hardware_describe_processors(hardware);
    uint32_t up = hardware_uptime();
    return xasprintf("NodeName=%.*s%s RealMemory=%ju%s\nUpTime=%u-%02u:%02u:%02u\n",
                     (int)strcspn(system.nodename, "."), system.nodename, processors,
                     (uintmax_t)hardware->memory_mib, more, up / 86400, up / 3600 % 24,
                     up / 60 % 60, up % 60);
}

/*
 * How far apart abstract cores lie. A node configured without its threads gets a real core for
 * each, if there are enough; one whose threads are configured as cores gets a thread for each.
 */
static uint32_t core_stride(const struct hardware *hardware)
{
    const struct cpu_layout *actual = &hardware->actual, *registered = &hardware->registered;
    bool cores_suffice = registered->sockets * registered->cores <= actual->sockets * actual->cores;
    return cores_suffice ? MAX(actual->threads, registered->threads) : registered->threads;
}

uint32_t hardware_cpu_index(const struct hardware *hardware, uint32_t core, uint32_t thread)
{
    return ((uint64_t)core * core_stride(hardware) + thread) % hardware->actual.cpus;
}

char *hardware_cpu_list(const struct hardware *hardware, const bool *cores, size_t count)
{
    AUTO_ID_SET hwloc_bitmap_t cpus = id_set_new();
    for (size_t core = 0; core < count; core++)
        for (size_t thread = 0; cores[core] && thread < hardware->registered.threads; thread++)
            hwloc_bitmap_set(cpus, hardware->linux_cpu[hardware_cpu_index(hardware, core, thread)]);
    return id_set_list(cpus);
}
