"""Jobs that are signalled or ended from outside: scancel, time limits, preemption and requeue."""
from harness import alive, becomes, case, contains, expect, nothing_left, proc, until
from harness.checks import SLOW

SLEEP = "exec sleep 600"
SLEEP_THE_FIRST_TIME = f'[ "$SLURM_RESTART_COUNT" ] || {SLEEP}'
PREEMPTION = """
    PreemptType=preempt/partition_prio
    PreemptMode={mode}
    PartitionName=low Nodes=ALL PriorityTier=1
    PartitionName=high Nodes=ALL PriorityTier=2
"""


def announced(job, reason=""):
    contains(job.read(), rf"\*\*\* JOB {job.id} ON n1 CANCELLED AT \S+ {reason}\*\*\*", "output")


@case
def scancel(c):
    job = c.sbatch(SLEEP)
    job.started()
    c.output("scancel", job.id)
    job.ends_once("CANCELLED 0:15")
    announced(job, "DUE to SIGNAL Terminated " if c.release >= "25.05" else "")
    prefix = r"\[[-\d]+T[:\d]+\.\d{3}\]" if c.release >= "25.05" else r"slurmstepd(-n1)?:"
    contains(job.read(), rf"^{prefix} error: \*", "the start of the line")
    nothing_left(c)


@case(conf="KillWait=600")
def term_comes_first_and_the_job_may_tidy_up(c):
    job = c.sbatch("trap 'echo >$HERE/term; gate; echo tidied; exit 3' TERM\n"
                   "sleep 600 & echo >$HERE/ready; wait")
    job.wrote("ready")
    c.output("scancel", job.id)
    job.wrote("term")
    expect(job.state(), "COMPLETING", "state during the grace")
    job.go()
    expect("tidied" in job.ends_once("CANCELLED 3:0"), True, "whether the job could finish")
    nothing_left(c)


@case(conf="KillWait=10")
def kill_follows_term(c):
    job = c.sbatch("trap 'echo >$HERE/term' TERM; echo >$HERE/ready; while :; do sleep 0.1; done")
    job.wrote("ready")
    c.output("scancel", job.id)
    job.ends_once("CANCELLED 0:9")
    expect(job.read("term"), "\n", "the mark of SIGTERM")
    nothing_left(c)


@case(conf="KillWait=600")
def a_stopped_job_is_woken_for_term(c):
    job = c.sbatch("trap 'exit 4' TERM; kill -STOP $$; gate")
    task = job.started()
    until(lambda: "(stopped)" in proc(task, "status"), "the script to stop")
    c.output("scancel", job.id)
    job.ends_once("CANCELLED 4:0")


@case(each={"cancelled": True, "ended": False})
def no_process_is_left(c, cancel):
    job = c.sbatch("trap '' TERM HUP\n"
                   "setsid env -i sleep 600 & echo $! >$HERE/session\n"
                   "(sleep 600 & echo $! >$HERE/orphan)\n"
                   "sleep 600 & kill -STOP $!; echo $! >$HERE/stopped\n"
                   "(while :; do sleep 600 & sleep 0.2; done) & gate", "--mem=200")
    strays = [job.pid(name) for name in ("session", "orphan", "stopped")]
    if cancel:
        c.output("scancel", job.id)
    else:
        job.go()
    job.ends_once("CANCELLED 0:9" if cancel else "COMPLETED 0:0")
    expect(list(filter(alive, strays)), [], "processes alive after the job")
    nothing_left(c)


@case
def straight_after_launch(c):
    c.sbatch("true").ends()  # from now on the controller schedules without delay
    for _ in range(5):
        jobs = [c.sbatch(SLEEP) for _ in range(3)]
        until(lambda: jobs[0].state() == "RUNNING", "a launch")
        c.output("scancel", *(job.id for job in jobs))
        expect({job.outcome().split()[0] for job in jobs}, {"CANCELLED"}, "states")
    c.all_idle()
    nothing_left(c)


@case
def spares_other_jobs(c):
    doomed, spared = c.sbatch(SLEEP), c.sbatch("gate")
    doomed.started()
    spared.started()
    c.output("scancel", doomed.id)
    doomed.ends("CANCELLED 0:15")
    spared.go()
    expect(spared.ends_once(), [], "the other job's output")


