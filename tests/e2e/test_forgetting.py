"""A controller that is killed forgets its last seconds. The node makes up for that."""
import signal
import time
from subprocess import PIPE

from harness import alive, becomes, case, contains, expect, kill, nothing_left, until
from harness.cgroups import for_jobs

from .steps import Step, allocate, exit_code, no_steps_run, read_until, running_steps, sacct


@case(drover_only=True, each={"the_daemon_stays": False, "the_daemon_restarts": True})
def a_forgotten_result_is_sent_again(c, restart):
    job = c.sbatch("gate; exit 6")
    job.started()
    forget = c.save_state()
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


@case(drover_only=True)
def a_forgotten_result_is_sent_again_by_a_node_that_registers_unasked(c):
    """The controller then never calls it."""
    job = c.sbatch("gate; exit 6")
    job.started()
    forget = c.save_state()
    c.registered("n1")
    job.go()
    job.ends_once("FAILED 6:0")
    c.outbox_empties()
    forget()
    kill([c.daemons["n1"].pid], signal.SIGHUP)
    job.ends_once("FAILED 6:0")


@case(drover_only=True, each={"ended": (True, 1), "aborted": (False, 2)})
def a_launch_is_forgotten(c, ended, runs):
    """The controller aborts a run that it does not know of."""
    job = c.sbatch("gate; exit 6", "--hold")
    forget = c.save_state()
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


@case(drover_only=True, tags=["slow"], timeout=300, conf="SlurmdTimeout=15")
def a_result_is_kept_until_a_forgotten_launch_comes_again(c):
    """It outlasts the result of a later job, which the controller knows of."""
    job = c.sbatch("exit 6", "--hold")
    forget = c.save_state()
    c.admin("release", job.id)
    job.ends_once("FAILED 6:0")
    forget()
    later = c.sbatch("true")
    later.ends_once()
    until(lambda: not later.journal().exists(), "the later job's result to be let go", 200)
    c.admin("release", job.id)
    job.ends_once("FAILED 6:0")
    nothing_left(c)


@case(drover_only=True, each={"another_script": "exit 5", "the_same_script": "exit 6"})
def a_reused_job_id_is_a_new_job(c, second):
    forget = c.save_state()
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
    forget = c.save_state()
    c.admin("update", "PartitionName=all", "State=DOWN")
    c.orphan(first)
    c.start_node()
    becomes(job.state, "PENDING", "state")
    forget()
    job.go()
    job.ends()
    expect(len(job.runs()), 2, "runs")


@case(drover_only=True, each={"but_not_the_first_launch": False, "and_the_first_launch": True})
def a_rerun_is_forgotten(c, is_held):
    job = c.sbatch('[ "$SLURM_RESTART_COUNT" ] && exit 6; gate', "--hold" if is_held else "")
    if not is_held:
        job.started()
    forget = c.save_state()
    if is_held:
        c.admin("release", job.id)
    c.orphan(job.started())
    c.start_node()
    job.ends("FAILED 6:0")
    c.outbox_empties()
    forget()
    if is_held:
        c.admin("release", job.id)
    job.ends("FAILED 6:0")
    expect(len(job.runs()), 2, "runs")
    nothing_left(c)


@case(drover_only=True, nodes=2)
def a_result_that_a_forgotten_requeue_overtook_counts_again(c):
    """So the job has the first run's result, and its last run, on another node, is cut short."""
    job = c.sbatch("gate; exit 6", "-wn1")
    job.started()
    forget = c.save_state()
    kill([c.daemons["n1"].pid], signal.SIGSTOP)
    job.go()
    becomes(c.shepherds, [], "shepherds")
    c.admin("requeuehold", job.id)
    kill([c.daemons["n1"].pid], signal.SIGCONT)
    becomes(job.state, "PENDING", "state")
    (job.here / "go").unlink()
    c.admin("update", f"JobId={job.id}", "ReqNodeList=n2", "StartTime=now")
    c.admin("release", job.id)
    rerun = job.started(2)
    forget()
    job.ends("FAILED 6:0")
    until(lambda: not alive(rerun), "the rerun to be aborted")
    expect(len(job.runs()), 2, "runs")
    nothing_left(c)


@case(drover_only=True)
def a_rerun_whose_requeue_is_forgotten_still_has_steps(c):
    job = c.sbatch("gate; srun sh -c 'exit 6'")
    first = job.started()
    forget = c.save_state()
    c.orphan(first)
    c.start_node()
    job.started(2)
    c.outbox_empties()
    forget()
    c.registered("n1")
    job.go()
    job.ends("FAILED 6:0")
    expect(len(job.runs()), 2, "runs")
    nothing_left(c)


@case(drover_only=True)
def an_allocation_that_the_controller_forgets_leaves_nothing(c):
    """No termination comes for it, so the node must find that out."""
    forget = c.save_state()
    holder = c.popen("salloc", "sh", "-c", "srun true; echo; exec cat", stdin=PIPE)
    holder.stdout.readline()
    no_steps_run(c)
    expect(len(list(for_jobs("n1")[0].rglob("job_*"))), 1, "the allocation's cgroups")
    holder.kill()
    holder.stdin.close()
    forget()
    nothing_left(c)


def next_second():
    """Credentials and steps are dated in whole seconds."""
    now = int(time.time())
    until(lambda: time.time() > now + 1.1, "a later second")


def derived_code(c, job):
    """The worst of the codes that the controller has had from the job's steps."""
    return contains(c.output("scontrol", "-d", "show", "job", job.id), r"DerivedExitCode=(\S+)",
                    "the job")[1]


def restart_twice(c):
    """The second daemon has only what the first wrote anew."""
    for _ in range(2):
        c.stop("n1")
        c.start_node()


