"""Only the step that lost a process to the OOM killer is OUT_OF_MEMORY, wherever and whenever."""
import re
import signal

from harness import OOM, SUCCESS, alive, case, contains, expect, lacks, nothing_left, until

from .steps import Step, allocate, outcome

GLUTTON = "workload named glutton anon 300"


def marked_ranks(step):
    return re.findall(r"tasks? (\S+): Out Of Memory", step.err)


@case(nodes=2, accounting=True, drover_only=True)
def verdicts(c):
    """One cluster serves them all, because its database is slow to start."""
    job, inside = allocate(c, "-N2 --mem=100")
    bystander = Step(c, f"{inside} -N2", "gate")
    bystander.pids(2)
    steps = {}
    for victim in (0, 3):
        step = Step(c, f"{inside} -N2 -n4 -O",
                    f"[ $rank != {victim} ] || {{ gate start; exec {GLUTTON}; }}; gate; exit 1")
        step.pids(4)
        step.go("start")
        until(lambda: marked_ranks(step), "srun to hear of the victim while the others run")
        step.go()
        step.ends(1)
        expect(marked_ranks(step), [str(victim)], "the ranks marked")
        steps[f"rank {victim} killed, and the others exit 1 later"] = step
    for what, body in {
        "a child killed, and exit 0": f"[ $rank != 2 ] || {GLUTTON}; true",
        "a kill after the node's other task is gone":
            "[ $rank = 3 ] || exit 0; await $step.pid2\n"
            f"while kill -0 $(<$step.pid2); do sleep 0.05; done; exec {GLUTTON}",
    }.items():
        steps[what] = Step(c, f"{inside} -N2 -n4 -O", body)
        steps[what].ends(1)
    look_alike = Step(c, f"{inside} -N2", "kill -9 $$")
    look_alike.ends(137)
    bystander.go()
    bystander.ends()
    job.go()
    for what, step in steps.items():
        expect(outcome(c, step.id), OOM, what)
    for step, want in [(bystander, SUCCESS), (look_alike, "CANCELLED 0:9")]:
        expect(outcome(c, step.id), want, f"step {step.id}, which lost nothing")
        lacks(step.err, "(?i)memory", "its stderr")
    expect(outcome(c, f"{job.id}.batch"), SUCCESS, "the batch script")
    nothing_left(c)


@case(nodes=2, drover_only=True)
def srun_hears_who_was_killed(c):
    job, inside = allocate(c, "-N2 --mem=200")
    step = Step(c, f"{inside} -N2 --mem=50", f"[ $rank = 0 ] || exec {GLUTTON}")
    step.ends(1)
    told = re.findall(r"drover:.*", step.err)
    expect(len(told), 1, f"the number of drover's lines in {step.err!r}")
    contains(told[0], r"killed.*\b50 MiB", "the line")
    if c.ask("status", node="n2")["witness"]:
        contains(told[0], rf"glutton.*pid {step.pid(1)}\b", "the line")
        expect(step.why("n2")["oom_cause"], "step", "the cause")
    expect([step.why(node)["verdict"] for node in c.nodes], ["completed", "oom"], "verdicts")
    job.go()
    job.ends_once()


@case(drover_only=True)
def a_kill_while_nobody_watches(c):
    step = Step(c, "-n2 -O --mem=64", f"[ $rank = 0 ] || {{ gate start; exec {GLUTTON}; }}; gate")
    _, victim = step.pids(2)
    c.daemons["n1"].send_signal(signal.SIGSTOP)
    c.kill_shepherd(victim)
    step.go("start")
    until(lambda: not alive(victim), "the kill")
    c.daemons["n1"].send_signal(signal.SIGCONT)
    step.go()
    step.ends(1)
    expect((marked_ranks(step), step.why()["verdict"]), (["1"], "oom"), "ranks marked, and verdict")
    nothing_left(c)
