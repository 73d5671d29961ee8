"""srun's steps outlive the node's software."""
import signal
import subprocess

from harness import alive, becomes, case, contains, expect, nothing_left, read, script, until
from harness.system import kill

from .steps import Step, allocate, exit_code, no_steps_run, read_until

# Numbered lines on both streams until the gate opens, and then how many there were.
STREAM = """for ((n = 0; ; n += 500)); do
        [ -e $step.go ] && break; seq $n $((n + 499)); seq $n $((n + 499)) >&2
    done
    echo $n >$step.count$rank; exit $((rank + 5))"""


def flows(step):
    """Waits for more output than the way to srun can hold."""
    path = step.script.with_suffix(".sh.out")
    size = path.stat().st_size
    until(lambda: path.stat().st_size > size + 50000, lambda: f"output; {step.err[-300:]!r}")


def replace_shepherd(c):
    dead = until(c.shepherds, "a shepherd")
    kill(dead)
    until(lambda: set(c.shepherds()) - set(dead), "another shepherd")


def expect_every_line_once(step, tasks):
    for name, text in [("stdout", step.out), ("stderr", step.err)]:
        for rank in range(tasks):
            got = [line[3:] for line in text.splitlines() if line.startswith(f"{rank}: ")]
            want = list(map(str, range(int(step.wrote(f"count{rank}")))))
            first = next((pair for pair in zip(got, want) if pair[0] != pair[1]), None)
            expect((len(got), first), (len(want), None),
                   f"rank {rank}'s lines on {name}, and the first that differs")


@case(drover_only=True, each={"shepherd": "sssss", "daemon": "dtd", "in_turn": "sdsts"})
def streams_through_deaths(c, deaths):
    """s kills the shepherd, d kills the daemon, and t stops it in good order."""
    c.needs_witness()
    step = Step(c, "-n2 -O -l", STREAM)
    step.pids(2)
    for death in deaths:
        flows(step)
        if death == "s":
            replace_shepherd(c)
            c.ask("status")  # answered once the daemon has handed the stream over
        else:
            c.stop("n1", signal.SIGKILL if death == "d" else signal.SIGTERM)
            flows(step)
            c.start_node()
            c.output("sstat", "-j", step.id)  # answered once daemon and shepherd have met again
    step.go()
    step.ends(6)
    expect_every_line_once(step, 2)
    c.all_idle()
    nothing_left(c)


@case(drover_only=True)
def input_and_signals_reach_an_adopted_step(c):
    c.needs_witness()
    step = Step(c, "", "cat; exec sleep 600", stdin=subprocess.PIPE)
    step.pid()
    for word in ("one", "two", "three"):
        print(word, file=step.srun.stdin, flush=True)
        replace_shepherd(c)
    step.srun.stdin.close()
    until(lambda: read(f"/proc/{step.pid()}/comm") == "sleep\n", "the end of the input to arrive")
    c.output("scancel", "-s", "USR1", step.id)
    expect(step.ends(128 + signal.SIGUSR1), ["one", "two", "three"], "output")
    nothing_left(c)


@case(nodes=2)
def a_step_ends_while_its_daemon_is_down(c):
    job, inside = allocate(c, "-N2")
    step = Step(c, f"{inside} -N2", "gate; echo last words; exit $((rank * 4))")
    tasks = step.pids(2)
    c.stop("n2")
    step.go()
    until(lambda: not any(map(alive, tasks)), "the tasks to end")
    c.start_node("n2")
    expect(step.ends(4), ["last words"] * 2, "output")
    no_steps_run(c)
    job.go()
    job.ends_once()
    nothing_left(c)


@case(drover_only=True)
def both_die_together(c):
    job, inside = allocate(c, "")
    step = Step(c, inside, "while echo line; do sleep 0.01; done")
    until(lambda: step.out, "output")
    c.kill_node_software()
    c.start_node()
    expect(exit_code(step.srun) != 0, True, "whether srun reports a failure")
    no_steps_run(c)
    step.why()
    contains(c.output(*c.cli("why", job.id)), "fault is the node's", "drover why")
    job.go()
    job.ends_once()
    nothing_left(c)


@case(drover_only=True)
def a_labelled_file_through_deaths(c):
    c.needs_witness()
    step = Step(c, "-l -o file%t", "for n in 1 2 3; do seq 20000; gate $n; done; exit 3")
    for gate in "123":
        step.pid()
        step.go(gate)
        if gate != "3":
            replace_shepherd(c)
    step.ends(3)
    expect(read(c.work / "file0") == "".join(f"0: {n}\n" for n in range(1, 20001)) * 3, True,
           "whether the file has every line once")


@case(drover_only=True)
def an_adopted_step_can_be_attached_to_and_runs_its_epilog(c):
    c.needs_witness()
    epilog = script(c.work / "epilog", f"echo $SLURM_PROCID >>{c.work}/epilogs")
    step = Step(c, f"-n2 -O --task-epilog={epilog}",
                "[ $rank = 1 ] || exit 0; until [ -e $step.go ]; do echo on; sleep 0.05; done")
    step.pids(2)  # until its exec, a task looks like a shepherd
    becomes(lambda: read(c.work / "epilogs"), "0\n", "the epilogs that ran")
    replace_shepherd(c)
    watcher = c.popen("sattach", step.id)
    read_until(watcher.stdout.fileno(), "on")
    step.go()
    step.ends()
    expect(read(c.work / "epilogs"), "0\n1\n", "the epilogs that ran")
    nothing_left(c)


@case(nodes=3, drover_only=True)
def the_merging_node_restarts(c):
    """The others have told the first node of their end, and only it knows."""
    job, inside = allocate(c, "-N3")
    step = Step(c, f"{inside} -N3", "[ $rank != 0 ] || gate; exit $((rank == 2 ? 9 : 0))")
    step.pids(3)
    for node in ("n2", "n3"):
        becomes(lambda: c.ask("status", node=node)["steps"], [], f"the steps on {node}")
    c.stop("n1")
    c.start_node("n1")
    step.go()
    step.ends(9)
    no_steps_run(c)
    contains(c.output("scontrol", "-d", "show", "job"), "DerivedExitCode=9:0", "the job")
    job.go()
    job.ends_once()
    nothing_left(c)
