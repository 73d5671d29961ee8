"""A message changes only the run that it is about, whatever clocks and stalls do."""
import signal
import time
from pathlib import Path

from harness import (alive, becomes, case, contains, expect, kill, nothing_left, read, script,
                     skip_unless, until)
from harness.system import stopped

from .steps import running_steps

FIRST_RUN = '[ -z "$SLURM_RESTART_COUNT" ]'
SHORT_LIVED = "AuthInfo=socket={home}/munge/socket,ttl=5"


def start_fast_controller(c):
    """Restarts it with a clock that is four minutes ahead. Returns the correction."""
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
    skip_unless(library, "libfaketime is not installed")
    clock, corrected = c.home / "clock", c.home / "clock.new"
    clock.write_text("+240\n")
    corrected.write_text("+0\n")
    c.stop("slurmctld", signal.SIGTERM)
    c.start_controller(through=["env", f"LD_PRELOAD={library}", f"FAKETIME_TIMESTAMP_FILE={clock}",
                                "FAKETIME_NO_CACHE=1", "FAKETIME_DONT_FAKE_MONOTONIC=1",
                                "NO_FAKE_STAT=1"])
    c.in_service()
    return lambda: corrected.rename(clock)


@case
def a_job_is_cancelled_after_the_controllers_clock_steps_back(c):
    correct = start_fast_controller(c)
    job = c.sbatch("gate")
    task = job.started()
    correct()
    c.output("scancel", job.id)
    until(lambda: not alive(task), "the script to be killed")


@case(drover_only=True)
def a_result_arrives_for_a_job_that_started_before_it_was_submitted(c):
    start_fast_controller(c)
    job = c.sbatch("gate; exit 7", "--hold")
    c.stop("slurmctld", signal.SIGTERM)
    c.start_controller()
    c.admin("release", job.id)
    job.started()
    c.stop("n1")
    c.start_node()
    job.go()
    job.ends_once("FAILED 7:0")
    nothing_left(c)


@case(drover_only=True, nodes=2)
def a_stalled_daemon_spares_the_step_of_the_rerun(c):
    job = c.sbatch(f"srun bash -c 'echo $$ >$HERE/task$SLURM_RESTART_COUNT; "
                   f"if {FIRST_RUN}; then gate; exit 5; else exec sleep 300; fi'; sleep 300",
                   "-N1 -w n1")
    first = job.pid("task")
    c.outbox_empties()
    kill([c.daemons["n1"].pid], signal.SIGSTOP)
    job.go()
    until(lambda: not alive(first), "the first run's task to end")
    c.admin("update", "NodeName=n1", "State=DOWN", "Reason=silent")
    job.hurry()
    c.admin("update", f"JobId={job.id}", "ReqNodeList=n2")
    job.pid("task1")
    kill([c.daemons["n1"].pid], signal.SIGCONT)
    becomes(lambda: [step["delivery"] for step in c.ask("why", f"{job.id}.0")["steps"]], ["stale"],
            "what became of the first step's end")
    expect(running_steps(c), [f"{job.id}.0"], "the rerun's steps")


@case(drover_only=True, nodes=2, conf=SHORT_LIVED)
def a_stalled_daemon_stops_a_run_that_has_moved(c):
    """The controller's one termination has expired, and it asks a DOWN node for nothing."""
    job = c.sbatch("echo $$ >$HERE/task$SLURM_RESTART_COUNT; exec sleep 300", "-w n1")
    first = job.pid("task")
    c.outbox_empties()
    kill([c.daemons["n1"].pid], signal.SIGSTOP)
    c.admin("update", "NodeName=n1", "State=DOWN", "Reason=silent")
    job.hurry()
    c.admin("update", f"JobId={job.id}", "ReqNodeList=n2")
    second, moved = job.pid("task1"), time.time()
    until(lambda: time.time() > moved + 7, "MUNGE's credentials to expire")
    kill([c.daemons["n1"].pid], signal.SIGCONT)
    until(lambda: not alive(first), "the first run to be stopped")
    expect((alive(second), job.state()), (True, "RUNNING"), "the rerun")


@case(drover_only=True, conf="AuthInfo=socket={home}/munge/socket,ttl=5\nMessageTimeout=15")
def a_stalled_daemon_stops_a_run_that_has_just_ended(c):
    """For MessageTimeout, the controller passes over the job in a registration."""
    job = c.sbatch("exec sleep 300", "--no-requeue")
    first = job.started()
    c.outbox_empties()
    kill([c.daemons["n1"].pid], signal.SIGSTOP)
    c.admin("update", "NodeName=n1", "State=DOWN", "Reason=silent")
    ended = time.time()
    until(lambda: time.time() > ended + 7, "MUNGE's credentials to expire")
    kill([c.daemons["n1"].pid], signal.SIGCONT)
    until(lambda: not alive(first), "the run to be stopped")


