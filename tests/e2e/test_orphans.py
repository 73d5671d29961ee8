"""A job whose tasks are gone with no result goes back to the controller, as drover.conf asks."""
from harness import (OOM, SUCCESS, becomes, case, contains, expect, lacks, nothing_left, script,
                     until)
from harness.config import BACKFILL

SLOW_REQUEUE = "AuthInfo=socket={home}/munge/socket,cred_expire=3600"  # longer than any wait
SOON_MISSED = "BatchStartTimeout=1"
UNLIMITED = "ConstrainRAMSpace=no\nConstrainSwapSpace=no"


def orphan(c, job, run=1):
    c.orphan(job.started(run))
    c.start_node()


def comment(job):
    text = job.cluster.output("scontrol", "show", "job", job.id)
    return contains(text, "AdminComment=(.*)", "the job's record")[1]


def held(job):
    until(lambda: job.show()["Priority"] == "0" and job.state() != "COMPLETING", "the job's hold")
    job.cluster.all_idle()
    return job.state()


@case(drover_only=True, conf=SLOW_REQUEUE)
def an_orphan_runs_again_at_once(c):
    job = c.sbatch("gate")
    follower = c.sbatch("true", f"-d afterok:{job.id}")
    c.admin("update", f"JobId={job.id}", "AdminComment=the site's own")
    orphan(c, job)
    job.started(2)
    expect(follower.runs(), [], "runs of the follower")
    contains(comment(job), "^the site's own; drover: run 1 on n1 was orphaned.*requeued", "comment")
    contains(c.output(*c.cli("why", job.id)), "(?s)orphaned.*requeued", "drover why")
    job.go()
    job.ends()
    follower.ends_once()
    lacks(c.log("slurmctld"), "(?i)drain|set DOWN", "the controller's log")
    nothing_left(c)


@case(drover_only=True, drover_conf="Witness=no")
def what_an_orphan_left_is_killed_first(c):
    job = c.sbatch('exec 9>$HERE/lock; flock -n 9 || echo overlap\n'
                   '[ "$SLURM_RESTART_COUNT" ] && exit; setsid sleep 600 & echo >$HERE/ready; gate')
    job.wrote("ready")
    orphan(c, job)
    expect((job.ends(), len(job.runs())), ([], 2), "output and runs")
    nothing_left(c)


@case(drover_only=True, conf=SLOW_REQUEUE, each={"first": 0, "last": 2})
def only_the_orphan_of_an_array_runs_again(c, task):
    """The last task has the array's own job id."""
    job = c.sbatch("echo $$ >>$HERE/task$SLURM_ARRAY_TASK_ID; gate", "--array=0-2")
    pids = [job.pid(f"task{number}") for number in range(3)]
    c.orphan(pids[task])
    c.start_node()
    job.started(4)
    expect([len(job.read(f"task{number}").split()) for number in range(3) if number != task],
           [1, 1], "runs of the other tasks")
    job.go()
    becomes(lambda: c.output("squeue", "-h"), "", "the queue")


@case(drover_only=True, nodes=2, conf=f"{SLOW_REQUEUE}\n{BACKFILL}")
def a_heterogeneous_orphan_runs_again_at_once(c):
    job = c.sbatch("gate", "-w n1 -n1 : -w n2 -n1")
    orphan(c, job)
    job.started(2)
    job.go()
    becomes(lambda: c.output("squeue", "-h"), "", "the queue")


@case(drover_only=True, start=False,
      conf=SLOW_REQUEUE + "\nHealthCheckProgram={home}/check\nHealthCheckInterval=3600")
def an_orphan_is_not_hurried_back_to_a_sick_node(c):
    check = script(c.home / "check", "true")
    c.start_all()
    job = c.sbatch("gate")
    c.orphan(job.started())
    check.unlink()
    script(check, f"""until [ -e {c.work}/checked ]; do /bin/sleep 0.05; done
        /usr/bin/scontrol update NodeName=n1 State=DRAIN Reason=sick""")
    c.start_node()
    becomes(job.state, "PENDING", "state")
    asked = c.messages_taken("REQUEST_UPDATE_JOB")
    until(lambda: c.ask("status")["outbox"]["pending"] and c.messages_taken(
        "REQUEST_JOB_INFO_SINGLE") > 20, "the node to keep looking")
    expect((c.messages_taken("REQUEST_UPDATE_JOB"), len(job.runs())), (asked, 1), "updates, runs")
    (c.work / "checked").touch()
    c.outbox_empties()
    expect((c.node_states(), len(job.runs())), ({"n1": "drain"}, 1), "the node's state, and runs")
    c.admin("update", "NodeName=n1", "State=RESUME")
    job.started(2)


