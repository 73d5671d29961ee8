"""Shepherds are forked from a nursery, whose fate no job shares."""
import os
import shutil
import signal
import socket
import subprocess

from harness import (alive, becomes, case, contains, expect, kill, nothing_left, proc, script,
                     until)
from harness.system import parent, stopped

from .steps import Step

MAX_ORDERS = 64


def only_nursery(c):
    return until(lambda: len(pids := c.nurseries()) == 1 and pids[0], "one nursery")


def nursery(c):
    """Once a first job has brought one about."""
    c.sbatch("true").ends_once("COMPLETED 0:0")
    nothing_left(c)
    return only_nursery(c)


def update_libraries(c):
    cache = shutil.copy("/etc/ld.so.cache", c.home)
    subprocess.run(["mount", "--bind", cache, "/etc/ld.so.cache"], check=True)


def stack_of(pid):
    """Where it starts. The kernel picks that at each exec."""
    return proc(pid, "stat").rpartition(") ")[2].split()[25]


@case(drover_only=True)
def jobs_share_no_session_and_their_shepherds_are_the_daemons_children(c):
    first = nursery(c)
    jobs = [c.sbatch("gate") for _ in range(2)]
    tasks = [job.started() for job in jobs]
    shepherds = [c.confined(parent(task)) for task in tasks]
    expect({stack_of(pid) for pid in shepherds}, {stack_of(first)}, "the shepherds' layouts")
    expect({parent(pid) for pid in shepherds}, {c.daemons["n1"].pid}, "the shepherds' parents")
    expect(len({os.getsid(pid) for pid in (first, *shepherds, *tasks)}), 5, "distinct sessions")


@case(drover_only=True, each={"killed": signal.SIGKILL, "stopped": signal.SIGSTOP})
def jobs_run_once_though_it_is(c, number):
    first = nursery(c)
    running = c.sbatch("gate; exit 3")
    running.started()
    kill([first], number)
    c.sbatch("exit 4").ends_once("FAILED 4:0")
    running.go()
    running.ends_once("FAILED 3:0")
    kill([first])
    nothing_left(c)


@case(drover_only=True)
def an_order_that_it_fills_late_runs_nothing(c):
    first = nursery(c)
    kill([first], signal.SIGSTOP)
    job = c.sbatch("gate")
    task = job.started()
    kill([first], signal.SIGCONT)
    until(lambda: not alive(first), "the retired nursery to exit")
    becomes(c.shepherds, [parent(task)], "shepherds")
    job.go()
    job.ends_once("COMPLETED 0:0")
    nothing_left(c)


@case(drover_only=True)
def a_second_shepherd_of_a_step_is_refused(c):
    job = c.sbatch("gate")
    job.started()
    c.deaths.allow_exit("shepherd", 1)
    adopter = [c.programs("n1") / "drover-stepd", "--adopt",
               f"/run/drover/n1/steps/{job.id}_0.batch"]
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with ours, theirs:
        ours.send(b"a daemon's first message")
        done = subprocess.run(["sh", "-c", 'exec "$@" 3<&0', "sh", *adopter],
                              stdin=theirs, capture_output=True, text=True)
    contains(done.stderr, r"drover-stepd: .*: lock ", "its error")
    job.go()
    job.ends_once("COMPLETED 0:0")
    nothing_left(c)


@case(drover_only=True, variant="crash", start=False)
def a_step_runs_once_if_its_shepherd_dies_before_the_cgroup_is_made(c):
    points = c.start_with_crash_points()
    c.start_all()
    (points / "drover-slurmd.before_cgroup_create").touch()
    step = Step(c, "-n1", "echo ran")
    daemon = c.daemons["n1"].pid
    until(lambda: stopped(daemon), "the daemon to stop before the cgroup")
    kill(until(c.shepherds, "a shepherd"))
    kill([daemon], signal.SIGCONT)
    step.ends(0)
    expect(step.out, "ran\n", "output")
    nothing_left(c)


@case(drover_only=True, conf="Prolog={home}/prolog", start=False)
def a_step_that_waits_for_its_prolog_gets_the_libraries_that_this_installs(c):
    script(c.home / "prolog", f"until [ -e {c.work}/free ]; do sleep 0.05; done")
    c.start_all()
    step = Step(c, "-n1", "echo $PPID; gate")
    until(lambda: os.path.isfile("/run/drover/n1/steps/1_0.0.sock"), "the launch to be answered")
    old_layout = stack_of(only_nursery(c))
    update_libraries(c)
    (c.work / "free").touch()
    shepherd = int(until(lambda: step.out, "the task's output"))
    expect(stack_of(shepherd) == old_layout, False, "whether its shepherd is from before")
    step.go()
    step.ends(0)
    nothing_left(c)


@case(drover_only=True)
def only_so_many_shepherds_share_an_address_layout(c):
    first = nursery(c)
    job = c.sbatch(f"for i in $(seq {MAX_ORDERS - 2}); do srun true; done")
    job.outcome(120)
    expect(c.nurseries(), [first], "the nurseries after its last order")
    shepherd = parent(c.sbatch("gate").started())
    until(lambda: not alive(first), "the first nursery to exit")
    expect(stack_of(shepherd), stack_of(c.nurseries()[0]), "the next shepherd's layout")


@case(drover_only=True)
def new_shepherds_write_to_a_rotated_log(c):
    nursery(c)
    log = c.home / "log/n1.log"
    log.rename(log.with_suffix(".old"))
    daemon = c.daemons["n1"].pid
    kill([daemon], signal.SIGUSR2)
    until(lambda: str(log) in c.open_files(daemon), "the new log")
    shepherd = parent(c.sbatch("gate").started())
    expect(os.readlink(f"/proc/{shepherd}/fd/2"), str(log), "the shepherd's log")


@case(drover_only=True)
def new_shepherds_get_updated_libraries(c):
    first = nursery(c)
    update_libraries(c)
    c.sbatch("true").ends_once("COMPLETED 0:0")
    until(lambda: not alive(first), "the nursery from before the update to exit")


@case(drover_only=True, each={"stops": signal.SIGTERM, "is_killed": signal.SIGKILL})
def it_exits_when_the_daemon(c, number):
    nursery(c)
    c.stop("n1", number)
    becomes(c.nurseries, [], "nurseries")
