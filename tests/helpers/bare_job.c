/*
 * bare_job job|step COUNT PERIOD_US MUNGE_SOCKET CGROUP...
 *
 * For the benchmarks: the least that a node must do for a trivial batch job, or for `srun true` in
 * a running one, once in each period. It parses nothing, keeps no state and has no threads. It
 * prints as JSON the milliseconds of CPU that each part took, those of the task's own process
 * included.
 *
 * A CGROUP is KIND=FOLDER, where the folder is the user's and KIND is a v1 controller or "v2".
 * The current folder is the spool. A child stands for the controller and srun, and is not counted.
 */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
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
    START,
    SHEPHERD,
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
    const char *counters[4];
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
      .counters = { "step_batch/task_0/cpuacct.stat", "step_batch/task_0/cpuacct.usage" } },
    { "memory",
      { "step_batch", "step_batch/task_0" },
      { { "memory.limit_in_bytes", MEMORY },
        { "memory.memsw.limit_in_bytes", MEMORY },
        { "step_batch/memory.limit_in_bytes", MEMORY },
        { "step_batch/memory.memsw.limit_in_bytes", MEMORY } },
      .entrance = "step_batch/task_0/tasks",
      .counters = { "step_batch/task_0/memory.oom_control",
                    "step_batch/task_0/memory.max_usage_in_bytes", "step_batch/task_0/memory.stat",
                    "step_batch/task_0/memory.failcnt" } },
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
                    "step_batch/user/memory.peak", "step_batch/user/memory.stat" } },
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

static void set_limits(const struct hierarchy *h, bool of_step)
{
    for (const struct setting *limit = h->layout->limits;
         limit < h->layout->limits + COUNT_OF(h->layout->limits) && limit->file; limit++)
        if (!!strchr(limit->file, '/') == of_step)
            set(h->job, limit);
}

static void make_job_cgroups(const char *job)
{
    for (struct hierarchy *h = hierarchies; h < hierarchies_end; h++) {
        CHECK(mkdirat(h->user, job, 0755));
        h->job = CHECK(openat(h->user, job, O_PATH | O_CLOEXEC));
        set(h->job, &h->layout->inherited);
        set_limits(h, false);
    }
}

static void make_step_cgroups(void)
{
    for (struct hierarchy *h = hierarchies; h < hierarchies_end; h++) {
        for (size_t i = 0; i < COUNT_OF(h->layout->folders) && h->layout->folders[i]; i++)
            CHECK(mkdirat(h->job, h->layout->folders[i], 0755));
        set_limits(h, true);
    }
}

static void read_file(int folder, const char *file)
{
    char text[2048];
    int fd = CHECK(openat(folder, file, O_RDONLY));
    CHECK(read(fd, text, sizeof text));
    close(fd);
}

static void read_counters(void)
{
    for (struct hierarchy *h = hierarchies; h < hierarchies_end; h++)
        for (size_t i = 0; i < COUNT_OF(h->layout->counters) && h->layout->counters[i]; i++)
            read_file(h->job, h->layout->counters[i]);
}

static void remove_step_cgroups(void)
{
    for (struct hierarchy *h = hierarchies; h < hierarchies_end; h++)
        for (size_t i = COUNT_OF(h->layout->folders); i--;)
            if (h->layout->folders[i])
                CHECK(unlinkat(h->job, h->layout->folders[i], AT_REMOVEDIR));
}

static void remove_job_cgroups(const char *job)
{
    for (struct hierarchy *h = hierarchies; h < hierarchies_end; h++) {
        close(h->job);
        CHECK(unlinkat(h->user, job, AT_REMOVEDIR));
    }
}

/* The task and its shepherd */

