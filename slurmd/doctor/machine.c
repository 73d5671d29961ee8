/* What the daemon needs of the machine: the kernel, cgroups, BPF, the spool and the port. */
#include "cgroup/witness.h"
#include "common/alloc.h"
#include "common/file.h"
#include "common/kernel.h"
#include "common/snapshot.h"
#include "slurmd/conf/node.h"
#include "slurmd/doctor/exams.h"
#include "slurmd/rpc/server.h"

#include <libgen.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>

#define LEAST_FREE_BYTES MIB
#define LITTLE_FREE_BYTES (64 * MIB)

enum {
    LEAST_FREE_FILES = 16
};

void examine_kernel(void)
{
    struct cgroup_survey survey;
    struct utsname system = { 0 };
    struct err err;
    uname(&system);
    bool is_v2 = cgroup_survey(&survey, &err) == 0 && survey.version == 2;
    if (kernel_check(&err) == 0 && (!is_v2 || kernel_check_clone_into_cgroup(&err) == 0)) {
        check_ok(CHECK_KERNEL, "Linux %s has every call that drover needs", system.release);
        return;
    }
    check_fail(CHECK_KERNEL, "Linux %s: %s", system.release, err.text);
    check_remedy(CHECK_KERNEL, "boot Linux 5.9 or later (Enterprise Linux 9 or later); in a "
                               "container, let its seccomp profile allow the call");
}

void examine_cgroup(void)
{
    struct cgroup_survey survey;
    struct err err;
    check_begin(CHECK_CGROUP, GRADE_FAILED, "the cgroup file system", "see `dmesg`");
    if (cgroup_survey(&survey, &err) < 0) {
        check_fail(CHECK_CGROUP, "%s", err.text);
        check_remedy(CHECK_CGROUP, "mount cgroups writable, with the memory controller; some "
                                   "kernels need cgroup_enable=memory on their command line");
        return;
    }
    check_ok(CHECK_CGROUP, "v%d, with the memory controller%s", survey.version,
             survey.has_cpuset ? " and cpuset" : "");
    if (node.conf->cgroup.constrain_swap && !survey.limits_swap) {
        check_add(CHECK_CGROUP, GRADE_FAILED, "ConstrainSwapSpace=yes, but swap is not counted");
        check_remedy(CHECK_CGROUP, "boot with swapaccount=1, or run `swapoff -a`");
    }
    if (node.conf->cgroup.constrain_cores && !survey.has_cpuset) {
        check_add(CHECK_CGROUP, GRADE_FAILED, "ConstrainCores=yes, but there is no cpuset");
        check_remedy(CHECK_CGROUP, "mount or delegate the cpuset controller");
    }
}

static void try_witness(const struct daemon_state *daemon)
{
    struct err refusals[WITNESS_HALVES];
    bool refused[WITNESS_HALVES];
    for (enum witness_half half = 0; half < WITNESS_HALVES; half++)
        refused[half] = witness_try(half, &refusals[half]) < 0;
    if (!refused[WITNESS_EXITS] && !refused[WITNESS_VICTIMS]) {
        check_ok(CHECK_BPF, "this kernel takes the witness");
        if (daemon->life == DAEMON_ANSWERS) {
            check_add(CHECK_BPF, GRADE_WARNING, "but the daemon runs without all or half of it");
            check_remedy(CHECK_BPF, "its log says why; restart it");
        }
        return;
    }
    check_warn(CHECK_BPF, "%s", "");
    for (enum witness_half half = 0; half < WITNESS_HALVES; half++) {
        struct witness_words words = witness_words(half);
        if (!refused[half])
            continue;
        check_add(CHECK_BPF, GRADE_WARNING, "no witness of %s: %s", words.name,
                  refusals[half].text);
        check_add(CHECK_BPF, GRADE_WARNING, "%s", words.loss);
    }
    check_remedy(CHECK_BPF,
                 "it needs a kernel with BTF, and `mount -t bpf bpf /sys/fs/bpf`; report "
                 "a verifier's refusal with the log of `drover-slurmd -v`");
}

void examine_bpf(const struct daemon_state *daemon)
{
    check_begin(CHECK_BPF, GRADE_WARNING, "the kernel's verifier", "try again at a lower load");
    if (!node.conf->witness)
        check_ok(CHECK_BPF, "drover.conf turns the witness off");
    else if (json_is_true(json_object_get(daemon->status, "witness")))
        check_ok(CHECK_BPF, "the witness is loaded");
    else if (geteuid() != 0)
        check_skip(CHECK_BPF, "only root can try to load the witness");
    else
        try_witness(daemon);
}

static void check_spool_owner(const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s", node.conf->spool_dir, name);
    struct stat folder;
    if (stat(path, &folder) < 0 ||
        (is_privileged(folder.st_uid) && !(folder.st_mode & (S_IWGRP | S_IWOTH))))
        return;
    check_add(CHECK_SPOOL, GRADE_FAILED, "others than root can write to %s", path);
    check_remedy(CHECK_SPOOL, "run `chown root` and `chmod go-w` on it");
}