@case(drover_only=True, conf=SLOW_REQUEUE, drover_conf="OrphanRetries=1")
def a_node_with_no_shepherd_is_drained_and_uses_up_no_retries(c):
    program = c.programs() / "drover-stepd"
    program.rename(c.home / "stepd")
    job = c.sbatch("gate")
    becomes(c.node_states, {"n1": "drain"}, "the node's state")
    contains(c.output("sinfo", "-hR", "-o", "%E"), "drover: start .*drover-stepd", "the reason")
    c.outbox_empties()
    (c.home / "stepd").rename(program)
    c.admin("update", "NodeName=n1", "State=RESUME")
    orphan(c, job)
    job.started(2)


@case(drover_only=True, drover_conf="OrphanPolicy=hold")
def policy_hold(c):
    job = c.sbatch("gate")
    orphan(c, job)
    expect((held(job), len(job.runs())), ("PENDING", 1), "state and runs")
    contains(comment(job), "orphaned.*held", "comment")
    expect(job.why()["verdict"], "orphaned", "verdict")
    job.go()
    c.admin("release", job.id)
    job.ends()


@case(drover_only=True, conf=SOON_MISSED, drover_conf="OrphanPolicy=fail", each={"by_policy": ""})
@case(drover_only=True, conf=SOON_MISSED, each={"no_requeue": "--no-requeue"})
def node_fail(c, options):
    job = c.sbatch("gate", options)
    follower = c.sbatch("true", f"-d afterok:{job.id} --kill-on-invalid-dep=yes")
    orphan(c, job)
    expect((job.outcome(90).split()[0], len(job.runs())), ("NODE_FAIL", 1), "state and runs")
    contains(comment(job), "orphaned.*not requeued", "comment")
    expect(follower.outcome().split()[0], "CANCELLED", "the follower")
    c.sbatch("true").ends_once()
    nothing_left(c)


@case(drover_only=True, label="default", each={"": 3})
@case(drover_only=True, label="none", drover_conf="OrphanRetries=0", each={"": 0})
def retries_run_out(c, retries):
    job = c.sbatch("gate")
    for run in range(1, retries + 2):
        orphan(c, job, run)
    expect((held(job), len(job.runs())), ("SPECIAL_EXIT", retries + 1), "state and runs")
    contains(comment(job), "OrphanRetries is used up", "comment")
    nothing_left(c)


@case(drover_only=True)
def a_users_own_requeues_use_up_no_retries(c):
    job = c.sbatch("gate")
    for run in range(1, 4):
        job.started(run)
        c.admin("requeue", job.id)
        job.hurry()
    orphan(c, job, 4)
    job.started(5)


@case(drover_only=True)
def a_cancelled_orphan_stays_cancelled(c):
    job = c.sbatch("gate")
    c.orphan(job.started())
    c.output("scancel", job.id)
    c.start_node()
    expect((job.outcome(90).split()[0], len(job.runs())), ("CANCELLED", 1), "state and runs")
    c.all_idle()
    nothing_left(c)


@case(drover_only=True, conf="RequeueExit=133\nRequeueExitHold=134")
def a_recovered_code_drives_the_sites_rules(c):
    c.needs_witness()
    again, hold = (c.sbatch(f'[ "$SLURM_RESTART_COUNT" ] && exit; gate; exit {code}')
                   for code in (133, 134))
    follower = c.sbatch("true", f"-d afterok:{hold.id}")
    for job in (again, hold):
        job.started()
    c.kill_node_software()
    for job in (again, hold):
        job.finish_script()
    c.start_node()
    again.hurry()
    again.ends()
    expect((held(hold), hold.show()["ExitCode"], follower.state()),
           ("SPECIAL_EXIT", "134:0", "PENDING"), "state, exit code and the follower's state")
    c.admin("release", hold.id)
    hold.hurry()
    follower.ends_once()


@case(drover_only=True, drover_conf="NodeOomPolicy=requeue")
def a_job_over_its_own_limit_is_not_requeued(c):
    c.sbatch("exec workload anon 300").ends_once(OOM)


@case(drover_only=True, tags=["guest"], alone=True, cgroup_conf=UNLIMITED,
      drover_conf="NodeOomPolicy=requeue",
      each={"requeued": ("exec", "", SUCCESS, 2), "in_a_step": ("srun", "", SUCCESS, 2),
            "no_requeue": ("exec", "--no-requeue", OOM, 1)})
def the_machine_runs_out(c, launcher, options, want, runs):
    size = 2 * int(c.show_node()["RealMemory"])
    job = c.sbatch(f'[ "$SLURM_RESTART_COUNT" ] || {launcher} choom -n 1000 workload anon {size}',
                   options)
    job.ends(want)
    expect(len(job.runs()), runs, "runs")
    contains(c.output(*c.cli("why", job.id)), "node ran out of memory", "drover why")
    if runs > 1:
        contains(comment(job), "node ran out of memory: requeued", "comment")
    c.in_service()
