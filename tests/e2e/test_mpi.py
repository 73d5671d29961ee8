"""srun --mpi=pmi2 and --mpi=pmix, with real MPI libraries, and the data that nodes forward."""
import errno
import functools
import os
import re
import shutil
import socket
import struct
from pathlib import Path

from harness import (NOBODY, OTHER_USER, SUCCESS, case, contains, expect, nothing_left, proc,
                     skip_unless, until, wire)
from harness.config import BACKFILL

from .steps import exit_code, no_steps_run

SOURCES = Path(__file__).parent.parent / "fixtures/mpi"
COMPILERS = {"mpich": ("hello", "mpicc.mpich @"), "openmpi": ("hello", "mpicc.openmpi @"),
             "pmi2": ("pmi2", "cc @ -lpmi2"),
             "pmix": ("pmix", "cc @ $(pkg-config --cflags --libs pmix)")}
SCRATCH = "TmpFS={home}/work"
# The nodes share a host name, which Open MPI's shared memory cannot tell apart.
OVER_LOOPBACK = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,tcp",
                 "OMPI_MCA_btl_tcp_if_include": "lo"}
FORWARD_DATA = 5029
# `make check-platforms` sets this to another release's libpmix, or to "none" for a build without.
LIBPMIX = os.environ.get("DROVER_TEST_PMIX", "")
if LIBPMIX.startswith("/"):
    case = functools.partial(case, drover_conf=f"PmixLibrary={LIBPMIX}")


def build(c, name):
    source, command = COMPILERS[name]
    copy = shutil.copy(SOURCES / f"{source}.c", c.work)
    beside = f"-Wl,--disable-new-dtags,-rpath,{c.work}"
    c.output("sh", "-c", f"{command} {beside} -o {name}".replace("@", str(copy)))
    if c.root and "stock" in c.kinds.values():  # whose tasks run inside the root
        for library in re.findall(r"=> (/\S+)", c.output("ldd", name)):
            if not os.path.lexists(f"{c.root}{library}") and Path(library).parent != c.work:
                shutil.copy(library, c.work)
    return c.work / name


def mpi_option(c, plugin):
    listed = c.run("srun", "--mpi=list")
    skip_unless(plugin in (listed.stdout + listed.stderr).split(),
                f"this build of srun has no {plugin} plugin")
    return f"--mpi={plugin}"


def srun(c, plugin, each=2):
    count = len(c.nodes)
    return ["srun", mpi_option(c, plugin), f"-N{count}", f"-n{count * each}", "--mem=500", "-O",
            f"--ntasks-per-node={each}"]


def by_rank(text):
    return sorted(text.splitlines(), key=lambda line: int(line.split()[0]))


def sums(size):
    return [f"{rank} of {size}, sum {sum(range(size))}" for rank in range(size)]


def pmi2_lines(nodes, each=2):
    size = nodes * each
    return [f"{rank} of {size}, at {rank} between r{(rank - 1) % size} and r{(rank + 1) % size}, "
            f"(vector,(0,{nodes},{each}))" for rank in range(size)]


def pmix_lines(nodes, each=2):
    size = nodes * each
    return [f"{rank} of {size}, number {rank % each} of "
            f"{','.join(str(rank - rank % each + local) for local in range(each))}, "
            f"next on n{(rank + 1) % size // each + 1}" for rank in range(size)]


def servers(c, node="n1"):
    return [pid for pid in c.shepherds(node) if proc(pid, "cmdline").startswith("slurmstepd: pmi")]


def all_gone(c):
    nothing_left(c)
    until(lambda: not list(c.work.glob("pmix.[0-9]*")), "the servers' scratch folders to go")


@case(nodes=2)
def mpich(c):
    expect(by_rank(c.output(*srun(c, "pmi2"), build(c, "mpich"))), sums(4), "output")
    all_gone(c)


@case(label="one_node", nodes=1)
@case(label="two_nodes", nodes=2)
@case(label="chain", nodes=4, conf="TreeWidth=1")
@case(label="drover_first", nodes=["drover", "stock"] * 4, conf="TreeWidth=2")
@case(label="stock_first", nodes=["stock", "drover"] * 4, conf="TreeWidth=2")
def libpmi2(c):
    expect(by_rank(c.output(*srun(c, "pmi2"), build(c, "pmi2"))), pmi2_lines(len(c.nodes)),
           "output")
    all_gone(c)


