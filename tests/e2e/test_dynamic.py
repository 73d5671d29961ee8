"""Nodes that slurm.conf does not place: dynamic, future and cloud nodes."""
import select
import signal
import socket
import struct
import threading

from harness import ROOT, becomes, case, contains, expect, nothing_left, sandbox, until

from .steps import no_steps_run
from .test_mpi import build, by_rank, mpi_option, pmi2_lines, pmix_lines
from .test_why_job import ask_cluster

ROOM = "MaxNodeCount=16\nSlurmdPort=17001\n"  # Slurm 22.05 reads no Port from --conf


def replace_nodes(c, lines=""):
    """`{hardware}` stands for the machine's processors and memory."""
    text = c.conf.read_text()
    line = contains(text, r"NodeName=.* Port=\S+ (.*)", "slurm.conf")
    c.conf.write_text(text.replace(line[0], lines.format(hardware=line[1])))
    c.start_munged()
    c.start_controller()


def start_on_own_host(c, node, *flags, host=None):
    c.start(node, "unshare", "--uts", "sh", "-c", f'hostname {host or node}; exec "$@"', "-",
            c.slurmd(node), "-D", *flags)


def join(c, node, settings=""):
    start_on_own_host(c, node, "-Z", "--conf", f"Port={c.port(node)} {settings}")
    c.wait_for_node(node)
    becomes(lambda: c.node_states().get(node) in ("idle", "mix", "alloc"), True, f"{node} to join")


@case(start=False, conf=ROOM + "GresTypes=seat")
def a_node_adds_itself(c):
    replace_nodes(c)
    join(c, "n1", "Feature=red RealMemory=900 Gres=seat:3")
    shown = c.show_node()
    expect([shown[key] for key in ("ActiveFeatures", "RealMemory", "Gres", "NodeHostName")],
           ["red", "900", "seat:3", "n1"], "the node")
    job = c.sbatch("gate; srun printenv SLURMD_NODENAME", "-C red --gres=seat:2")
    job.started()
    c.stop("n1", signal.SIGTERM)
    join(c, "n1", "Feature=red RealMemory=900 Gres=seat:3")
    job.go()
    expect(job.ends_once(), ["n1"], "output")


@case(start=False, conf=ROOM, drover_only=True)
def the_doctor_knows_a_dynamic_node(c):
    def hardware(*flags):
        return contains(c.run(c.programs() / "drover", "doctor", *flags, user=ROOT).stdout,
                        r"Slurm uses \d+ and (\d+)", "the report")[1]
    replace_nodes(c)
    expect(hardware("-N", "n1", "--conf", "RealMemory=700"), "700", "memory, by the option")
    join(c, "n1", "RealMemory=900")
    expect(hardware("--socket", c.spool() / "drover.sock"), "900", "memory, by the daemon")


@case(start=False, conf=ROOM, drover_only=True, each={
    "both_kinds": (["-Z", "-F"], 2, "either -F or -Z"),
    "a_name_for_a_future_node": (["-F", "-N", "n1"], 2, "cannot go with -N"),
    "a_name_in_conf": (["-Z", "--conf", "NodeName=x"], 1, "cannot have a NodeName"),
    "no_value": (["-Z", "--conf", "CPUs"], 1, "--conf: expected Key=Value"),
    "no_number": (["-Z", "--conf", "CPUs=many"], 1, "--conf:1: CPUs=many: expected a whole"),
    "a_range": (["-Z", "-N", "d[1-2]"], 1, "cannot be called")})
def a_mistake_is_named(c, flags, code, complaint):
    done = c.run(c.slurmd(), "-D", *flags, user=ROOT)
    expect(done.returncode, code, "exit code")
    contains(done.stderr, complaint, "the complaint")


# By a port that is not SlurmdPort, each knows that it shares its host, and so its munged.
WIDE = {"start": False, "conf": "MaxNodeCount=16\nSlurmdPort=17000\nTreeWidth=2"}


@case(**WIDE, nodes=8, label="drover", drover_only=True)
@case(**WIDE, nodes=8, label="tokens", tokens=True, drover_only=True)
@case(**WIDE, nodes=["drover", "stock"] * 4, label="mixed")
def eight_nodes_find_each_other(c):
    """By forwarding, PMI and the completion tree. They join out of their names' order."""
    c.needs_release("24.11")
    replace_nodes(c)
    for node in reversed(c.nodes):
        join(c, node)
    job = c.sbatch(f"srun --mpi=pmi2 -O -n8 {build(c, 'pmi2')}; echo >$HERE/done; gate", "-N8")
    job.wrote("done")
    no_steps_run(c)
    job.go()
    expect(by_rank("\n".join(job.ends_once())), pmi2_lines(8, 1), "output")
    c.all_idle()
    nothing_left(c)


def start_future(c, node, feature=None):
    start_on_own_host(c, node, f"-F{feature or node}", host=f"spare-{node}")


