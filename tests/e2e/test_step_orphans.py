"""An orphaned step of srun's takes its batch job along, if the job still depends on it."""
import signal
from datetime import datetime

from harness import (ROOT, SUCCESS, becomes, case, contains, expect, kill, nothing_left, script,
                     until)
from harness.config import BACKFILL
from harness.system import stopped

from .steps import no_steps_run
from .test_orphans import SLOW_REQUEUE, comment
from .test_spool import make_read_only, on_small_disk

ON_N2 = "srun -N1 -n1 -w n2 bash -c 'echo $$ >$HERE/pid; exec sleep 600'"


@case(drover_only=True, nodes=2, conf=f"{SLOW_REQUEUE}\n{BACKFILL}", each={
    "plain": ("-N2", "-N1 -n1 -w n2"), "heterogeneous": ("-w n1 : -w n2", "--het-group=1")})
def an_orphaned_step_takes_its_job_along(c, shape, place):
    job = c.sbatch(f"srun {place} bash -c 'echo $$ >$HERE/pid; gate'", shape)
    c.orphan(job.pid(), node="n2")
    c.start_node("n2")
    job.started(2)
    contains(c.output("scontrol", "show", "job", job.id),
             "AdminComment=drover: run 1 on n2, in step 0, was orphaned.*requeued", "the job")
    job.go()
    becomes(lambda: c.output("squeue", "-h"), "", "the queue")
    expect(job.outcome(), SUCCESS, "outcome")
    nothing_left(c)


@case(drover_only=True, nodes=2)
def srun_hears_of_an_orphaned_step_well_after_the_requeue(c):
    """Or the script could end with a result before its termination comes."""
    job = c.sbatch(f"trap : TERM; {ON_N2}; date +%s.%N >$HERE/heard", "-N2")
    job.pid()
    c.admin("update", "PartitionName=all", "State=DOWN")
    c.orphan(job.pid(), node="n2")
    c.start_node("n2")
    heard = float(job.wrote("heard"))
    noted = contains(c.log("slurmctld"), r"\[(\S+)\] _update_job", "the log")[1]
    expect(heard - datetime.fromisoformat(noted).timestamp() > 0.24, True, "whether it waited")


@case(drover_only=True, nodes=2)
def an_orphaned_step_fails_in_a_job_that_cannot_be_requeued(c):
    job = c.sbatch("srun -N1 -n1 -w n2 bash -c 'echo $$ >$HERE/pid; gate' || exit 3",
                   "-N2 --no-requeue")
    c.orphan(job.pid(), node="n2")
    c.start_node("n2")
    job.ends_once("FAILED 3:0")
    nothing_left(c)


@case(drover_only=True, conf=SLOW_REQUEUE)
def an_orphaned_script_and_its_step_are_requeued_once(c):
    job = c.sbatch("srun bash -c 'echo $$ >$HERE/pid; gate'")
    job.pid()
    c.reboot()
    job.started(2)
    expect((job.show()["Restarts"], comment(job).count("drover:")), ("1", 1), "restarts and notes")
    job.go()
    job.ends()
    nothing_left(c)


def rerun_outlives_a_cancel(c, meanwhile=lambda: None):
    """The first run's step is cancelled while the node is away, as by an srun that is dying."""
    job = c.sbatch("srun bash -c 'echo $$ >$HERE/pid; gate'")
    job.pid()
    c.power_off()
    c.run("scancel", f"{job.id}.0")
    meanwhile()
    c.start_node()
    until(lambda: len(job.runs()) == 2, "the rerun", seconds=120)
    contains(c.log(), "(?s)debug: task signal from.*debug: batch launch from", "what came first")
    job.go()
    job.ends()


@case(drover_only=True, conf=SLOW_REQUEUE + "\nSlurmdDebug=debug")
def a_rerun_waits_for_a_signal_that_is_on_its_way(c):
    rerun_outlives_a_cancel(c)


@case(drover_only=True, tags=["slow"], timeout=300,
      conf=SLOW_REQUEUE + "\nSlurmdDebug=debug\nSlurmctldDebug=debug2")
def a_rerun_waits_for_a_signal_that_the_controller_has_put_aside(c):
    rerun_outlives_a_cancel(c, lambda: c.logged("Queue RPC .* for retry", "slurmctld"))


