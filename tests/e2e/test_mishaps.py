"""Coincidences that the soak has met, each brought about on purpose."""
import time
from subprocess import PIPE

from harness import becomes, case, contains, expect, kill, lacks, nothing_left, until

from .steps import Step, exit_code, no_steps_run


@case(drover_only=True, conf="MessageTimeout=3\nKillWait=600")
def an_allocation_ends_while_the_daemon_is_down(c):
    """The controller would repeat the termination only after KillWait."""
    holder = c.popen("salloc", "sh", "-c", "srun true; echo $SLURM_JOB_ID; cat", stdin=PIPE)
    job = holder.stdout.readline().strip()
    no_steps_run(c)
    becomes(lambda: c.ask("status")["steps"], [], "the node's steps")
    c.stop("n1")
    c.start_node()
    c.stop("n1")
    heard = int(time.time())  # a node that spoke in the second of a request is not marked silent
    until(lambda: time.time() >= heard + 1, "the next second")
    holder.stdin.close()
    expect(holder.wait(), 0, "salloc's exit code")
    until(lambda: "*" in c.node_states()["n1"], "the controller to give up on the termination")
    expect(c.output("squeue", "-ho", "%i %T"), f"{job} COMPLETING\n", "the queue")
    c.start_node()
    c.all_idle()
    lacks(c.log("slurmctld"), "Resending TERMINATE_JOB", "the controller's log")
    nothing_left(c)


@case(drover_only=True, variant="crash")
def srun_hears_why_a_task_has_no_status(c):
    """The shepherd dies when the task is on record, but has yet to pass its gate."""
    (c.work / "drover-stepd.after_append.task_started").touch()
    c.stop("n1")
    c.start_node(env={"DROVER_CRASH_DIR": str(c.work)})
    step = Step(c, "", "true")
    kill([int(until(lambda: list(c.work.glob("reached.*")), "the shepherd")[0].suffix[1:])])
    expect(exit_code(step.srun) != 0, True, "whether srun reports a failure")
    contains(step.err, r"drover: step \d+\.0: .*no exit status", "srun's stderr")
    nothing_left(c)