@case(nodes=["drover", "stock", "stock", "drover", "drover"], conf="TreeWidth=2")
def mixed_trees_of_other_widths(c):
    expect(by_rank(c.output(*srun(c, "pmi2", 1), build(c, "mpich"))), sums(5), "MPICH")
    narrow = {"SLURM_PMI2_TREE_WIDTH": "3", "SLURM_PMIX_RING_WIDTH": "2"}
    lines = by_rank(c.output(*srun(c, "pmi2", 1), build(c, "pmi2"), env=narrow))
    # The ring follows its heap depth first: nodes 0, 1, 3, 4, 2.
    expect([line.split(", ")[1] for line in lines],
           ["at 0 between r2 and r1", "at 1 between r0 and r3", "at 4 between r4 and r0",
            "at 2 between r1 and r4", "at 3 between r3 and r2"], "the ring")


@case(label="drover", nodes=3, conf=f"{SCRATCH}\n{BACKFILL}\nTreeWidth=2",
      each={"pmi2": ("pmi2", pmi2_lines(3)), "pmix": ("pmix", pmix_lines(3))})
@case(label="mixed", nodes=["stock", "drover", "drover"], conf=f"{BACKFILL}\nTreeWidth=2",
      each={"pmi2": ("pmi2", pmi2_lines(3))})
def heterogeneous(c, plugin, lines):
    program = build(c, plugin)
    shape = ["--ntasks-per-node=2", "-O", "--mem=200", program]
    launcher = c.popen("srun", mpi_option(c, plugin), "-N1", "-n2", "-w", "n1", *shape, ":",
                       "-N2", "-n4", "-w", "n[2-3]", *shape)
    expect(by_rank("".join(launcher.stdout.readline() for _ in lines)), lines, "output")
    if plugin == "pmix":  # srun may never exit: its components share one PMIx abort thread's state
        no_steps_run(c)
        launcher.kill()
        c.output("scancel", "--me")
    else:
        expect(exit_code(launcher), 0, "srun's exit code")
    all_gone(c)


@case(nodes=2, each={"mpich": "mpich", "libpmi2": "pmi2"})
def pmi2_abort_ends_every_rank(c, program):
    done = c.run(*srun(c, "pmi2"), build(c, program), "abort")
    expect((done.returncode != 0, done.stdout), (True, ""), "(failed, output)")
    all_gone(c)


@case
def an_abort_warns_first_in_newer_releases(c):
    done = c.run("srun", "--mpi=pmi2", "bash", "-c", """trap 'echo warned; exit' TERM
        echo cmd=init pmi_version=1 pmi_subversion=1 >&$PMI_FD; read -u $PMI_FD
        echo cmd=abort >&$PMI_FD; sleep 600 & wait""")
    expect(done.stdout, "warned\n" * (c.release >= "26.05"), "output")


@case(conf="MpiDefault=pmi2\nLaunchParameters=use_interactive_step\n"
           'InteractiveStepOptions="--interactive --preserve-env env"')
def the_shell_of_salloc_is_no_rank(c):
    names = {line.partition("=")[0] for line in c.output("salloc").splitlines()}
    expect(names & {"SLURMD_NODENAME", "PMI_FD", "PMI_RANK"}, {"SLURMD_NODENAME"}, "its variables")


@case(drover_only=True, conf=SCRATCH)
def open_mpi_cannot_spawn(c):
    done = c.run(*srun(c, "pmix", 1), build(c, "openmpi"), "spawn", env=OVER_LOOPBACK)
    expect((done.returncode != 0, done.stdout), (True, ""), "(failed, output)")
    contains(done.stderr, "does not support spawning", "stderr")


# One task sends its stdin in version 1 of the protocol, prints the reply, and awaits a complaint.
TALK = """echo cmd=init pmi_version=1 pmi_subversion=1 >&$PMI_FD; read -u $PMI_FD
cat >&$PMI_FD; read -u $PMI_FD; echo $REPLY; until grep -q drover: errors; do sleep 0.05; done"""


@case(drover_only=True, each={
    "spawn": ("mcmd=spawn\nnprocs=1\nexecname=true\ntotspawns=1\nspawnssofar=1\nendcmd\n",
              "cmd=spawn_result rc=-1 msg=drover_does_not_support_spawn", "support spawning"),
    "unknown": ("cmd=\x1b[2Jdance\n", "", r"the PMI command '\\x1b\[2Jdance'"),
    "endless": ("x" * 65536, "", "garbled or longer than 65536 bytes")})
def bad_request_is_named(c, request, reply, complaint):
    with open(c.work / "errors", "w") as errors:
        done = c.run("srun", "--mpi=pmi2", "bash", "-c", TALK, input=request, stderr=errors)
    expect(done.stdout.strip(), reply, "the reply")
    contains((c.work / "errors").read_text(), complaint, "stderr")
    all_gone(c)


