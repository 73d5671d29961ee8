"""Private namespaces."""
import os
import socket
import struct

from harness import (OTHER_USER, ROOT, alive, becomes, case, contains, expect, nothing_left, proc,
                     read, sandbox, script, until)
from harness.surroundings import PRIVATE_TMP, Plugin, PrivateTmp
from harness.system import bind

from .test_mpi import mpi_option
from .test_step_sockets import EXTERN, ask, greeted

SITE = {"start": False, "conf": PRIVATE_TMP}
LINUX = {"start": False, "drover_only": True, "conf": "PrologFlags=Contain"}


def start(c, settings=""):
    tmp = PrivateTmp(c, settings)
    c.start_all()
    return tmp


@case(**SITE)
def each_job_has_its_own_and_its_output_outlasts_it(c):
    tmp = start(c)
    jobs = [c.sbatch(f"touch /tmp/{name} /dev/shm/{name}; gate; sbcast $0 /tmp/sent\n"
                     f"srun -o /tmp/out.{name}%t sh -c 'echo /tmp/* /dev/shm/*'") for name in "ab"]
    for job in jobs:
        job.started()
    for job, name in zip(jobs, "ab"):
        job.go()
        job.ends_once()
        expect(read(f"/tmp/out.{name}0"), f"/tmp/{name} /tmp/sent /dev/shm/{name}\n", "its view")
    tmp.is_removed()
    expect(sorted(os.listdir("/tmp") + os.listdir("/dev/shm")), ["out.a0", "out.b0"], "the node's")


@case(**SITE, drover_only=True)
def the_removal_follows_no_link_and_knows_no_depth(c):
    tmp = start(c)
    kept = c.work / "kept"
    kept.mkdir()
    (kept / "file").touch()
    c.sbatch(f"cd /tmp; ln -s {kept} link; mkfifo fifo; mkdir -p {'d/' * 1500}\n"
             f"cd {'d/' * 1500}; mkdir -p {'e/' * 1500}; chmod 0 /tmp/d").ends_once()
    tmp.is_removed()
    expect(os.listdir(kept), ["file"], "the folder that it linked to")


@case(**SITE, drover_only=True)
def what_a_script_mounts_is_not_emptied(c):
    lasting = c.home / "lasting"
    lasting.mkdir()
    init = script(c.home / "init", "mkdir $SLURM_JOB_MOUNTPOINT_SRC\n"
                                   f"mount --bind {lasting} $SLURM_JOB_MOUNTPOINT_SRC")
    note = script(c.home / "note", f"nsenter --mount=$SLURM_NS ls /tmp >>{c.work}/notes; echo . "
                                   f">>{c.work}/notes")
    tmp = start(c, f"InitScript={init} CloneNSScript={note} CloneNSEpilog={note} Dirs=/tmp")
    c.sbatch("touch /tmp/file").ends_once()
    tmp.is_removed()
    expect(os.listdir(lasting / "_tmp"), ["file"], "the script's folder")
    expect(read(c.work / "notes"), ".\nfile\n.\n", "what the two scripts saw")


@case(**SITE, drover_only=True)
def a_failure_is_the_nodes(c):
    tmp = start(c, "Dirs=/tmp,/nowhere")
    job = c.sbatch("true")
    c.logged("gets no namespace: mount a private /nowhere")
    becomes(lambda: (c.node_states()["n1"], job.state()), ("drain", "PENDING"), "node and job")
    expect(job.runs(), [], "its runs")
    tmp.is_removed()


@case(**SITE, drover_only=True)
def it_outlives_the_software_and_not_the_run(c):
    tmp = start(c)
    job = c.sbatch("ls /tmp; touch /tmp/file; echo >$HERE/up; gate; srun ls /tmp",
                   "--open-mode=append")
    job.wrote("up")
    c.admin("requeue", job.id)
    job.hurry()
    (job.here / "up").unlink()
    job.wrote("up")
    c.kill_node_software()
    c.start_node()
    job.go()
    expect([line for line in job.ends() if "file" in line], ["file"], "what both runs saw")
    tmp.is_removed()
    nothing_left(c)


@case(**SITE, drover_only=True)
def a_start_removes_only_what_ended_jobs_left(c):
    tmp = PrivateTmp(c)
    for name in ("7/.ns", "7/.7/_tmp/file", "8/data", "notes"):
        (tmp.top / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp.top / name).touch()
    (tmp.top / "9").mkdir()
    (tmp.top / "9/.ns").touch()
    bind("/proc/self/ns/uts", tmp.top / "9/.ns")  # as a job that slurmd has left running
    c.start_all()
    until(lambda: not os.listdir("/run/drover/n1/scripts"), "the sweep to end")
    expect(sorted(os.listdir(tmp.top)), ["8", "9", "notes"], "the base")


