"""A result reaches the controller through any outage, once, and for the run that it belongs to."""
import shutil
import signal
import time
from subprocess import PIPE

from harness import (OOM, SUCCESS, alive, becomes, case, contains, expect, kill, lacks,
                     nothing_left, until)
from harness.cgroups import of_node
from harness.daemons import CONTROLLER_PORT
from harness.system import connections

from .steps import no_steps_run

FIRST_RUN = '[ -z "$SLURM_RESTART_COUNT" ]'


def finish_undelivered(c, *jobs):
    for job in jobs:
        job.finish_script()
    becomes(c.shepherds, [], "shepherds")


def outbox_empties(c, node="n1"):
    def empty():
        return c.run(*c.cli("status", node=node)).returncode == 0 and \
            c.ask("status", node=node)["outbox"]["pending"] == 0
    until(empty, "the outbox to empty")


def save_state(c):
    """Returns a function that SIGKILLs the controller, and starts it from the state of now."""
    c.stop("slurmctld", signal.SIGTERM)
    shutil.copytree(c.home / "state", c.home / "saved")
    c.start_controller()
    c.in_service()

    def forget():
        c.stop("slurmctld")
        shutil.rmtree(c.home / "state")
        (c.home / "saved").rename(c.home / "state")
        c.start_controller()
    return forget


@case(drover_only=True, each={"controller": ("slurmctld", "start_controller"),
                              "munge": ("munged", "start_munged")})
def results_outlast_the_daemon_and_an_outage_of(c, name, start):
    jobs = {f"FAILED {code}:0": c.sbatch(f"gate; exit {code}") for code in range(1, 9)}
    for job in jobs.values():
        job.started()
    c.stop(name, signal.SIGTERM)
    finish_undelivered(c, *jobs.values())
    until(lambda: "kept and tried again" in c.log(), "a complaint")
    c.stop("n1")
    c.start_node()
    getattr(c, start)()
    for want, job in jobs.items():
        job.ends_once(want)
    nothing_left(c)


@case(drover_only=True)
def few_messages_wait_on_a_hung_controller(c):
    jobs = [c.sbatch("gate") for _ in range(10)]
    for job in jobs:
        job.started()
    controller = c.daemons["slurmctld"].pid
    kill([controller], signal.SIGSTOP)
    finish_undelivered(c, *jobs)
    becomes(lambda: c.ask("status")["outbox"]["pending"] >= len(jobs), True, "all are pending")
    calls = until(lambda: connections(CONTROLLER_PORT), "a call")
    expect(len(calls) <= 4, True, f"whether {len(calls)} connections are few")
    kill([controller], signal.SIGCONT)
    for job in jobs:
        job.ends_once()


@case(drover_only=True, conf="ReturnToService=1")
def results_precede_the_registration_after_a_boot(c):
    jobs = {want: c.sbatch(f"gate; {ending}") for want, ending in
            [(SUCCESS, "true"), ("FAILED 134:0", "exit 134"), (OOM, "exec workload anon 300")]}
    unfinished = c.sbatch(f"! {FIRST_RUN} || gate")
    for job in (*jobs.values(), unfinished):
        job.started()
    c.stop("n1")
    for job in jobs.values():
        job.finish_script()
    becomes(lambda: len(c.shepherds()), 1, "the number of shepherds")
    c.power_off()
    last_contact = time.time()
    until(lambda: time.time() > last_contact + 2, "a later second, by which Slurm knows a boot")
    booted = c.show_node()["BootTime"]
    c.boot()
    for want, job in jobs.items():
        expect((job.outcome(), len(job.runs())), (want, 1), "outcome and runs")
    until(lambda: c.show_node()["BootTime"] > booted, "the controller to hear of the boot")
    if "DOWN" in c.show_node()["State"]:  # unless it has had an answer from the node meanwhile
        c.admin("update", "NodeName=n1", "State=RESUME")
    unfinished.ends()
    expect(len(unfinished.runs()), 2, "runs of the unfinished job")
    contains(c.output("scontrol", "show", "job", unfinished.id), "orphaned by a reboot", "comment")


@case(drover_only=True, backup=True)
def the_backup_controller_gets_the_result(c):
    job = c.sbatch("gate; exit 9")
    job.started()
    c.stop("slurmctld", signal.SIGTERM)
    job.go()
    until(lambda: "kept and tried again" in c.log(), "a refusal from the backup, which stands by")
    c.admin("takeover")
    until(lambda: f"JobId={job.id} WEXITSTATUS 9" in c.log("backup"), "the backup to hear it", 90)
    job.ends_once("FAILED 9:0")


@case(drover_only=True, nodes=2, each={"the_same_node": "n1", "another_node": "n2"})
def a_stale_result_spares_the_rerun_on(c, node):
    job = c.sbatch(f"if {FIRST_RUN}; then gate; exit 3; fi\n"
                   "until [ -e $HERE/end ]; do sleep 0.05; done", "-w n1")
    job.started()
    c.stop("n1")
    job.finish_script()
    becomes(c.shepherds, [], "shepherds")
    c.admin("update", "NodeName=n1", "State=DOWN", "Reason=silent")
    job.hurry()
    c.admin("update", f"JobId={job.id}", f"ReqNodeList={node}")
    if node == "n2":
        job.started(2)
    c.start_node()
    second = job.started(2)
    outbox_empties(c)
    expect((job.state(), alive(second)), ("RUNNING", True), "state, and whether the rerun lives")
    (job.here / "end").touch()
    job.ends()
    lacks(c.log("slurmctld"), "WEXITSTATUS 3", "the controller's log")
    nothing_left(c)