@case(label="two_nodes", nodes=2, conf=SCRATCH, each={"": 2}, drover_only=True)
@case(label="two_levels", nodes=19, conf=SCRATCH, each={"": 1}, drover_only=True)
def libpmix(c, each):
    output = c.output(*srun(c, "pmix", each), build(c, "pmix"), seconds=90)
    expect(by_rank(output), pmix_lines(len(c.nodes), each), "output")
    all_gone(c)


@case(label="one_node", nodes=1, conf=SCRATCH, each={"": {}})
@case(label="two_nodes", nodes=2, conf=SCRATCH, each={"": OVER_LOOPBACK}, drover_only=True)
def open_mpi(c, env):
    output = c.output(*srun(c, "pmix"), build(c, "openmpi"), env=env, seconds=90)
    expect(by_rank(output), sums(2 * len(c.nodes)), "output")
    all_gone(c)


@case(nodes=2, conf=SCRATCH, drover_only=True, each={
    "abort": ("abort", {7}, "rank 3 aborted the step with status 7"),
    "crash": ("crash", {3, 137}, "rank 3 ended without finalizing")})
def open_mpi_rank_ends_the_step(c, mode, codes, complaint):
    done = c.run(*srun(c, "pmix"), build(c, "openmpi"), mode, env=OVER_LOOPBACK, seconds=90)
    contains(done.stderr, complaint, "stderr")
    expect(done.returncode in codes, True, f"exit code {done.returncode} is one of {codes}")
    all_gone(c)


@case(label="drover_first", nodes=["drover", "stock"], conf=SCRATCH, drover_only=True)
@case(label="stock_first", nodes=["stock", "drover"], conf=SCRATCH, drover_only=True)
def pmix_with_a_stock_node_is_refused(c):
    done = c.run(*srun(c, "pmix", 1), build(c, "pmix"))
    expect((done.returncode != 0, done.stdout), (True, ""), "(failed, output)")
    contains(done.stderr, "does not run drover", "stderr")


@case(drover_only=True, conf="TmpFS=/nonexistent")
def pmix_names_a_bad_scratch_folder(c):
    done = c.run("srun", mpi_option(c, "pmix"), "echo", "ran")
    expect((done.returncode != 0, done.stdout), (True, ""), "(failed, output)")
    cause = "make /nonexistent/pmix.*No such file"
    contains(done.stderr, cause, "stderr")
    contains(c.ask("why", "1")["steps"][0]["summary"], cause, "drover why")
    all_gone(c)


@case(nodes=2, drover_only=True, conf="TmpFS={home}/work/%n", each={"first": "n2", "last": "n1"})
def a_server_that_fails_ends_the_step_on_other_nodes(c, sound):
    c.output("mkdir", sound)
    done = c.run(*srun(c, "pmix"), build(c, "pmix"))
    expect((done.returncode != 0, done.stdout), (True, ""), "(failed, output)")
    contains(done.stderr, "make .*/n./pmix.*No such file", "stderr")
    nothing_left(c)


@case(drover_only=True, conf=SCRATCH, drover_conf="PmixLibrary={home}/work/own.so", each={
    "missing": (None, "load .*/own.so .see PmixLibrary in drover.conf.: .*No such file"),
    "foreign": ("int other;", "/own.so is not a PMIx library"),
    "old": ('const char *PMIx_Get_version(void) { return "3.1.5"; }',
            "/own.so is PMIx 3.1, and 3.2 or later is needed"),
    "partial": ('const char *PMIx_Get_version(void) { return "OpenPMIx 10.0.1"; }',
                "/own.so: undefined symbol")})
def pmix_names_a_bad_library(c, source, cause):
    if source:
        c.output("cc", "-shared", "-fPIC", "-xc", "-", "-o", "own.so", input=source)
    done = c.run("srun", mpi_option(c, "pmix"), "echo", "ran")
    expect((done.returncode != 0, done.stdout), (True, ""), "(failed, output)")
    contains(done.stderr, cause, "stderr")
    c.logged(cause)
    all_gone(c)


@case(drover_only=True, conf=SCRATCH, drover_conf="PmixLibrary={home}/work/own.so")
def pmix_library_is_the_one_named(c):
    found = re.findall(r"libpmix\S* => (\S+)", c.output("ldd", build(c, "pmix")))[0]
    shutil.copy(found, c.work / "own.so")
    job = paused_step(c, "pmix")
    [server] = servers(c)
    expect(set(re.findall(r"/(own\.so|libpmix\.so)", proc(server, "maps"))), {"own.so"},
           "the server's libraries")
    job.go()
    job.ends_once(SUCCESS)


