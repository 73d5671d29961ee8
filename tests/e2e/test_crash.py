"""A shepherd dies or stops, and the job neither notices nor loses its result."""
import signal

from harness import OOM, alive, case, contains, expect, kill, nothing_left, proc, read, until

NO_WITNESS = dict(label="no_witness", drover_conf="Witness=no", drover_only=True)
LONG_GRACE = "KillWait=600"  # it counts from the cancel, whoever carries that out
TIME_FOR_A_TRAP = "KillWait=10"
DAEMON_WATCHES = "the daemon watched it itself"
TRAPS = 'trap "echo USR1 >>$HERE/got" USR1; trap "echo TERM >>$HERE/got" TERM; echo >$HERE/ready\n'


def running(c, body, options=""):
    job = c.sbatch(body, options)
    job.started()
    return job, c.adopter()


def replace_shepherd(c):
    return c.adopter(*c.kill_shepherds())


def wear_out_shepherds(c):
    """Kills each shepherd as it comes, until the daemon starts no more."""
    until(lambda: not c.kill_shepherds() and DAEMON_WATCHES in c.log(), "the daemon to give up")
    expect(c.shepherds(), [], "shepherds")


def stop_shepherd(c):
    kill([c.adopter()], signal.SIGSTOP)


def lose_both(c):
    former = c.shepherds()
    c.kill_node_software()
    c.start_node()
    c.adopter(*former)


TAKEOVERS = {"adopter": replace_shepherd, "daemon": wear_out_shepherds, "new_daemon": lose_both}


@case(drover_only=True)
@case(**NO_WITNESS)
def any_number_of_shepherds_may_die(c):
    jobs = {"FAILED 134:0": c.sbatch("gate; exit 134"),
            "FAILED 0:11": c.sbatch("gate; kill -11 $$"),
            OOM: c.sbatch("gate; exec workload anon 300")}
    for job in jobs.values():
        job.started()
    until(lambda: not c.kill_shepherds() and c.log().count(DAEMON_WATCHES) == len(jobs),
          "the daemon to watch every job itself")
    for want, job in jobs.items():
        job.go()
        job.ends_once(want)
    nothing_left(c)


@case(drover_only=True)
def an_adopter_leaves_the_tasks_undisturbed(c):
    job, _ = running(c, TRAPS + "echo before; gate; echo after")
    job.wrote("ready")
    expect(proc(replace_shepherd(c), "cmdline").rstrip("\0"), f"slurmstepd: [{job.id}.batch]",
           "the new shepherd's title")
    job.go()
    expect((job.ends_once(), job.read("got")), (["before", "after"], ""), "output and signals")
    contains(c.output(*c.cli("why", job.id)), "shepherd died", "drover why")
    nothing_left(c)


@case(drover_only=True, each=TAKEOVERS, conf=TIME_FOR_A_TRAP)
def signals_and_cancel_work_under(c, take_over):
    job, _ = running(c, TRAPS + "gate")
    job.wrote("ready")
    take_over(c)
    c.output("scancel", "--batch", "--signal=USR1", job.id)
    expect(job.wrote("got"), "USR1\n", "signals")
    c.output("scancel", job.id)
    job.ends_once("CANCELLED 0:9")
    expect(job.read("got").split()[:2], ["USR1", "TERM"], "signals")
    nothing_left(c)


@case(drover_only=True, each=TAKEOVERS, tags=["slow"])
def the_time_limit_holds_under(c, take_over):
    job, _ = running(c, "gate", "--time=10")
    take_over(c)
    c.admin("update", f"JobId={job.id}", "EndTime=now+2")
    job.ends_once("TIMEOUT 0:15", seconds=120)
    expect(job.why()["verdict"], "timeout", "verdict")
    nothing_left(c)


@case(drover_only=True, conf=TIME_FOR_A_TRAP)
def a_cancel_outlasts_the_shepherd_that_began_it(c):
    job, _ = running(c, TRAPS + "gate")
    job.wrote("ready")
    c.output("scancel", job.id)
    job.wrote("got")
    c.kill_node_software()
    c.start_node()
    until(lambda: not alive(job.runs()[0]), "the script to be killed")
    expect(job.outcome().split()[0], "CANCELLED", "state")
    c.all_idle()
    nothing_left(c)


@case(drover_only=True, each={"exit": ("exit 7", "FAILED 7:0"),
                              "oom": ("exec workload anon 300", OOM)})
@case(**NO_WITNESS, each={"exit": ("exit 7", "FAILED 7:0")})
def a_stopped_shepherd_is_replaced_after(c, ending, want):
    job, _ = running(c, f"gate; {ending}")
    stop_shepherd(c)
    job.go()
    job.ends_once(want)
    c.logged("stopped answering")
    nothing_left(c)


@case(drover_only=True, conf=LONG_GRACE)
@case(**NO_WITNESS, conf=LONG_GRACE)
def a_cancel_needs_no_answer_from_the_shepherd(c):
    job, _ = running(c, "gate")
    stop_shepherd(c)
    c.output("scancel", job.id)
    job.ends_once("CANCELLED 0:15")
    nothing_left(c)


@case(drover_only=True, each={"running": False, "ended": True})
@case(**NO_WITNESS, each={"running": False, "ended": True})
def recovery_waits_on_no_stopped_shepherd(c, ended):
    job, _ = running(c, "gate; exit 7")
    stop_shepherd(c)
    c.stop("n1")
    if ended:
        job.finish_script()
    c.start_node()
    c.sbatch("true").ends()
    job.go()
    job.ends_once("FAILED 7:0")
    nothing_left(c)


@case(drover_only=True, conf=LONG_GRACE)
def a_cancel_needs_no_shepherd_program(c):
    job, _ = running(c, "gate")
    (c.programs() / "drover-stepd").unlink()
    c.kill_shepherds()
    c.output("scancel", job.id)
    job.ends_once("CANCELLED 0:15")
    nothing_left(c)


@case(drover_only=True, each={"first": lambda c: None, "adopter": replace_shepherd})
def tasks_do_not_inherit_the_oom_protection(c, take_over):
    """Where the host forbids a negative score, a positive one shows what is inherited."""
    c.stop("n1")
    c.start_node(through=["choom", "-n", "300", "--"])
    job, _ = running(c, "gate")
    take_over(c)
    want = 300 if "shield itself" in c.log() else -1000
    scores = [int(read(f"/proc/{pid}/oom_score_adj"))
              for pid in (c.daemons["n1"].pid, c.adopter(), job.runs()[0])]
    expect(scores, [want, want, 0], "the scores of the daemon, the shepherd and the task")
