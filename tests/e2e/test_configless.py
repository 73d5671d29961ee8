"""Nodes that get their configuration from the controller."""
import os
import re
import signal
from pathlib import Path

from harness import OOM, ROOT, becomes, case, contains, expect, read, script, until

ENABLED = "SlurmctldParameters=enable_configless"
SERVER = ("--conf-server", "127.0.0.1")


def prepare(c, controller=True):
    """Before it has a configuration, a node knows only MUNGE's usual socket."""
    c.start_munged()
    Path("/run/munge").mkdir()
    Path("/run/munge/munge.socket.2").symlink_to(c.home / "munge/socket")
    if controller:
        c.start_controller()


def command(c, node, *flags):
    return ["env", "-u", "SLURM_CONF", c.slurmd(node), "-D", "-N", node, *flags]


def start(c, node="n1", flags=SERVER, env=None):
    c.start(node, *command(c, node, *flags), env=env)
    c.wait_for_node(node)


def add_task_prolog(c):
    prolog = script(c.home / "task_prolog", "echo export ADDED=yes")
    c.conf.write_text(f"{c.conf.read_text()}TaskProlog={prolog}\n")


def task_prolog_runs(c, node="n1"):
    becomes(lambda: c.run("srun", "-w", node, "printenv", "ADDED").stdout, "yes\n", "ADDED")


@case(start=False, conf=ENABLED, each={
    "flag": (SERVER, None),
    "variable": ((), {"SLURM_CONF_SERVER": "127.0.0.1:6817"}),
    "second_server": (("--conf-server", "127.0.0.1:6816,localhost"), None)})
def runs_jobs(c, flags, env):
    prepare(c)
    start(c, flags=flags, env=env)
    c.all_idle()
    expect(os.readlink("/run/slurm/conf"), f"{c.spool()}/conf-cache", "the link for commands")
    expect(c.sbatch("unset SLURM_CONF; srun echo found").ends_once(), ["found"], "output")
    c.sbatch("exec workload anon 300").ends_once(OOM)


@case(start=False, conf=ENABLED, drover_only=True)
def the_servers_ports_and_munges_socket_are_given_as_in_slurm_conf(c):
    c.start_munged()
    c.start_controller()
    (c.spool() / "conf-cache").mkdir(0o700, parents=True)
    start(c, flags=("--conf-server=127.0.0.1:6817-6820",
                    f"--authinfo=socket={c.home}/munge/socket"))
    c.all_idle()
    expect(os.readlink("/run/slurm/conf"), f"{c.spool()}/conf-cache", "the link for commands")
    expect(os.stat("/run/slurm/conf").st_mode & 0o777, 0o755, "the mode of a private cache")


@case(start=False, conf=ENABLED, nodes=2)
def new_files_reach_nodes_of_both_kinds(c):
    prepare(c)
    start(c)
    c.start_all()
    job = c.sbatch("gate; exit 4", "-w n1")
    job.started()
    add_task_prolog(c)
    c.admin("reconfigure")
    for node in c.nodes:
        task_prolog_runs(c, node)
    job.go()
    job.ends_once("FAILED 4:0")


@case(start=False, conf=ENABLED, drover_only=True)
def a_broken_file_stays_out_of_the_cache(c):
    prepare(c)
    start(c)
    c.all_idle()
    good = read(c.spool() / "conf-cache/slurm.conf")
    c.conf.write_text(f"{good}PrologFlags=Contain\nJobContainerType=job_container/cncu\n")
    c.admin("reconfigure")
    until(lambda: "the old configuration stays" in c.log(), "the report")
    contains(c.log(), r"slurm\.conf:\d+: JobContainerType=job_container/cncu", "the log")
    expect(read(c.spool() / "conf-cache/slurm.conf"), good, "the cached file")
    c.sbatch("true").ends_once()


@case(start=False, conf=ENABLED, drover_only=True)
def waits_for_the_controller(c):
    prepare(c, controller=False)
    c.start("n1", *command(c, "n1", *SERVER))
    until(lambda: "waiting for the configuration" in c.log(), "the node to wait")
    c.start_all()
    c.sbatch("true").ends_once()


@case(start=False, conf=ENABLED, drover_only=True)
def recovers_jobs_without_the_controller_and_then_catches_up(c):
    prepare(c)
    start(c)
    c.all_idle()
    job = c.sbatch("gate; exit 4")
    job.started()
    c.stop("slurmctld", signal.SIGTERM)
    c.stop("n1")
    add_task_prolog(c)
    start(c)
    job.finish_script()
    until(lambda: re.search(rf"job {job.id}: .*code 4", c.log()), "the node to have the result")
    c.start_controller()
    job.ends_once("FAILED 4:0")
    task_prolog_runs(c)


@case(start=False, drover_only=True, each={
    "not_enabled": (SERVER, "enable_configless"),
    "bad_port": (("--conf-server", "localhost:http"), r"host\[:port\]"),
    "open_bracket": (("--conf-server", "[::1"), r"host\[:port\]")})
def says_why_it_cannot_start(c, flags, cause):
    prepare(c)
    done = c.run(*command(c, "n1", *flags), user=ROOT)
    expect(done.returncode, 1, "exit code")
    contains(done.stderr, cause, "message")