if LIBPMIX == "none":
    @case(drover_only=True, conf="MpiDefault=pmix")
    def a_build_without_pmix_says_so(c):
        c.logged("MpiDefault=pmix.*built without PMIx")
        for options in [], ["--mpi=pmix"]:
            done = c.run("srun", *options, "echo", "ran")
            expect((done.returncode != 0, done.stdout), (True, ""), "(failed, output)")
            contains(done.stderr, "mpi/pmix: it was built without PMIx", "stderr")
        expect(by_rank(c.output(*srun(c, "pmi2"), build(c, "pmi2"))), pmi2_lines(1), "PMI2")
        nothing_left(c)


@case(drover_only=True)
def other_plugins_are_refused(c):
    done = c.run("srun", "--mpi=cray_shasta", "echo", "ran")
    expect((done.returncode != 0, done.stdout), (True, ""), "(failed, output)")
    contains(done.stderr, "cray_shasta", "stderr")


def paused_step(c, plugin):
    """A job whose ranks have had one exchange, and wait at the gate."""
    pause = "echo $$ >$HERE/up$SLURM_PROCID; until [ -e $HERE/go ]; do sleep 0.05; done"
    job = c.sbatch(f"{' '.join(srun(c, plugin))} -o $HERE/lines%t {build(c, plugin)} '{pause}'",
                   f"-N{len(c.nodes)} --mem=500")
    until(lambda: len(list(job.here.glob("up*"))) == 2 * len(c.nodes), "every rank's exchange")
    return job


@case(nodes=2, conf=f"{SCRATCH}\nTreeWidth=1", drover_only=True,
      each={"pmi2": ("pmi2", pmi2_lines(2)), "pmix": ("pmix", pmix_lines(2))})
def server_outlives_shepherd_and_daemon(c, plugin, lines):
    job = paused_step(c, plugin)
    [server] = servers(c)
    contains(proc(server, "status"), rf"Uid:(\s+{NOBODY}){{4}}", "the server's user")
    c.kill_shepherd(job.pid("up0"))
    for node in c.nodes:
        c.stop(node)
    c.start_node("n2")
    job.go()
    c.start_node("n1")
    job.ends_once(SUCCESS)
    expect(by_rank("".join(path.read_text() for path in job.here.glob("lines*"))), lines, "output")
    all_gone(c)


@case(conf=SCRATCH, drover_only=True)
def stopped_server_is_removed_with_its_step(c):
    job = paused_step(c, "pmix")
    c.output("kill", "-STOP", *servers(c))
    c.output("scancel", job.id)
    all_gone(c)


def forward(c, path, data, user):
    body = wire.string(os.fsencode(path)) + struct.pack(">II", len(data), len(data)) + data
    _, code = wire.exchange(c, wire.request(c, FORWARD_DATA, body, user))
    return int.from_bytes(code, "big")


@case(drover_only=True)
def another_user_cannot_reach_a_server(c):
    job = paused_step(c, "pmi2")
    unknown_command = b"\0\x63"  # which would end the step
    expect(forward(c, f"{c.spool()}/sock.pmi2.{job.id}.0", unknown_command, OTHER_USER),
           errno.EACCES, "return code")
    job.go()
    job.ends_once(SUCCESS)


def read_with_writers(connection):
    data, writers = b"", set()
    while (part := connection.recvmsg(1 << 16, socket.CMSG_SPACE(12)))[0]:
        data += part[0]
        writers.add(struct.unpack("3I", part[1][0][2])[1:])
    return data, writers


@case(drover_only=True)
def data_is_forwarded_as_its_sender(c):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path := c.work / "n1.sock"))
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
        listener.listen()
        os.chown(path, NOBODY, NOBODY)
        path.chmod(0o600)
        expect(forward(c, path, b"hello", OTHER_USER), errno.EACCES, "another user's return code")
        expect(forward(c, c.work / "absent", b"hello", NOBODY), errno.ENOENT, "with no socket")
        expect(forward(c, c.work / "%n.sock", b"hello", NOBODY), 0, "the owner's return code")
        with listener.accept()[0] as connection:
            peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
            expect(struct.unpack("3I", peer)[1:], (NOBODY, NOBODY), "who connected")
            expect(read_with_writers(connection),
                   (struct.pack(">II", NOBODY, 5) + b"hello", {(NOBODY, NOBODY)}),
                   "(what came, who wrote it)")
    nothing_left(c)