static _Noreturn void become_task(char *program)
{
    const gid_t group = NOBODY;
    for (struct hierarchy *h = hierarchies; h < hierarchies_end; h++)
        if (!put(h->job, h->layout->entrance, "0"))
            _exit(125);
    if (setgroups(1, &group) < 0 || setgid(group) < 0 || setuid(NOBODY) < 0)
        _exit(126);
    int output = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0)
        execv(program, (char *[]){ program, NULL });
    _exit(127);
}

static double *tasks_ms; /* shared with the shepherds */

static double children_cpu_ms(void)
{
    struct rusage used;
    CHECK(getrusage(RUSAGE_CHILDREN, &used));
    return (used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1e3 +
           (used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e3;
}

static void await_success(pid_t pid)
{
    int status;
    CHECK(waitpid(CHECK(pid), &status, 0));
    if (status)
        errx(EXIT_FAILURE, "a child ended with status %#x", status);
}

/* The shortest filter that forbids anything. */
static void confine(void)
{
    static struct sock_filter no_exec[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_execve, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog filter = { COUNT_OF(no_exec), no_exec };
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
}

/* The least of a parent that would outlive the daemon, and that the task could not misuse. */
static _Noreturn void be_shepherd(char *program)
{
    CHECK(setsid());
    pid_t pid = vfork();
    if (pid == 0)
        become_task(program);
    confine();
    char io[32]; /* for sacct, which only the task's zombie can tell */
    snprintf(io, sizeof io, "/proc/%d/io", pid);
    CHECK(waitid(P_PID, pid, &(siginfo_t){ 0 }, WEXITED | WNOWAIT));
    read_file(AT_FDCWD, io);
    await_success(pid);
    *tasks_ms += children_cpu_ms();
    _exit(EXIT_SUCCESS);
}

static void run_task(char *program)
{
    pid_t pid = fork();
    if (pid == 0)
        be_shepherd(program);
    await_success(pid);
    charge(SHEPHERD);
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

static void call(const struct sockaddr_in *address, size_t size, int credentials)
{
    static char message[LAUNCH_BYTES];
    for (int i = 0; i < credentials; i++)
        sign(message + i * MESSAGE_BYTES);
    int fd = connect_to(address, sizeof *address);
    CHECK(write(fd, message, size));
    receive(fd, message, REPLY_BYTES);
    close(fd);
}

/* A step's launch has two credentials: srun's, and the controller's for the step. */
static void answer(int listener, size_t size, int credentials)
{
    static char message[LAUNCH_BYTES];
    int fd = CHECK(accept(listener, NULL, NULL));
    receive(fd, message, size);
    for (int i = 0; i < credentials; i++) {
        const char *credential = message + i * MESSAGE_BYTES;
        ask_munged(4, NULL, 0, credential, strnlen(credential, MESSAGE_BYTES - 1) + 1);
    }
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

/* Both sides of a job, and of a step */

static struct sockaddr_un step_socket(int number)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    snprintf(address.sun_path, sizeof address.sun_path, "n1_%d.0", number);
    return address;
}

static void ask_for_job(void)
{
    call(&node.address, LAUNCH_BYTES, 1);
    answer(controller.listener, MESSAGE_BYTES, 1);
    call(&node.address, MESSAGE_BYTES, 1);
}

static void serve_job(int number, int journal)
{
    char name[32];
    snprintf(name, sizeof name, "job_%d", number);
    struct sockaddr_un address = step_socket(number);

    answer(node.listener, LAUNCH_BYTES, 1);
    charge(MESSAGES);
    make_job_cgroups(name);
    make_step_cgroups();
    charge(CGROUPS);
    write_script(name);
    int listener = listen_at(&address, sizeof address);
    charge(SPOOL);
    run_task(name);
    read_counters();
    charge(CGROUPS);
    keep_result(journal);
    charge(SPOOL);
    call(&controller.address, MESSAGE_BYTES, 1);
    answer(node.listener, MESSAGE_BYTES, 1);
    charge(MESSAGES);
    remove_step_cgroups();
    remove_job_cgroups(name);
    charge(CGROUPS);
    close(listener);
    CHECK(unlink(address.sun_path));
    CHECK(unlink(name));
    charge(SPOOL);
}

enum {
    STEP_CALLS =
        3 /* srun hears of the launch and of the task's end, the controller of the step's */
};

static void ask_for_step(void)
{
    char greeting[MESSAGE_BYTES];
    call(&node.address, LAUNCH_BYTES, 2);
    int stdio = CHECK(accept(controller.listener, NULL, NULL));
    receive(stdio, greeting, sizeof greeting);
    for (int i = 0; i < STEP_CALLS; i++)
        answer(controller.listener, MESSAGE_BYTES, 1);
    close(stdio);
}

/* The task gets no pipes, so this leaves out their cost. */
static void serve_step(int number, int journal)
{
    static const char greeting[MESSAGE_BYTES];
    struct sockaddr_un address = step_socket(number);

    answer(node.listener, LAUNCH_BYTES, 2);
    int stdio = connect_to(&controller.address, sizeof controller.address);
    CHECK(write(stdio, greeting, sizeof greeting));
    charge(MESSAGES);
    make_step_cgroups();
    charge(CGROUPS);
    int listener = listen_at(&address, sizeof address);
    charge(SPOOL);
    run_task("/bin/true");
    read_counters();
    charge(CGROUPS);
    keep_result(journal);
    charge(SPOOL);
    for (int i = 0; i < STEP_CALLS; i++)
        call(&controller.address, MESSAGE_BYTES, 1);
    close(stdio);
    charge(MESSAGES);
    remove_step_cgroups();
    charge(CGROUPS);
    close(listener);
    CHECK(unlink(address.sun_path));
    charge(SPOOL);
}

static _Noreturn void keep_asking(void ask(void), int count, long period_us)
{
    struct timespec next;
    CHECK(prctl(PR_SET_PDEATHSIG, SIGKILL));
    clock_gettime(CLOCK_MONOTONIC, &next);
    while (count--) {
        ask();
        next.tv_nsec += period_us * 1000;
        next.tv_sec += next.tv_nsec / 1000000000;
        next.tv_nsec %= 1000000000;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
    }
    exit(EXIT_SUCCESS);
}

static void report(int count)
{
    printf(
        "{\"process\": %f, \"shepherd\": %f, \"cgroups\": %f, \"spool\": %f, \"messages\": %f}\n",
        *tasks_ms / count, (spent_ms[SHEPHERD] + children_cpu_ms() - *tasks_ms) / count,
        spent_ms[CGROUPS] / count, spent_ms[SPOOL] / count, spent_ms[MESSAGES] / count);
}

int main(int argc, char **argv)
{
    int count = argc > 5 ? atoi(argv[2]) : 0;
    if (count < 1)
        errx(EXIT_FAILURE, "usage: bare_job job|step COUNT PERIOD_US MUNGE_SOCKET CGROUP...");
    bool steps = strcmp(argv[1], "step") == 0;
    snprintf(munged.sun_path, sizeof munged.sun_path, "%s", argv[4]);
    for (int i = 5; i < argc; i++)
        add_hierarchy(argv[i]);
    open_port(&node);
    open_port(&controller);
    if (CHECK(fork()) == 0)
        keep_asking(steps ? ask_for_step : ask_for_job, count, atol(argv[3]));
    int journal = CHECK(open("journal", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
    tasks_ms = (double *)CHECK((long)mmap(NULL, sizeof *tasks_ms, PROT_READ | PROT_WRITE,
                                          MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    if (steps)
        make_job_cgroups("job_0");

    charge(START);
    for (int number = 0; number < count; number++)
        (steps ? serve_step : serve_job)(number, journal);
    report(count); /* while the controller is not yet among the children that count */
    if (steps)
        remove_job_cgroups("job_0");
    CHECK(wait(NULL));
    return EXIT_SUCCESS;
}
