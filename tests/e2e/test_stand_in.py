"""srun gets its tasks' output and exit codes though the daemon is away, or restarts."""
import signal
import time

from harness import alive, becomes, case, expect, kill, nothing_left, proc, until

from .steps import Step, allocate

STOPS = {"stopped": signal.SIGTERM, "killed": signal.SIGKILL}
LINES = 20000


def stand_in(c):
    """Once it holds the stream's ledger."""
    def ready():
        return [pid for pid in c.stand_ins() if any("memfd" in name for name in c.open_files(pid))]
    return until(ready, "a stand-in that holds the stream")[0]


@case(drover_only=True, each=STOPS)
def srun_hears_of_a_failure_while_the_daemon_is(c, number):
    step = Step(c, "-n2", "gate; echo $rank; exit $((rank * 9))")
    step.pids(2)
    stand_in(c)
    c.stop("n1", number)
    step.go()
    expect(sorted(step.ends(9)), ["0", "1"], "the output")
    becomes(c.stand_ins, [], "stand-ins, with nothing left to hold")
    c.start_node()
    c.all_idle()
    nothing_left(c)


@case(drover_only=True)
def a_task_that_the_stand_in_reported_is_not_reported_again(c):
    step = Step(c, "-n2 --wait=0", "gate go$rank; exit $((3 - rank))")
    step.pids(2)
    stand_in(c)
    c.stop("n1")
    step.go("go0")
    until(lambda: "exit code 3" in step.err, "srun to hear of the first task")
    c.start_node()
    step.go("go1")
    step.ends(3)
    expect([line for line in step.err.splitlines() if "task 0" in line.lower()][1:], [], "repeats")
    nothing_left(c)


@case(drover_only=True, each={"alone": None, "and_its_shepherd_is_dead": "shepherd",
                              "and_then_dies": "daemon"})
def srun_hears_once_of_a_failure_while_the_daemon_stands_still(c, victim):
    c.needs_witness()
    step = Step(c, "-n2 --wait=0", "gate go$rank; exit $((3 - rank))")
    step.pids(2)
    stand_in(c)
    c.daemons["n1"].send_signal(signal.SIGSTOP)
    if victim == "shepherd":
        c.kill_shepherds()
    step.go("go0")
    until(lambda: "exit code 3" in step.err, "srun to hear of the first task")
    if victim == "daemon":
        c.stop("n1")
        c.start_node()
    c.daemons["n1"].send_signal(signal.SIGCONT)
    step.go("go1")
    step.ends(3)
    expect([line for line in step.err.splitlines() if "task 0" in line.lower()][1:], [], "repeats")
    nothing_left(c)


@case(drover_only=True)
def srun_ends_while_the_daemon_stands_still(c):
    step = Step(c, "", "gate; echo last; exit 9")
    step.pid()
    stand_in(c)
    c.daemons["n1"].send_signal(signal.SIGSTOP)
    step.go()
    expect(step.ends(9), ["last"], "the output")
    c.daemons["n1"].send_signal(signal.SIGCONT)
    c.all_idle()
    nothing_left(c)


@case(drover_only=True, start=False, each={"dead": signal.SIGKILL, "stopped": signal.SIGSTOP},
      variant="crash", conf="SlurmdTimeout=30\nProlog={home}/work/prolog")
def srun_fails_if_its_step_waits_for_long_while_the_daemon_is(c, number):
    """Else it would hear only that the node is down, and exit with 0."""
    prolog = c.work / "prolog"
    prolog.write_text(f"#!/bin/sh\ncd {c.work}\nuntil [ -e ended ]; do sleep 0.05; done\n")
    prolog.chmod(0o755)
    points = c.start_with_crash_points()
    (points / "drover-slurmd.after_reply.task launch").touch()
    step = Step(c, "", "touch ran")
    until(lambda: list(points.glob("reached.*")), "the daemon to stop itself after its reply")
    if number == signal.SIGKILL:
        c.stop("n1")
    until(lambda: step.srun.poll() is not None, "srun to end", 30)
    expect(step.srun.returncode, 1, "srun's exit code")
    (c.work / "ended").touch()
    c.start_node() if number == signal.SIGKILL else c.daemons["n1"].send_signal(signal.SIGCONT)
    c.all_idle()
    expect((c.work / "ran").exists(), False, "whether the task ran")
    nothing_left(c)


@case(drover_only=True, each={"once": 1, "under_two_daemons": 2})
def a_stream_outlives_the_daemon_and_the_shepherd(c, times):
    step = Step(c, "", f"echo first; gate; seq {LINES}; exit 9")
    step.pid()
    for _ in range(times):
        becomes(lambda: len(c.stand_ins()), 1, "the number of stand-ins")
        stand_in(c)
        c.confined(c.adopter())
        c.stop("n1")
        c.kill_shepherds()
        c.start_node()
    c.needs_witness()
    step.go()
    expect(step.ends(9) == ["first", *map(str, range(1, LINES + 1))], True, "every line, once")
    nothing_left(c)


@case(drover_only=True)
def srun_waits_longer_than_it_would_after_a_broken_stream(c):
    c.needs_witness()
    step = Step(c, "", "gate; echo last; exit 9")
    step.pid()
    stand_in(c)
    c.stop("n1")
    c.kill_shepherds()
    began = time.time()
    until(lambda: step.srun.poll() is not None or time.time() > began + 8, "KillWait to be past")
    c.start_node()
    step.go()
    expect(step.ends(9), ["last"], "the output")


@case(drover_only=True, each={"a_task_epilog_waits": False, "the_shepherd_is_dead": True})
def srun_hears_of_a_failure_though(c, kills_shepherd):
    c.needs_witness()
    step = Step(c, "" if kills_shepherd else "--task-epilog=/bin/true", "gate; exit 9")
    step.pid()
    stand_in(c)
    c.stop("n1")
    if kills_shepherd:
        c.kill_shepherds()
    step.go()
    until(lambda: "exit code 9" in step.err, "srun to hear of it")
    c.start_node()
    step.ends(9)
    nothing_left(c)


@case(drover_only=True)
def a_stand_in_that_dies_is_replaced(c):
    step = Step(c, "", "gate; exit 9")
    step.pid()
    kill([first := stand_in(c)])
    until(lambda: not alive(first), "it to die")
    expect(proc(stand_in(c), "comm"), "drover-stand-in\n", "the name of the next")
    c.stop("n1")
    step.go()
    step.ends(9)


@case(drover_only=True)
def restarts_fail_no_launch(c):
    job, _ = allocate(c, "-n2")
    loop = c.popen("bash", "-c", f"""for n in 1 2; do until [ -e end ]; do
        srun --jobid={job.id} --overlap -n1 sh -c 'exit 7' 2>/dev/null; echo $? >>codes
        done & done; wait""")

    def codes():
        return (c.work / "codes").read_text().split() if (c.work / "codes").exists() else []
    for _ in range(8):
        launched = len(codes())
        until(lambda: len(codes()) > launched + 2, "more launches")
        c.stop("n1", signal.SIGTERM)
        c.start_node()
    (c.work / "end").touch()
    until(lambda: loop.poll() is not None, "the last srun")
    expect(set(codes()), {"7"}, "srun's exit codes")