@case(drover_only=True, nodes=2, each={
    "the_daemons_stay": lambda c: None, "one_restarts_twice": restart_twice,
    "the_daemons_restart": lambda c: [(c.stop(node), c.start_node(node)) for node in c.nodes]})
def a_forgotten_end_of_a_step_is_sent_again(c, meanwhile):
    """Or the job's next step would wait for its CPUs for good."""
    job, _ = allocate(c, "-N2")
    step = Step(c, f"--jobid={job.id} -N2", "gate; exit $((rank * 5))")
    step.pids(2)
    forget = c.save_state()
    step.go()
    step.ends(5)
    no_steps_run(c)
    for node in c.nodes:
        c.outbox_empties(node)
    forget(lambda: meanwhile(c))
    no_steps_run(c)
    c.registered(*c.nodes)
    Step(c, f"--jobid={job.id} -N2", "true").ends()
    expect(derived_code(c, job), "5:0", "the steps' worst code")
    job.go()
    job.ends_once()
    nothing_left(c)


@case(drover_only=True, accounting=True, conf="JobAcctGatherType=jobacct_gather/linux")
def a_forgotten_end_of_a_step_precedes_the_end_of_its_job(c):
    job = c.sbatch("srun bash -c 'echo >$HERE/up; gate; workload anon 40; exit 5'\n"
                   "until [ -e $HERE/end ]; do sleep 0.05; done", "--mem=100")
    job.wrote("up")
    forget = c.save_state()
    job.go()
    expect(sacct(c, f"{job.id}.0"), ["FAILED", "5:0"], "the step's record")

    def end_the_job_and_the_daemon():
        c.stop("n1")
        (job.here / "end").touch()
        becomes(c.shepherds, [], "shepherds")
        c.start_node()
    forget(end_the_job_and_the_daemon)
    job.ends_once()
    _, _, script_rss = sacct(c, f"{job.id}.batch", "MaxRSS")
    state, code, step_rss = sacct(c, f"{job.id}.0", "MaxRSS")
    expect((state, code, derived_code(c, job)), ("FAILED", "5:0", "5:0"), "the step's record")
    expect((int(script_rss or 0) > 0, int(step_rss or 0) >= 40 << 20), (True, True),
           f"whether the usage, {script_rss} and {step_rss}, came before the registration")


@case(drover_only=True, nodes=2)
def a_forgotten_oom_kill_is_repeated_after_the_other_nodes_status(c):
    """The controller lets a larger status replace it."""
    job, inside = allocate(c, "-N2")
    step = Step(c, f"{inside} -N2 --wait=0", "gate; [ $rank = 1 ] || exit 1; workload anon 300")
    step.pids(2)
    forget = c.save_state()
    step.go()
    no_steps_run(c)
    for node in c.nodes:
        c.outbox_empties(node)
    forget(lambda: [c.stop(node) for node in c.nodes])
    c.start_node("n2")
    until(lambda: c.messages_taken("REQUEST_JOB_STEP_INFO"), "n2 to ask after the step")
    kill([c.daemons["n2"].pid], signal.SIGSTOP)
    c.start_node("n1")
    c.logged("its end is sent again", "n1")
    c.outbox_empties("n1")
    kill([c.daemons["n2"].pid], signal.SIGCONT)
    no_steps_run(c)
    expect(derived_code(c, job), "0:125", "the steps' worst code")


@case(drover_only=True)
def an_interactive_steps_end_does_not_end_the_next(c):
    job, _ = allocate(c, "")
    Step(c, f"--jobid={job.id} --interactive", "true").ends()
    c.outbox_empties()
    next_second()
    Step(c, f"--jobid={job.id} --interactive", "echo >up; gate")
    until((c.work / "up").exists, "the second step to start")
    c.stop("n1")
    c.start_node()
    c.outbox_empties()
    contains(c.output("squeue", "-hs", "-o", "%i"), "interactive", "the steps")


@case(drover_only=True, nodes=2, each={"had_ended": True, "ends_later": False})
def a_step_that_takes_a_forgotten_ones_number_is_spared_when_that(c, had_ended):
    job, inside = allocate(c, "-N2")
    forget = c.save_state()
    c.registered("n1")
    first = Step(c, f"{inside} -N1 -w n1", "gate first; exit 5")
    first.pid()
    if had_ended:
        first.go("first")
        first.ends(5)
        no_steps_run(c)
        c.outbox_empties()
        c.stop("n1")
    next_second()
    forget()
    c.registered("n2")
    second = Step(c, f"{inside} -N1 -w n2", "gate second")
    expect(second.id, first.id, "the second step's id")
    if had_ended:
        c.start_node()
    else:
        c.registered("n1")
        first.go("first")
        first.ends(5)
        becomes(lambda: first.why()["delivery"], "stale", "what became of the first's result")
    c.outbox_empties()
    expect(running_steps(c), [second.id], "the steps")
    second.go("second")
    second.ends()
    no_steps_run(c)
    expect(derived_code(c, job), "0:0", "the steps' worst code")


@case(drover_only=True)
def a_step_waits_for_the_forgotten_one_that_has_its_number(c):
    job, _ = allocate(c, "-n2 --mem=200")
    forget = c.save_state()
    first = Step(c, f"--jobid={job.id} -n1 --mem=50", "gate")
    first.pid()
    signed = time.time()
    forget()
    c.registered("n1")
    until(lambda: time.time() > signed + 1, "a later second for the next credential")
    second = c.popen("srun", "-v", f"--jobid={job.id}", "-n1", "--mem=50", "sh", "-c", "exit 6",
                     stderr=PIPE)
    read_until(second.stderr.fileno(), "launching")
    first.go()
    first.ends()
    expect(exit_code(second), 6, "the second srun's exit code")