static void check_spool_disk(const char *folder, bool exists, const struct statvfs *disk)
{
    uint64_t room = (uint64_t)disk->f_bfree * disk->f_frsize;
    bool full = room < LEAST_FREE_BYTES || (disk->f_files && disk->f_ffree < LEAST_FREE_FILES);
    check_ok(CHECK_SPOOL, "%s%s has %s free", node.conf->spool_dir,
             exists ? "" : " will be made, and", text_size(room).text);
    if (full || room < LITTLE_FREE_BYTES) {
        check_add(CHECK_SPOOL, full ? GRADE_FAILED : GRADE_WARNING,
                  "the disk is %sfull, and without room for its journal no job starts",
                  full ? "" : "nearly ");
        check_remedy(CHECK_SPOOL, "make room: see `df -h` and `df -i` for %s", folder);
    }
    if (disk->f_flag & (ST_RDONLY | ST_NOEXEC)) {
        check_add(CHECK_SPOOL, GRADE_FAILED, "it is mounted %s",
                  disk->f_flag & ST_RDONLY ? "read-only" : "noexec, so no batch script can run");
        check_remedy(CHECK_SPOOL, "remount it with rw,exec, or choose another SlurmdSpoolDir");
    }
}

static void check_spool_lasts(const char *folder)
{
    struct statfs disk;
    if (statfs(folder, &disk) < 0 || (disk.f_type != TMPFS_MAGIC && disk.f_type != RAMFS_MAGIC))
        return;
    check_add(CHECK_SPOOL, GRADE_WARNING,
              "it is in memory, so a reboot loses any result that the controller lacks");
    check_remedy(CHECK_SPOOL, "put SlurmdSpoolDir on a local disk, if the node has one");
}

void examine_spool(void)
{
    check_begin(CHECK_SPOOL, GRADE_FAILED, node.conf->spool_dir,
                "look for a hung disk or mount; `dmesg` may name it");
    /* Before a first start, what counts is the nearest folder that exists. */
    AUTO_FREE char *copy = xstrdup(node.conf->spool_dir);
    char *folder = copy;
    bool exists = true;
    struct stat status;
    int found;
    while ((found = stat(folder, &status)) < 0 && errno == ENOENT) {
        folder = dirname(folder);
        exists = false;
    }
    struct statvfs disk;
    if (found < 0 && errno == EACCES && geteuid() != 0) {
        check_skip(CHECK_SPOOL, "only root can look at %s", folder);
    } else if (found < 0 || (errno = ENOTDIR, !S_ISDIR(status.st_mode)) ||
               statvfs(folder, &disk) < 0) {
        check_fail(CHECK_SPOOL, "%s: %m", folder);
        check_remedy(CHECK_SPOOL, "let SlurmdSpoolDir name a folder on a working local disk");
    } else {
        check_spool_disk(folder, exists, &disk);
        check_spool_lasts(folder);
        check_spool_owner("journal");
        check_spool_owner("history");
        check_spool_owner("scripts");
    }
}

static bool stock_slurmd_runs(void)
{
    struct process_snapshot process;
    AUTO_FREE char *pid = file_read(AT_FDCWD, node.conf->pid_file, KIB, NULL, &(struct err){ 0 });
    return pid && process_snapshot((pid_t)strtol(pid, NULL, 10), &process) == 0 &&
           strcmp(process.comm, "slurmd") == 0;
}

void examine_port(const struct daemon_state *daemon)
{
    unsigned port = node.conf->node.port;
    struct err err = { 0 };
    check_begin(CHECK_PORT, GRADE_FAILED, "the name service", "try `getent hosts` on NodeAddr");
    AUTO_CLOSE int bound = server_bind(&err);
    bool vacant = bound >= 0, runs = daemon->life != DAEMON_ABSENT;
    if (vacant && runs) {
        check_fail(CHECK_PORT, "drover-slurmd runs, but nothing listens on %u", port);
        check_remedy(CHECK_PORT, "restart the daemon, which takes a new port only then");
    } else if (vacant || (err.code == EADDRINUSE && runs)) {
        check_ok(CHECK_PORT, "%u is %s", port, vacant ? "free" : "in use, and drover-slurmd runs");
    } else if (err.code == EADDRINUSE && stock_slurmd_runs()) {
        check_ok(CHECK_PORT, "%u is in use, and slurmd runs; stop that before drover starts", port);
    } else if (err.code == EADDRINUSE) {
        check_fail(CHECK_PORT, "another program listens on %u", port);
        check_remedy(CHECK_PORT, "stop it before starting drover; `ss -ltnp sport = %u` names it",
                     port);
    } else if (err.code == EACCES && geteuid() != 0) {
        check_skip(CHECK_PORT, "only root can try port %u", port);
    } else {
        check_fail(CHECK_PORT, "%s", err.text);
        check_remedy(CHECK_PORT, "check NodeAddr and CommunicationParameters against `ip address`");
    }
}