@case(accounting=True, conf="JobAcctGatherType=jobacct_gather/linux")
def a_requeued_jobs_step_keeps_its_status_and_usage(c):
    job = c.sbatch("srun bash -c '(ulimit -t 1; while :; do :; done); echo >$HERE/spent; "
                   "exec sleep 300'")
    job.wrote("spent")
    c.admin("requeuehold", job.id)

    def record():
        return c.output("sacct", "-DnP", "-j", f"{job.id}.0", "-o", "ExitCode,TotalCPU")
    until(lambda: record().startswith("0:15|"), lambda: f"the step's status; it is {record()!r}")
    contains(record(), r"\|00:0(0\.[5-9]|[1-9])", "the step's record")


@case(drover_only=True, conf="MessageTimeout=2", each={"resume": True, "suspend": False})
def a_daemon_that_was_away_catches_up_on(c, resumes):
    job = c.sbatch("while :; do echo >>$HERE/ticks; sleep 0.05; done")
    job.wrote("ticks")
    if resumes:
        c.admin("suspend", job.id)
        until(Path(f"/run/drover/n1/suspended.{job.id}").exists, "the node to suspend the job")
    c.stop("n1")
    c.admin("resume" if resumes else "suspend", job.id)
    c.stop("slurmctld", signal.SIGTERM)  # so that it cannot try again
    c.start_controller()
    c.start_node()
    c.logged(f"was {'resumed' if resumes else 'suspended'} while the node could not hear")
    if not resumes:
        c.admin("resume", job.id)
    ticks = len(job.read("ticks"))
    until(lambda: len(job.read("ticks")) > ticks, "the job to go on")


@case(drover_only=True, each={"wiped": "", "json": '{"site": 1}'})
def orphan_retries_hold_though_the_comment_is(c, comment):
    job = c.sbatch("gate")
    for run in range(1, 5):
        task = job.started(run)
        c.admin("update", f"JobId={job.id}", f"AdminComment={comment}")
        c.orphan(task)
        c.start_node()
    becomes(job.state, "SPECIAL_EXIT", "the state after OrphanRetries")
    expect(len(job.runs()), 4, "runs")
    if comment:
        contains(c.output("scontrol", "show", "job", job.id), r'AdminComment=\{"site": 1\} *\n',
                 "the job")


@case(drover_only=True)
def why_gives_the_reason_for_waiting(c):
    job = c.sbatch("gate")
    job.started()
    c.stop("slurmctld", signal.SIGTERM)
    job.go()
    becomes(lambda: c.ask("why", job.id)["steps"][0]["waiting"],
            "the controller has yet to answer", "the reason")
    c.start_controller()
    job.ends_once()
    becomes(lambda: c.ask("why", job.id)["steps"][0]["waiting"], None, "the reason")


@case(drover_only=True)
def a_quiet_node_asks_the_controller_nothing(c):
    """But for a few seconds after its start, when it makes sure of the controller once."""
    def questions():
        return c.messages_taken("REQUEST_JOB_INFO_SINGLE") + c.messages_taken(
            "REQUEST_JOB_STEP_INFO")

    def costs_no_question():
        before = questions()
        c.sbatch("srun true; srun true").started()
        until(lambda: c.output("squeue", "-h") == "", "the job to end")
        c.outbox_empties()
        return questions() == before
    until(costs_no_question, "a job of two steps that costs no question")


@case(drover_only=True, nodes=2, conf="Epilog={home}/epilog\nMessageTimeout=2", start=False)
def a_run_whose_termination_never_came_has_its_epilog(c):
    script(c.home / "epilog", f"echo $SLURMD_NODENAME $SLURM_JOB_USER >>{c.work}/epilogs")
    c.start_all()
    job = c.sbatch("srun true; echo >$HERE/stepped; gate", "-N2 --no-requeue")
    job.wrote("stepped")
    c.outbox_empties("n2")
    c.stop("n2")
    c.admin("update", "NodeName=n2", "State=DOWN", "Reason=silent")
    job.outcome()
    c.start_node("n2")
    becomes(lambda: sorted(read(c.work / "epilogs").splitlines()), ["n1 nobody", "n2 nobody"],
            "the epilogs that ran")