def is_spared(c, job):
    """For a script that ends in `gate`."""
    for node in c.nodes:
        c.outbox_empties(node)
    job.go()
    expect((job.outcome(), len(job.runs())), (SUCCESS, 1), "outcome and runs")


@case(drover_only=True, conf=SLOW_REQUEUE)
def a_signal_before_a_tasks_exec_spares_the_job(c):
    prolog = script(c.work / "prolog", "[ $SLURM_PROCID = 0 ] || kill -TERM $PPID")
    job = c.sbatch(f"srun -n2 -O --task-prolog={prolog} true; echo $? >$HERE/code; gate")
    expect(job.wrote("code") != "0\n", True, "whether srun failed")
    is_spared(c, job)


@case(drover_only=True, conf=SLOW_REQUEUE, variant="crash", start=False)
def a_shepherd_that_dies_between_two_forks_spares_the_job(c):
    points = c.start_with_crash_points()
    job = c.sbatch("until [ -e $HERE/armed ]; do sleep 0.05; done\n"
                   "srun -n2 -O true; echo $? >$HERE/code; gate")
    job.started()
    (points / "drover-stepd.after_fork").touch()
    (job.here / "armed").touch()
    mark, = until(lambda: list(points.glob("reached.*")), "the first fork")
    shepherd = int(mark.suffix[1:])
    until(lambda: stopped(shepherd), "the shepherd to stop")
    mark.unlink()
    (points / "drover-stepd.before_fork").touch()
    kill([shepherd], signal.SIGCONT)
    until(mark.exists, "the second fork")
    kill([shepherd])
    expect(job.wrote("code") != "0\n", True, "whether srun failed")
    is_spared(c, job)


@case(drover_only=True, conf=SLOW_REQUEUE, start=False)
def an_unfinished_journal_of_a_reported_step_spares_the_job(c):
    on_small_disk(c)
    job = c.sbatch("srun bash -c 'echo >$HERE/up; until [ -e $HERE/end ]; do sleep 0.05; done'\n"
                   "gate")
    job.wrote("up")
    c.needs_witness()
    repair = make_read_only(c)
    (job.here / "end").touch()
    no_steps_run(c)
    becomes(lambda: len(c.ask("status")["steps"]), 1, "the number of steps on the node")
    c.stop("n1")
    repair()
    c.start_node()
    c.logged("step 1.0: orphaned")
    is_spared(c, job)


@case(drover_only=True, nodes=2, conf=SLOW_REQUEUE)
def a_job_that_went_on_without_the_node_is_spared(c):
    job = c.sbatch(f"{ON_N2}; echo >$HERE/on; gate", "-N2 --no-kill")
    c.orphan(job.pid(), node="n2")
    c.admin("update", "NodeName=n2", "State=DOWN", "Reason=silent")
    job.wrote("on")
    c.start_node("n2")
    is_spared(c, job)


@case(drover_only=True, nodes=2, conf=SLOW_REQUEUE)
def a_script_that_has_a_result_on_a_silent_node_is_spared(c):
    job = c.sbatch(f"{ON_N2} & gate", "-N2")
    task = job.pid()
    c.stop("n1")
    job.finish_script()
    becomes(c.shepherds, [], "shepherds on n1")
    c.orphan(task, node="n2")
    c.start_node("n2")
    until(lambda: c.messages_taken("REQUEST_JOB_STEP_INFO") > 1, "n2 to try again")
    c.start_node("n1")
    is_spared(c, job)
    nothing_left(c)


@case(drover_only=True, nodes=2)
def a_forgotten_requeue_is_asked_again_by_the_scripts_node(c):
    job = c.sbatch(f'[ "$SLURM_RESTART_COUNT" ] && exit; {ON_N2}; gate', "-N2")
    task = job.pid()
    forget = c.save_state()
    c.admin("update", "PartitionName=all", "State=DOWN")
    c.orphan(task, node="n2")
    c.start_node("n2")
    becomes(job.state, "PENDING", "state")
    forget()
    # n2 may bring the start forward too, so the job need not be found waiting.
    until(lambda: job.state() == "PENDING" or len(job.runs()) == 2, "a requeue")
    c.run("scontrol", "update", f"JobId={job.id}", "StartTime=now+2", user=ROOT)
    job.ends()
    expect(len(job.runs()), 2, "runs")
    nothing_left(c)
