"""How steps end: exit statuses, signals and limits, with the lines that scripts search for."""
import signal
import subprocess

from harness import alive, becomes, case, contains, expect, lacks, nothing_left, proc, read, until

from .steps import Step, allocate, no_steps_run, srun

WHEN = r"AT \d{4}-\d\d-\d\dT\d\d:\d\d:\d\d"
COUNT_SIGNALS = """for name in USR1 USR2 INT; do trap "echo $name >>$step.got$rank" $name; done
    echo >$step.ready$rank; gate 2>/dev/null"""


@case(nodes=2)
def each_task_is_reported_as_it_exits(c):
    step = Step(c, "-N2 -n4 -O", "ulimit -c 0; case $rank in 0) exit 3;; 2) kill -SEGV $$;; esac\n"
                                 "gate; echo survived")
    for line in ("n1: task 0: Exited with exit code 3", "n2: task 2: Segmentation fault"):
        until(lambda: line in step.err, lambda: f"{line!r} in {step.err!r}")
    step.go()
    expect(step.ends(139), ["survived"] * 2, "output")
    lacks(step.err, "task [13]", "stderr")
    expect(srun(c, "", "exec workload threads 7").returncode, 7, "a thread's exit code")
    nothing_left(c)


def says_cancelled(c, step, reason):
    tail = f" {reason}" if c.release >= "26.05" else ""
    contains(step.err, rf"\*\*\* STEP {step.id} ON n1 CANCELLED {WHEN}{tail} \*\*\*", "stderr")


@case(nodes=2)
def kill_on_bad_exit(c):
    step = Step(c, "-N2 -n4 -O -K", "[ $rank != 3 ] || { gate; exit 3; }; exec sleep 600")
    step.pids(4)
    step.go()
    step.ends(143)
    says_cancelled(c, step, "DUE TO TASK FAILURE")
    nothing_left(c)


@case(nodes=2)
def signals_reach_one_step(c):
    job, inside = allocate(c, "-N2")
    step, other = (Step(c, f"{inside} -N2 --disable-status", COUNT_SIGNALS) for _ in range(2))
    for one in (step, other):
        for rank in (0, 1):
            one.wrote(f"ready{rank}")

    def received(one, *names):
        becomes(lambda: [read(one.file(f"got{rank}")).split() for rank in (0, 1)],
                [list(names)] * 2, f"the signals of step {one.id}")
    c.output("scancel", "-s", "USR1", step.id)
    received(step, "USR1")
    step.srun.send_signal(signal.SIGINT)
    received(step, "USR1", "INT")
    c.output("scancel", "-s", "USR2", job.id)
    received(step, "USR1", "INT", "USR2")
    received(other, "USR2")
    c.output("scancel", step.id)
    step.ends(137)
    says_cancelled(c, step, "DUE to SIGNAL Killed")
    expect(step.err.count("***"), 2, f"marks of status lines in {step.err!r}")
    other.go()
    other.ends()
    no_steps_run(c)
    job.go()
    job.ends_once()
    nothing_left(c)


@case(nodes=2)
def a_cancelled_job_takes_stubborn_steps_along(c):
    job, inside = allocate(c, "-N2")
    step = Step(c, f"{inside} -N2", "trap '' TERM; setsid sleep 600 & echo >$step.ready$rank; wait")
    for rank in (0, 1):
        step.wrote(f"ready{rank}")
    c.output("scancel", job.id)
    job.ends("CANCELLED 0:15")
    until(lambda: not any(map(alive, step.pids(2))), "the tasks to end")
    until(lambda: f"*** STEP {step.id} ON n1 CANCELLED AT" in step.err, "the status line")
    c.all_idle()
    nothing_left(c)


@case
def the_batch_script_ends_before_its_step(c):
    job = c.sbatch("srun bash -c 'echo $$ >$HERE/pid; exec sleep 600' & gate")
    job.pid()
    job.go()
    job.ends_once()
    nothing_left(c)


@case(tags=["slow"], nodes=2)
def step_time_limit(c):
    job = c.sbatch("srun -t1 sleep 600; echo status $?; srun echo next", "-N2")
    output = job.ends_once(seconds=150)
    contains(job.read(), rf"\*\*\* STEP {job.id}.0 ON n1 CANCELLED {WHEN} DUE TO TIME LIMIT \*\*\*",
             "output")
    expect(output[-3:], ["status 143", "next", "next"], "what follows")
    nothing_left(c)


@case(each={"stopped": True, "not_reading": False})
def a_stuck_srun_does_not_hold_the_node(c, stopped):
    job, inside = allocate(c, "")
    step = Step(c, inside, "exec yes", stdout=subprocess.PIPE)
    task = step.pid()
    if stopped:
        step.srun.send_signal(signal.SIGSTOP)
    until(lambda: "pipe_write" in proc(task, "wchan"), "the task to be held back")
    c.output("scancel", job.id)
    until(lambda: not alive(task), "the task to end")
    if c.is_drover():
        c.all_idle()
        step.srun.kill()
        nothing_left(c)