@case
def signals(c):
    job = c.sbatch('listen() { for s in USR1 USR2 HUP; do trap "echo $s >>$HERE/$1" $s; done\n'
                   "  echo >$HERE/$1.ready; gate 2>/dev/null; }\n"
                   "listen child & listen shell; wait")
    job.wrote("child.ready")
    job.wrote("shell.ready")
    c.output("scancel", "--signal=USR1", job.id)  # for steps, of which there are none
    for options, want in [(["--signal=HUP", "--batch"], (["HUP"], [])),
                          (["--signal=USR2", "--full"], (["HUP", "USR2"], ["USR2"]))]:
        c.output("scancel", *options, job.id)
        becomes(lambda: (job.read("shell").split(), job.read("child").split()), want,
                "the signals of the shell and its child")
    job.go()
    job.ends_once()


@case
def a_fatal_signal_is_a_failure(c):
    job = c.sbatch(SLEEP)
    job.started()
    c.output("scancel", "--batch", "--signal=USR1", job.id)
    job.ends_once("FAILED 0:10")


@case(timeout=240)
def time_limit(c):
    """The controller looks at time limits every 30 s."""
    warned = c.sbatch("trap 'echo checkpoint; exit 0' USR1; sleep 600 & wait",
                      "-t3 --signal=B:USR1@170")
    late = c.sbatch(SLEEP, "-t5")
    late.started()
    c.admin("update", f"JobId={late.id}", f"EndTime=now+{2 * SLOW:.0f}")
    late.ends_once("TIMEOUT 0:15", seconds=100)
    announced(late, "DUE TO TIME LIMIT ")
    expect(warned.ends(seconds=100)[0], "checkpoint", "output of the warned job")
    if c.is_drover():
        expect(late.why()["verdict"], "timeout", "verdict")
    nothing_left(c)


@case(conf=PREEMPTION.format(mode="CANCEL"))
def preemption(c):
    low = c.sbatch(SLEEP, "-p low --exclusive")
    low.started()
    high = c.sbatch("true", "-p high --exclusive")
    expect(low.outcome().split()[0], "PREEMPTED", "state")
    announced(low, "(DUE TO PREEMPTION |DUE to SIGNAL Terminated )?")
    high.ends_once()
    nothing_left(c)


@case(conf=PREEMPTION.format(mode="REQUEUE"))
def preemption_with_requeue(c):
    low = c.sbatch(SLEEP_THE_FIRST_TIME, "-p low --exclusive --open-mode=append")
    low.started()
    c.sbatch("true", "-p high --exclusive").ends_once()
    announced(low, "DUE TO PREEMPTION ")
    low.hurry()
    low.ends()
    expect(len(low.runs()), 2, "runs")
    nothing_left(c)


@case(conf=PREEMPTION.format(mode="REQUEUE"), drover_only=True)
def a_preemption_that_the_controller_forgets_is_no_result(c):
    low = c.sbatch(SLEEP_THE_FIRST_TIME, "-p low --exclusive")
    low.started()
    forget = c.save_state()
    c.sbatch("true", "-p high --exclusive").started()
    forget()
    becomes(lambda: low.state() != "RUNNING", True, "whether the node has spoken")
    expect(low.state(), "PENDING", "the state")
    low.hurry()
    low.ends()


@case
def requeue(c):
    job = c.sbatch("echo run ${SLURM_RESTART_COUNT-first}; echo >$HERE/ready\n"
                   + SLEEP_THE_FIRST_TIME, "--open-mode=append")
    job.wrote("ready")
    c.admin("requeue", job.id)
    job.hurry()
    expect(alive(job.runs()[0]), False, "whether the first run is alive")
    lines = job.ends()
    announced(job, "DUE TO JOB REQUEUE ")
    expect([line for line in lines if line.startswith("run")], ["run first", "run 1"], "runs")
    nothing_left(c)


@case(conf="RequeueExit=42\nRequeueExitHold=43")
def requeue_by_exit_code(c):
    job = c.sbatch("exit $((42 + ${SLURM_RESTART_COUNT-0}))")
    becomes(lambda: job.show()["Restarts"], "1", "restarts")
    job.hurry()
    job.ends("SPECIAL_EXIT 43:0")
    expect(len(job.runs()), 2, "runs")
    nothing_left(c)