@case(drover_only=True, conf="Prolog={home}/script\nEpilog={home}/script\nReturnToService=2",
      start=False)
def an_epilog_lies_between_two_runs_though_the_first_had_no_termination(c):
    script(c.home / "script", f"echo $SLURM_SCRIPT_CONTEXT >>{c.work}/order")
    c.start_all()
    job = c.sbatch(f"! {FIRST_RUN} || gate")
    job.started()
    c.stop("n1")
    job.finish_script()
    c.admin("update", "NodeName=n1", "State=DOWN", "Reason=silent")
    job.hurry()
    c.start_node()
    job.ends()
    becomes(lambda: read(c.work / "order").split(), ["prolog_slurmd", "epilog_slurmd"] * 2, "order")
    nothing_left(c)


@case(drover_only=True, nodes=2, conf="Prolog={home}/prolog", start=False)
def a_stalled_daemon_does_not_start_a_script_that_has_run_elsewhere(c):
    script(c.home / "prolog", f"""cd {c.work}; [ $SLURMD_NODENAME = n1 ] || exit 0
        echo $$ >prolog; until [ -e free ]; do /bin/sleep 0.05; done""")
    c.start_all()
    job = c.sbatch("true", "-w n1")
    prolog = int(until(lambda: read(c.work / "prolog"), "the prolog on n1"))
    job.launch_is_answered()
    kill([c.daemons["n1"].pid], signal.SIGSTOP)
    (c.work / "free").touch()
    until(lambda: not alive(prolog), "the prolog to end")
    c.admin("update", "NodeName=n1", "State=DOWN", "Reason=silent")
    job.hurry()
    c.admin("update", f"JobId={job.id}", "ReqNodeList=n2")
    expect(job.outcome(), "COMPLETED 0:0", "outcome")
    kill([c.daemons["n1"].pid], signal.SIGCONT)
    becomes(lambda: job.why()["delivery"], "stale", "what became of the first launch")
    expect(len(job.runs()), 1, "runs")


@case(drover_only=True, nodes=2, variant="crash", start=False, conf=SHORT_LIVED,
      each={"as_it_starts_a_shepherd": "drover-slurmd.after_spawn",
            "while_a_new_shepherd_dies": "drover-stepd.before_fork"})
def a_script_that_has_run_elsewhere_is_not_started_by_a_daemon_that_stalled(c, point):
    points = c.start_with_crash_points()
    c.start_all()
    (points / point).touch()
    job = c.sbatch("true", "-w n1")
    held = int(until(lambda: next(points.glob("reached.*"), None), "the point").suffix[1:])
    until(lambda: stopped(held), "the process to stop there")
    kill([c.daemons["n1"].pid], signal.SIGSTOP)
    kill({held} - {c.daemons["n1"].pid})
    c.admin("update", "NodeName=n1", "State=DOWN", "Reason=silent")
    job.hurry()
    c.admin("update", f"JobId={job.id}", "ReqNodeList=n2")
    expect(job.outcome(), "COMPLETED 0:0", "outcome")
    moved = time.time()
    until(lambda: time.time() > moved + 7, "the credential of the one termination to expire")
    (points / "passed").write_text("")
    kill([c.daemons["n1"].pid], signal.SIGCONT)
    becomes(lambda: job.why()["delivery"], "stale", "what became of the first launch")
    expect(len(job.runs()), 1, "runs")
    expect("before_fork" in read(points / "passed"), False, "whether n1 went on to fork the script")


@case(drover_only=True, conf="Prolog={home}/prolog", start=False)
def a_launch_that_is_forgotten_during_its_prolog_starts_nothing(c):
    script(c.home / "prolog", f"""cd {c.work}; [ -e hold ] || exit 0
        echo $$ >prolog; until [ -e free ]; do /bin/sleep 0.05; done""")
    c.start_all()
    other, job = c.sbatch("gate", "--mem=16"), c.sbatch("true", "--mem=16 --hold")
    other.started()
    forget = c.save_state()
    (c.work / "hold").touch()
    c.admin("release", job.id)
    prolog = int(until(lambda: read(c.work / "prolog"), "the prolog"))
    job.launch_is_answered()

    def meanwhile():
        other.finish_script()
        until(lambda: not c.ask("status")["controller"]["ok"], "the node to miss the controller")
        (c.work / "free").touch()
        until(lambda: not alive(prolog), "the prolog to end")
    forget(meanwhile)
    until(lambda: job.why()["ended"], "the launch to be given up")
    expect(len(job.runs()), 0, "runs")
