/*
 * bare_job COUNT PERIOD_US MUNGE_SOCKET CGROUP...
 *
 * For the benchmarks: the least that a node must do for a trivial batch job, once in each period.
 * One process does all. It parses nothing, keeps no state and survives no crash. It prints as JSON
 * the milliseconds of CPU that each part took for a job, those of the job's own process included.
 *
 * A CGROUP is KIND=FOLDER, where the folder is the user's and KIND is a v1 controller or "v2".
 * The current folder is the spool. A child stands for the controller, and is not counted.
 */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define CHECK(call) checked(call, #call)
#define MEMORY "16777216"

enum {
    NOBODY = 65534,
    LAUNCH_BYTES = 2048,
    MESSAGE_BYTES = 256,
    REPLY_BYTES = 24,
    RESULT_BYTES = 64,
};

static long checked(long result, const char *call)
{
    if (result < 0)
        err(EXIT_FAILURE, "%s", call);
    return result;
}

/* The clock */

enum part {
    PROCESS,
    CGROUPS,
    SPOOL,
    MESSAGES,
    PARTS
};
static double spent_ms[PARTS];

static double own_cpu_ms(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

/* Gives a part the time since the last call. */
static void charge(enum part part)
{
    static double before;
    double now = own_cpu_ms();
    spent_ms[part] += now - before;
    before = now;
}

/* Cgroups */

struct setting {
    const char *file, *value;
};

/* What stock shows in each hierarchy, where its releases agree. Paths are from the job's cgroup. */
static const struct layout {
    const char *kind;
    const char *folders[3];
    struct setting limits[8];
    const char *entrance;
    const char *counters[3];
    struct setting inherited; /* by cgroup.clone_children, so it comes before the folders */
} LAYOUTS[] = {
    { "freezer", { "step_batch" }, .entrance = "step_batch/tasks" },
    { "cpuset",
      { "step_batch" },
      .inherited = { "cpuset.cpus", "0" },
      .entrance = "step_batch/tasks" },
    { "cpuacct",
      { "step_batch", "step_batch/task_0" },
      .entrance = "step_batch/task_0/tasks",
      .counters = { "step_batch/task_0/cpuacct.stat" } },
    { "memory",
      { "step_batch", "step_batch/task_0" },
      { { "memory.limit_in_bytes", MEMORY },
        { "memory.memsw.limit_in_bytes", MEMORY },
        { "step_batch/memory.limit_in_bytes", MEMORY },
        { "step_batch/memory.memsw.limit_in_bytes", MEMORY } },
      .entrance = "step_batch/task_0/tasks",
      .counters = { "step_batch/task_0/memory.oom_control",
                    "step_batch/task_0/memory.max_usage_in_bytes" } },
    { "v2",
      { "step_batch", "step_batch/user", "step_batch/user/task_0" },
      { { "cgroup.subtree_control", "+cpuset +memory" },
        { "step_batch/cgroup.subtree_control", "+cpuset +memory" },
        { "cpuset.cpus", "0" },
        { "memory.max", MEMORY },
        { "memory.swap.max", "0" },
        { "step_batch/user/cpuset.cpus", "0" },
        { "step_batch/user/memory.max", MEMORY },
        { "step_batch/user/memory.swap.max", "0" } },
      .entrance = "step_batch/user/task_0/cgroup.procs",
      .counters = { "step_batch/user/memory.events", "step_batch/user/cpu.stat",
                    "step_batch/user/memory.peak" } },
};

static struct hierarchy {
    const struct layout *layout;
    int user, job;
} hierarchies[COUNT_OF(LAYOUTS)], *hierarchies_end = hierarchies;

static void add_hierarchy(char *argument)
{
    const char *kind = strsep(&argument, "=");
    for (const struct layout *layout = LAYOUTS; layout < LAYOUTS + COUNT_OF(LAYOUTS); layout++) {
        if (argument && strcmp(kind, layout->kind) == 0 &&
            hierarchies_end < hierarchies + COUNT_OF(hierarchies)) {
            hierarchies_end->layout = layout;
            hierarchies_end++->user = CHECK(open(argument, O_PATH | O_CLOEXEC));
            return;
        }
    }
    errx(EXIT_FAILURE, "no use for the cgroup %s", kind);
}

static bool put(int folder, const char *file, const char *text)
{
    int fd = openat(folder, file, O_WRONLY);
    return fd >= 0 && write(fd, text, strlen(text)) >= 0 && close(fd) == 0;
}

static void set(int job, const struct setting *setting)
{
    if (setting->file && !put(job, setting->file, setting->value))
        err(EXIT_FAILURE, "%s", setting->file);
}

static void make_cgroups(const char *job)
{
    for (struct hierarchy *h = hierarchies; h < hierarchies_end; h++) {
        const struct layout *layout = h->layout;
        CHECK(mkdirat(h->user, job, 0755));
        h->job = CHECK(openat(h->user, job, O_PATH | O_CLOEXEC));
        set(h->job, &layout->inherited);
        for (size_t i = 0; i < COUNT_OF(layout->folders) && layout->folders[i]; i++)
            CHECK(mkdirat(h->job, layout->folders[i], 0755));
        for (size_t i = 0; i < COUNT_OF(layout->limits); i++)
            set(h->job, &layout->limits[i]);
    }
}

static void read_counters(void)
{
    char text[1024];
    for (struct hierarchy *h = hierarchies; h < hierarchies_end; h++) {
        for (size_t i = 0; i < COUNT_OF(h->layout->counters) && h->layout->counters[i]; i++) {
            int fd = CHECK(openat(h->job, h->layout->counters[i], O_RDONLY));
            CHECK(read(fd, text, sizeof text));
            close(fd);
        }
    }
}

static void remove_cgroups(const char *job)
{
    for (struct hierarchy *h = hierarchies; h < hierarchies_end; h++) {
        for (size_t i = COUNT_OF(h->layout->folders); i--;)
            if (h->layout->folders[i])
                CHECK(unlinkat(h->job, h->layout->folders[i], AT_REMOVEDIR));
        close(h->job);
        CHECK(unlinkat(h->user, job, AT_REMOVEDIR));
    }
}

/* The job's process */

static _Noreturn void become_job(char *script)
{
    const gid_t group = NOBODY;
    for (struct hierarchy *h = hierarchies; h < hierarchies_end; h++)
        if (!put(h->job, h->layout->entrance, "0"))
            _exit(125);
    if (setgroups(1, &group) < 0 || setgid(group) < 0 || setuid(NOBODY) < 0)
        _exit(126);
    int output = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0)
        execv(script, (char *[]){ script, NULL });
    _exit(127);
}

static void run_script(char *script)
{
    int status;
    pid_t pid = vfork();
    if (pid == 0)
        become_job(script);
    CHECK(waitpid(CHECK(pid), &status, 0));
    if (status)
        errx(EXIT_FAILURE, "the job ended with status %#x", status);
}

/* The spool */

static void write_script(const char *name)
{
    static const char text[] = "#!/bin/sh\ntrue\n";
    int fd = CHECK(open(name, O_WRONLY | O_CREAT | O_EXCL, 0500));
    CHECK(fchown(fd, NOBODY, NOBODY));
    CHECK(write(fd, text, sizeof text - 1));
    close(fd);
}

static int listen_at(const void *address, socklen_t size)
{
    int fd = CHECK(socket(*(const sa_family_t *)address, SOCK_STREAM | SOCK_CLOEXEC, 0));
    CHECK(bind(fd, address, size));
    CHECK(listen(fd, 8));
    return fd;
}

static void keep_result(int journal)
{
    static const char result[RESULT_BYTES];
    CHECK(write(journal, result, sizeof result));
    CHECK(fdatasync(journal));
}

/* Messages: a credential, which ends with a zero, and then padding. Replies are not signed. */

static struct sockaddr_un munged = { .sun_family = AF_UNIX };

static int connect_to(const void *address, socklen_t size)
{
    int fd = CHECK(socket(*(const sa_family_t *)address, SOCK_STREAM, 0));
    CHECK(connect(fd, address, size));
    return fd;
}

static void receive(int fd, void *bytes, size_t size)
{
    if (CHECK(recv(fd, bytes, size, MSG_WAITALL)) != (long)size)
        errx(EXIT_FAILURE, "a message is short");
}

/* Speaks munged's protocol itself, which takes fewer system calls than libmunge makes.
 * Returns what follows the reply's error code and the length of its text. */
static const char *ask_munged(uint8_t type, const void *options, size_t options_size,
                              const void *data, size_t size)
{
    static char reply[1024];
    struct __attribute__((packed)) {
        uint32_t magic;
        uint8_t version, type, retry;
        uint32_t size;
    } header = { htonl(0x00606d4b), 4, type, 0, htonl(options_size + sizeof(uint32_t) + size) };
    uint32_t data_size = htonl(size);
    const struct iovec request[] = { { &header, sizeof header },
                                     { (void *)options, options_size },
                                     { &data_size, sizeof data_size },
                                     { (void *)data, size } };
    int fd = connect_to(&munged, sizeof munged);
    CHECK(writev(fd, request, COUNT_OF(request)));
    if (CHECK(read(fd, reply, sizeof reply)) < (long)sizeof header + 2 || reply[sizeof header])
        errx(EXIT_FAILURE, "munged refuses a request of type %d", type);
    close(fd);
    return reply + sizeof header + 2;
}

static void sign(char *message)
{
    /* The default cipher, MAC, compression and lifetime, no realm, and any reader. */
    static const char options[16] = "\1\1\1\0\0\0\0\0\xff\xff\xff\xff\xff\xff\xff\xff";
    static const char hash[33];
    const char *credential = ask_munged(2, options, sizeof options, hash, sizeof hash);
    snprintf(message, MESSAGE_BYTES, "%s", credential + sizeof(uint32_t));
}

static void call(const struct sockaddr_in *address, size_t size)
{
    static char message[LAUNCH_BYTES];
    sign(message);
    int fd = connect_to(address, sizeof *address);
    CHECK(write(fd, message, size));
    receive(fd, message, REPLY_BYTES);
    close(fd);
}

static void answer(int listener, size_t size)
{
    static char message[LAUNCH_BYTES];
    int fd = CHECK(accept(listener, NULL, NULL));
    receive(fd, message, size);
    ask_munged(4, NULL, 0, message, strnlen(message, size - 1) + 1);
    CHECK(write(fd, message, REPLY_BYTES));
    close(fd);
}

static struct party {
    struct sockaddr_in address;
    int listener;
} node, controller;

static void open_port(struct party *party)
{
    socklen_t size = sizeof party->address;
    party->address.sin_family = AF_INET;
    party->address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    party->listener = listen_at(&party->address, size);
    CHECK(getsockname(party->listener, (struct sockaddr *)&party->address, &size));
}

/* Both sides of a job */

static void be_controller(int count, long period_us)
{
    struct timespec next;
    clock_gettime(CLOCK_MONOTONIC, &next);
    while (count--) {
        call(&node.address, LAUNCH_BYTES);
        answer(controller.listener, MESSAGE_BYTES);
        call(&node.address, MESSAGE_BYTES);
        next.tv_nsec += period_us * 1000;
        next.tv_sec += next.tv_nsec / 1000000000;
        next.tv_nsec %= 1000000000;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
    }
}

static void job(int number, int journal)
{
    char name[32];
    struct sockaddr_un step = { .sun_family = AF_UNIX };
    snprintf(name, sizeof name, "job_%d", number);
    snprintf(step.sun_path, sizeof step.sun_path, "n1_%d.4294967291", number);

    answer(node.listener, LAUNCH_BYTES);
    charge(MESSAGES);
    make_cgroups(name);
    charge(CGROUPS);
    write_script(name);
    int listener = listen_at(&step, sizeof step);
    charge(SPOOL);
    run_script(name);
    charge(PROCESS);
    read_counters();
    charge(CGROUPS);
    keep_result(journal);
    charge(SPOOL);
    call(&controller.address, MESSAGE_BYTES);
    answer(node.listener, MESSAGE_BYTES);
    charge(MESSAGES);
    remove_cgroups(name);
    charge(CGROUPS);
    close(listener);
    CHECK(unlink(step.sun_path));
    CHECK(unlink(name));
    charge(SPOOL);
}

static void report(int count)
{
    struct rusage jobs;
    CHECK(getrusage(RUSAGE_CHILDREN, &jobs));
    spent_ms[PROCESS] += (jobs.ru_utime.tv_sec + jobs.ru_stime.tv_sec) * 1e3 +
                         (jobs.ru_utime.tv_usec + jobs.ru_stime.tv_usec) / 1e3;
    printf("{\"process\": %f, \"cgroups\": %f, \"spool\": %f, \"messages\": %f}\n",
           spent_ms[PROCESS] / count, spent_ms[CGROUPS] / count, spent_ms[SPOOL] / count,
           spent_ms[MESSAGES] / count);
}

int main(int argc, char **argv)
{
    int count = argc > 4 ? atoi(argv[1]) : 0;
    if (count < 1)
        errx(EXIT_FAILURE, "usage: bare_job COUNT PERIOD_US MUNGE_SOCKET CGROUP...");
    snprintf(munged.sun_path, sizeof munged.sun_path, "%s", argv[3]);
    for (int i = 4; i < argc; i++)
        add_hierarchy(argv[i]);
    open_port(&node);
    open_port(&controller);
    if (CHECK(fork()) == 0) {
        CHECK(prctl(PR_SET_PDEATHSIG, SIGKILL));
        be_controller(count, atol(argv[2]));
        return EXIT_SUCCESS;
    }
    int journal = CHECK(open("journal", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));

    charge(PROCESS);
    spent_ms[PROCESS] = 0; /* that was the start */
    for (int number = 0; number < count; number++)
        job(number, journal);
    report(count); /* while the controller is not yet among the children that count */
    CHECK(wait(NULL));
    return EXIT_SUCCESS;
}