def with_future_nodes(c):
    """Only the controller has their addresses: slurm.conf's lead nowhere."""
    replace_nodes(c, "\n".join(f"NodeName={node} State=FUTURE Port={c.port(node)} Feature={node} "
                               "{hardware}" for node in reversed(c.nodes)))
    for node in c.nodes:
        start_future(c, node)
        c.wait_for_node(node)
    c.all_idle()


@case(start=False, conf="TreeWidth=65533\nTmpFS={home}/work", nodes=2, drover_only=True)
def pmix_and_why_reach_a_future_node(c):
    """Slurm 22.05 signs no addresses, so there the node asks the controller."""
    with_future_nodes(c)
    job = c.sbatch(f"srun {mpi_option(c, 'pmix')} -O -n4 {build(c, 'pmix')}\n"
                   "echo >$HERE/done; gate", "-N2")
    job.wrote("done")
    expect([node.get("code") for node in ask_cluster(c, job.id)["nodes"]], [None, None], "refusals")
    job.go()
    expect(by_rank("\n".join(job.ends_once())), pmix_lines(2), "output")


@case(start=False, conf="TreeWidth=65533", nodes=2, drover_only=True)
def an_orphaned_step_finds_the_scripts_node(c):
    with_future_nodes(c)
    job = c.sbatch("srun -N1 -n1 -w n2 bash -c 'echo $$ >$HERE/pid; gate'", "-N2")
    c.orphan(job.pid(), node="n2")
    start_future(c, "n2")
    job.started(2)
    job.go()
    job.ends()


@case(start=False, nodes=2, drover_only=True)
def a_future_node_keeps_its_name_and_its_job(c):
    with_future_nodes(c)
    job = c.sbatch("gate; srun printenv SLURMD_NODENAME", "-C n1")
    job.started()
    c.stop("n1")
    start_future(c, "n1")
    c.wait_for_node()
    c.outbox_empties()
    job.go()
    expect(job.ends_once(), ["n1"], "output")


@case(start=False, drover_only=True)
def no_future_node_fits(c):
    replace_nodes(c, "NodeName=n1 State=FUTURE Feature=red {hardware}")
    start_future(c, "n1", "green")
    expect(c.wait("n1"), 1, "exit code")
    contains(c.log(), r"no free FUTURE node with CPUs=\d+ .* the feature green", "the log")


@case(start=False, nodes=3, conf="TreeWidth=1\nResumeProgram=/bin/true\nSuspendProgram=/bin/true\n"
                                 "SuspendTime=3600")
def cloud_nodes_tell_of_their_instances(c):
    c.needs_release("24.11")
    replace_nodes(c, "NodeName=n[1-3] State=CLOUD Port=[17001-17003] {hardware}")
    for node in c.nodes:
        start_on_own_host(c, node, "-b", "--instance-id", f"i-{node}", "--extra", "zone-b")
    c.all_idle()
    expect([c.show_node("n2")[key] for key in ("InstanceId", "Extra")], ["i-n2", "zone-b"], "n2")
    expect(c.sbatch("srun printenv SLURMD_NODENAME | sort", "-N3").ends_once(), c.nodes, "output")
    c.all_idle()


def serve_names(server):
    """The record with the lower priority comes second, and the other leads nowhere."""
    def answer(priority, port):
        data = struct.pack(">3H", priority, 0, port) + b"\x09localhost\0"
        return struct.pack(">3HIH", 0xc00c, 33, 1, 60, len(data)) + data
    while True:
        query, client = server.recvfrom(512)
        question = query[12:query.index(0, 12) + 5]
        is_known = question.startswith(b"\x0a_slurmctld\x04_tcp\x07cluster\x04test\0")
        head = struct.pack(">5H", 0x8580 if is_known else 0x8583, 1, 2 * is_known, 0, 0)
        records = (answer(20, 6999) + answer(10, 6817)) * is_known
        server.sendto(query[:2] + head + question + records, client)


@case(start=False, conf=ROOM + "SlurmctldParameters=enable_configless", drover_only=True)
def dns_names_the_controller(c):
    sandbox.replace_file("/etc/resolv.conf", "nameserver 127.0.0.1\nsearch cluster.test\n")
    server, decoy = socket.socket(type=socket.SOCK_DGRAM), socket.create_server(("127.0.0.1", 6999))
    server.bind(("127.0.0.1", 53))
    threading.Thread(target=serve_names, args=(server,), daemon=True).start()
    replace_nodes(c)
    c.start("n1", "env", "-u", "SLURM_CONF", c.slurmd(), "-D", "-Z", "-N", "n1", "--conf",
            "Port=17001", f"--authinfo=socket={c.home}/munge/socket")
    until(lambda: c.node_states().get("n1") == "idle", "the node to join")
    c.sbatch("true").ends_once()
    expect(select.select([decoy], [], [], 0)[0], [], "calls to the server of the higher priority")