@case(**SITE, drover_only=True)
def root_alone_is_handed_the_namespace(c):
    start(c)
    job = c.sbatch("gate")
    own = os.stat(f"/proc/{job.started()}/ns/mnt").st_ino
    with greeted(c, job, EXTERN, OTHER_USER) as client:
        expect(ask(client, 26), 0, "the answer to another user")
    with greeted(c, job, EXTERN, ROOT) as client:
        for request, words in ((26, 1), (28, 2)):
            expect(ask(client, request), 1, "the count")
            if words == 2:
                expect(struct.unpack("=i", client.recv(4)), (0x20000,), "the kind")
            _, (fd,), _, _ = socket.recv_fds(client, 1, 1)
            expect(os.fstat(fd).st_ino, own, "the namespace")


@case(**SITE, drover_only=True)
def an_mpi_server_follows_mpi_conf_into_the_namespace(c):
    (c.home / "mpi.conf").write_text("PMIxEnv=A=1;B=2=3\nPMIxCliTmpDirBase=/dev/shm\n")
    tmp = start(c)
    listed = c.output("srun", mpi_option(c, "pmix"), "sh", "-c", "echo $A $B; ls /dev/shm")
    contains(listed, r"^1 2=3\npmix\.1\.0\.", "its variables, and the job's /dev/shm")
    tmp.is_removed()
    expect(os.listdir("/dev/shm"), [], "the node's /dev/shm")


@case(**SITE, drover_only=True)
def nothing_that_a_user_puts_in_the_base_is_believed(c):
    tmp = PrivateTmp(c)
    tmp.top.mkdir()
    tmp.top.chmod(0o1777)
    c.output("sh", "-c", f"cd {tmp.top}; mkdir 1 n1; ln -s /proc/1/ns/mnt 1/.ns; ln -s /etc 2")
    c.start_all()
    for _ in range(2):
        expect(c.sbatch("touch /tmp/file; stat -c %u /tmp").ends_once(), ["65534"], "its /tmp")
    becomes(lambda: sorted(name[:7] for name in os.listdir(tmp.top)), ["1.moved", "2.moved", "n1"],
            "the base")


@case(**SITE, drover_only=True, each={"moved": "BasePath={top}2", "turned_off": "BasePath=none"})
def a_run_keeps_its_namespace_when_the_settings_change(c, line):
    tmp = start(c)
    job = c.sbatch("touch /tmp/file; gate; srun ls /tmp")
    job.started()
    (c.home / "job_container.conf").write_text(f"AutoBasePath=true\n{line.format(top=tmp.top)}\n")
    c.stop("n1")
    c.start_node()
    job.go()
    expect(job.ends_once(), ["file"], "its next step's /tmp")
    tmp.is_removed()


def start_linux_node(c):
    """Only the daemon reads this setting, so that any release's programs will do."""
    own = c.home / "own.conf"
    own.write_text(f"{c.conf.read_text()}NamespaceType=namespace/linux\n")
    c.start_node("n1", "-f", own)


def start_linux(c, options):
    tmp = PrivateTmp(c)
    (c.home / "namespace.yaml").write_text(
        f"defaults:\n  auto_base_path: true\n  base_path: {tmp.top}\n"
        f"node_confs:\n  - nodes: [other, 'n[1-2]']\n    options: {{{options}}}\n")
    c.start_munged()
    c.start_controller()
    start_linux_node(c)
    c.start_all()
    return tmp


@case(**LINUX, each={"plain": False, "with_a_plugin": True})
def a_job_has_its_own_pids_and_users(c, has_plugin):
    if has_plugin:
        Plugin(c)
    tmp = start_linux(c, "clone_ns_flags: [CLONE_NEWPID, CLONE_NEWUSER]")
    show = "readlink /proc/self/ns/pid /proc/self/ns/user"
    job = c.sbatch(f"(sleep 0 &); cat /proc/1/comm; {show}; echo >$HERE/up; gate\n"
                   f"SLURM_CONF={c.conf} srun {show}; grep -l zombie /proc/*/status; exit 5")
    job.wrote("up")
    c.needs_witness()
    c.kill_node_software()
    start_linux_node(c)
    first, = (pid for pid in sandbox.processes() if proc(pid, "cmdline") == "sleep\0infinity\0")
    job.go()
    name, *seen = job.ends_once("FAILED 5:0")
    expect((name, seen[:2]), ("sleep", seen[2:]), "its first process, and its step's namespaces")
    expect({os.readlink(f"/proc/self/ns/{kind}") for kind in ("pid", "user")} & set(seen), set(),
           "namespaces that it shares with the node")
    tmp.is_removed()
    until(lambda: not alive(first), "the first process to end")
    nothing_left(c)


@case(**LINUX)
def each_folder_has_its_own_backing_and_options(c):
    other, point = c.home / "other", c.home / "nobody"
    point.mkdir()
    tmp = start_linux(c, f"dir_confs: [{{path: /tmp, base_path: {other}, options: noexec}}, "
                         f"{{path: '{c.home}/%u', tmpfs: true, options: 'size=1m'}}]")
    job = c.sbatch(f"cp /bin/true /tmp; /tmp/true 2>&-; echo $?; stat -fc %b {point}; gate")
    becomes(job.read, "126\n256\n", "the program's status, and the tmpfs's blocks")
    expect(os.listdir(other / job.id / "_tmp"), ["true"], "the other base")
    job.go()
    job.ends_once()
    tmp.is_removed()
    becomes(lambda: os.listdir(other), [], "the other base")