@case(drover_only=True, conf="MessageTimeout=60")
def a_stale_result_spares_a_rerun_whose_launch_is_unread(c):
    job = c.sbatch(f"! {FIRST_RUN} || {{ gate; exit 3; }}")
    job.started()
    kill([c.daemons["n1"].pid], signal.SIGSTOP)
    finish_undelivered(c, job)
    c.admin("update", "NodeName=n1", "State=DOWN", "Reason=silent")
    job.hurry()
    c.admin("update", "NodeName=n1", "State=IDLE")
    becomes(job.state, "RUNNING", "state")
    kill([c.daemons["n1"].pid], signal.SIGCONT)
    job.ends()
    lacks(c.log("slurmctld"), "WEXITSTATUS 3", "the controller's log")


@case(drover_only=True, conf="KillWait=600")
def two_runs_never_overlap(c):
    job = c.sbatch('exec 9>$HERE/lock; flock -n 9 || echo overlap; trap "" TERM\n'
                   f"echo >$HERE/ready; ! {FIRST_RUN} || gate")
    job.wrote("ready")
    c.stop("n1")
    c.admin("update", "NodeName=n1", "State=DOWN", "Reason=silent")
    job.hurry()
    kill(c.shepherds(), signal.SIGSTOP)
    c.start_node()
    job.started(2)
    job.ends()
    lacks(job.read(), "overlap", "output")
    nothing_left(c)


@case(drover_only=True, each={"the_daemon_stays": False, "the_daemon_restarts": True})
def a_forgotten_result_is_sent_again(c, restart):
    job = c.sbatch("gate; exit 6")
    job.started()
    forget = save_state(c)
    job.go()
    job.ends_once("FAILED 6:0")
    if restart:
        c.stop("n1")
    forget()
    if restart:
        c.start_node()
    job.ends_once("FAILED 6:0")
    until(lambda: "sent again" in c.log(), "the log to say so")
    nothing_left(c)


@case(drover_only=True, each={"ended": (True, 1), "aborted": (False, 2)})
def a_launch_is_forgotten(c, ended, runs):
    """The controller aborts a run that it does not know of."""
    job = c.sbatch("gate; exit 6", "--hold")
    forget = save_state(c)
    c.admin("release", job.id)
    first = job.started()
    if ended:
        job.go()
        job.ends_once("FAILED 6:0")
    forget()
    until(lambda: not alive(first), "the first run to end")
    job.go()
    c.admin("release", job.id)
    job.ends("FAILED 6:0")
    expect(len(job.runs()), runs, "runs")
    nothing_left(c)


@case(drover_only=True, conf="KillWait=600")
def a_termination_that_no_daemon_heard_is_asked_for(c):
    """The controller itself would repeat it only after KillWait."""
    job = c.sbatch("gate")
    job.started()
    kill([c.daemons["n1"].pid], signal.SIGSTOP)
    finish_undelivered(c, job)
    c.output("scancel", job.id)
    until(lambda: any(unread for _, unread in connections(c.port())), "the termination to arrive")
    c.stop("n1")
    c.start_node()
    expect(job.outcome().split()[0], "CANCELLED", "state")
    c.all_idle()


@case(drover_only=True, each={"another_script": "exit 5", "the_same_script": "exit 6"})
def a_reused_job_id_is_a_new_job(c, second):
    forget = save_state(c)
    first = c.submit("--wrap", "echo $$ >>runs; exit 6")
    first.ends_once("FAILED 6:0")
    submitted = first.show()["SubmitTime"]
    forget()
    until(lambda: c.output("date", "+%FT%T", "-d", "2 seconds ago") > submitted, "a later second")
    job = c.submit("--wrap", f"echo $$ >>runs; {second}")
    expect(job.id, first.id, "job id")
    job.ends(f"FAILED {second[-1]}:0")
    expect(len(job.runs()), 2, "runs of the two jobs")
    nothing_left(c)


@case(drover_only=True)
def a_forgotten_requeue_is_asked_again(c):
    job = c.sbatch("gate")
    first = job.started()
    forget = save_state(c)
    c.admin("update", "PartitionName=all", "State=DOWN")
    c.orphan(first)
    c.start_node()
    becomes(job.state, "PENDING", "state")
    forget()
    job.go()
    job.ends()
    expect(len(job.runs()), 2, "runs")


@case(drover_only=True)
def a_launch_whose_reply_is_lost_runs_once(c):
    daemon = c.daemons["n1"].pid
    kill([daemon], signal.SIGSTOP)
    job = c.sbatch("exit 4")
    becomes(lambda: job.show()["Restarts"], "1", "restarts")
    kill([daemon], signal.SIGCONT)
    job.hurry()
    job.ends_once("FAILED 4:0", seconds=90)
    nothing_left(c)


@case(drover_only=True)
def an_allocation_that_the_controller_forgets_leaves_nothing(c):
    """No termination comes for it, so the node must find that out."""
    forget = save_state(c)
    holder = c.popen("salloc", "sh", "-c", "srun true; echo; exec cat", stdin=PIPE)
    holder.stdout.readline()
    no_steps_run(c)
    expect(len(list(of_node("n1")[0].glob("job_*"))), 1, "the allocation's cgroups")
    holder.kill()
    holder.stdin.close()
    forget()
    nothing_left(c)
