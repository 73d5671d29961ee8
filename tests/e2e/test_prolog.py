"""The site's Prolog and Epilog: order, environment, failure, and crashes in the middle of them."""
import os
import signal
import time
from pathlib import Path

from harness import (alive, becomes, case, contains, expect, kill, nothing_left, read, script,
                     until)
from harness.system import parent

from .test_orphans import SLOW_REQUEUE
from .test_spool import hang_in, on_slow_disk

BOTH = "Prolog={home}/prolog\nEpilog={home}/epilog\n"


def install(c, name, body=""):
    """The script notes its start and its end in the file `order`."""
    order = c.work / "order"
    order.touch()
    order.chmod(0o666)
    return script(c.home / name, f"""PATH=/usr/bin:/bin; cd {c.work}; env >{name}.env
        echo $$ >{name}.pid; echo {name} >>order
        {body}
        echo {name}-done >>order""")


def order(c):
    return read(c.work / "order").split()


def held_at_gate(c, name):
    install(c, name, f"until [ -e {name}.go ]; do sleep 0.05; done")


def running(c, name):
    until(lambda: name in order(c), f"the {name} to start")
    return int(read(c.work / f"{name}.pid"))


def reason(c):
    return c.output("sinfo", "-h", "-o", "%t %E").strip()


@case(conf=BOTH, label="at_launch")
@case(conf=BOTH + "PrologFlags=Alloc", label="alloc")
@case(conf=BOTH + "PrologFlags=Contain,Serial", label="contain")
def once_around_all_steps(c):
    install(c, "prolog")
    install(c, "epilog")
    job = c.sbatch(f"for n in 1 2; do srun sh -c 'echo step >>{c.work}/order'; done; exit 3",
                   "--comment='$(id) x' --export=ALL,MINE=1")
    job.ends_once("FAILED 3:0")
    expect(order(c), ["prolog", "prolog-done", "step", "step", "epilog", "epilog-done"], "order")
    for name in ("prolog", "epilog"):
        env = dict(line.split("=", 1) for line in read(c.work / f"{name}.env").splitlines())
        wanted = {"SLURM_JOB_ID": job.id, "SLURM_JOB_USER": "nobody", "MINE": None,
                  "SLURM_JOB_WORK_DIR": str(c.work), "SLURM_SCRIPT_CONTEXT": f"{name}_slurmd"}
        expect({key: env.get(key) for key in wanted}, wanted, f"the {name}'s variables")
    expect((env["SLURM_JOB_EXIT_CODE2"], env["SLURM_JOB_COMMENT"]), ("3:0", "$(id) x"), "epilog")
    nothing_left(c)


@case(conf="Prolog={home}/prolog.*")
def a_pattern_runs_in_reverse_and_stops_at_a_failure(c):
    install(c, "prolog.1")
    install(c, "prolog.2", "exit 1")
    install(c, "prolog.3")
    job = c.sbatch("true")
    becomes(lambda: reason(c), "drain Prolog error", "the node")
    becomes(lambda: (job.state(), job.show()["Priority"]), ("PENDING", "0"), "the job")
    expect((order(c), job.runs()), (["prolog.3", "prolog.3-done", "prolog.2"], []), "what ran")


@case(conf=BOTH, drover_only=True)
def a_failed_prolog_ends_a_job_that_cannot_be_requeued(c):
    install(c, "prolog", "echo no scratch space; exit 1")
    install(c, "epilog")
    done = c.run("srun", "echo", "ran")
    expect((done.returncode != 0, done.stdout), (True, ""), "srun's failure and output")
    contains(done.stderr, "Prolog failure on node n1", "srun's message")
    becomes(lambda: reason(c), "drain Prolog error", "the node")
    c.logged("prolog failed with exit code 1: no scratch space")
    expect(order(c), ["prolog", "epilog", "epilog-done"], "order")
    nothing_left(c)


@case(conf="Prolog={home}/first\nProlog={home}/second")
def repeated_lines_follow_the_release(c):
    install(c, "first")
    install(c, "second")
    c.output("srun", "true")
    expect(order(c)[::2], ["first", "second"] if c.release >= "24.05" else ["second"], "what ran")
    if c.is_drover("n1") and c.release < "24.05":
        c.logged(r"slurm.conf:\d+: Prolog=\S+second: .*replaces")


@case(conf="Prolog={home}/prolog")
def helpers_that_hold_its_output_are_awaited_and_the_rest_killed(c):
    install(c, "prolog", "(sleep 0.5; echo helper >>order) &\n"
                         "sleep 600 >/dev/null 2>&1 & echo $! >silent")
    c.output("srun", "sh", "-c", f"echo job >>{c.work}/order")
    expect(order(c), ["prolog", "prolog-done", "helper", "job"], "order")
    expect(alive(int(read(c.work / "silent"))), False, "whether the silent helper lives")


@case(start=False, conf="Prolog=/bin/false\nPrologFlags=ForceRequeueOnFail")
def a_failure_can_force_a_requeue_without_a_hold(c):
    c.needs_release("23.02")
    c.conf.write_text(c.conf.read_text().replace(",sched_min", ",nohold_on_prolog_fail,sched_min"))
    c.start_all()
    job = c.sbatch("true", "--no-requeue")
    becomes(lambda: (job.state(), job.show()["Restarts"]), ("PENDING", "1"), "state and restarts")
    expect(job.show()["Priority"] != "0", True, "whether the job is free to run")


def start_in_job(c):
    """Before 24.05 the controller knows only Contain, which is all that it does for RunInJob."""
    c.start_munged()
    c.start_controller()
    c.output("scontrol", "ping")
    (c.home / "node.conf").write_text(c.conf.read_text().replace("=Contain", "=RunInJob"))
    c.start_node("n1", "-f", c.home / "node.conf")
    c.all_idle()


@case(conf=BOTH + "PrologFlags=Contain", start=False, drover_only=True, each={
    "plain": False, "cancel_and_restart": True})
def run_in_job_puts_the_prolog_in_the_extern_step(c, cancel):
    install(c, "prolog", "until [ -e go ]; do sleep 0.05; done; cat /proc/self/cgroup >cgroup")
    install(c, "epilog")
    start_in_job(c)
    job = c.sbatch("true")
    running(c, "prolog")
    if cancel:
        c.output("scancel", job.id)
        until(lambda: "cancel" in c.log(), "the cancel to reach the node")
        c.stop("n1")
        c.start_node("n1", "-f", c.home / "node.conf")
    (c.work / "go").touch()
    becomes(job.state, "CANCELLED" if cancel else "COMPLETED", "the job")
    c.all_idle()
    expect(order(c), ["prolog", "prolog-done", "epilog", "epilog-done"], "order")
    contains(read(c.work / "cgroup"), r"(memory|^0:):.*/step_extern", "the prolog's cgroup")
    nothing_left(c)


@case(conf="PrologFlags=DeferBatch")
def defer_batch_needs_no_prolog(c):
    """From 26.05 on it implies Alloc, so the controller waits for the node's word."""
    expect(c.sbatch("srun echo ran").ends_once(), ["ran"], "output")
    nothing_left(c)


@case(conf="Epilog={home}/epilog\nPrologEpilogTimeout=2",
      each={"fails": "exit 1", "hangs": "sleep 600"})
def a_bad_epilog_drains_the_node(c, body):
    install(c, "epilog", body)
    c.sbatch("true").ends()
    becomes(lambda: reason(c), "drain Epilog error", "the node")
    nothing_left(c)


@case(conf=BOTH)
def a_cancel_during_the_prolog_waits_for_it(c):
    held_at_gate(c, "prolog")
    install(c, "epilog")
    job = c.sbatch("true")
    running(c, "prolog")
    c.output("scancel", job.id)
    becomes(job.state, "COMPLETING", "the job")
    (c.work / "prolog.go").touch()
    becomes(job.state, "CANCELLED", "the job")
    expect(order(c), ["prolog", "prolog-done", "epilog", "epilog-done"], "order")
    expect(job.runs(), [], "runs")
    nothing_left(c)


CRASHES = {f"{name}-{who}": (name, who) for name in ("prolog", "epilog")
           for who in ("daemon", "hook", "both", "daemon_until_the_end")}


@case(conf=BOTH, drover_only=True, each=CRASHES, label="at_launch")
@case(conf=BOTH + "PrologFlags=Contain", drover_only=True, label="contain",
      each={key: CRASHES[key] for key in ("prolog-both", "prolog-daemon_until_the_end")})
def a_crash_neither_skips_it_nor_strands_the_job(c, name, who):
    install(c, "prolog")
    install(c, "epilog")
    held_at_gate(c, name)
    job = c.sbatch(f"echo job >>{c.work}/order; exit 5")
    pid = running(c, name)
    if name == "prolog":
        job.launch_is_answered()
    if who != "hook":
        c.stop("n1")
    if who in ("hook", "both"):
        kill([parent(pid)])
        until(lambda: not alive(pid), "the script to die with its hook")
    if who == "daemon_until_the_end":
        (c.work / f"{name}.go").touch()
        until(lambda: not c.shepherds(), "the hook to end")
    if who != "hook":
        c.start_node()
    if who in ("hook", "both"):
        until(lambda: order(c).count(name) == 2, f"the {name} to start again")
    (c.work / f"{name}.go").touch()
    job.ends_once("FAILED 5:0")
    wanted = ["prolog", "prolog-done", "job", "epilog", "epilog-done"]
    if who in ("hook", "both"):
        wanted.insert(wanted.index(name), name)
    expect(order(c), wanted, "order")
    nothing_left(c)


@case(conf=BOTH, drover_only=True)
def a_reboot_does_not_skip_the_epilog_of_an_aborted_run(c):
    install(c, "prolog")
    held_at_gate(c, "epilog")
    job = c.sbatch("gate", "--hold")
    forget = c.save_state()
    c.admin("release", job.id)
    job.started()
    forget()
    os.kill(running(c, "epilog"), signal.SIGSTOP)
    c.outbox_empties()
    c.power_off()
    (c.work / "epilog.go").touch()
    c.start_node()
    becomes(lambda: order(c)[2:], ["epilog", "epilog", "epilog-done"], "order")


@case(conf=BOTH, drover_only=True)
def a_reboot_does_not_repeat_an_epilog_that_ended_with_no_daemon(c):
    install(c, "prolog")
    held_at_gate(c, "epilog")
    job = c.sbatch("true")
    hook = parent(running(c, "epilog"))
    c.stop("n1")
    (c.work / "epilog.go").touch()
    until(lambda: not alive(hook), "the epilog's hook to end")
    c.start_node()
    job.ends_once()
    c.outbox_empties()
    c.reboot()
    c.sbatch("true").ends()
    c.outbox_empties()
    expect(order(c).count("epilog"), 2, "epilogs of the two jobs")


@case(conf=BOTH, drover_only=True, each={"has_ended": True, "still_runs": False})
def a_restart_spares_the_run_after_an_aborted_one_whose_epilog(c, has_ended):
    """The two runs have one restart count."""
    install(c, "prolog")
    held_at_gate(c, "epilog")
    job = c.sbatch("srun true; echo >$HERE/stepped; gate; exit 6", "--hold")
    forget = c.save_state()
    c.admin("release", job.id)
    job.wrote("stepped")  # the node keeps the run for as long as that step's end
    c.outbox_empties()
    forget()
    running(c, "epilog")
    if has_ended:
        (c.work / "epilog.go").touch()
    c.admin("release", job.id)
    wanted = "running" if has_ended else "starting"
    becomes(lambda: [step["state"] for step in c.ask("status")["steps"] if step["step"] == "batch"],
            [wanted], "the next run")
    c.stop("n1", signal.SIGTERM)
    c.start_node()
    (c.work / "epilog.go").touch()
    job.go()
    job.ends("FAILED 6:0")
    expect(job.show()["Restarts"], "0", "requeues")
    becomes(lambda: order(c).count("epilog-done"), 2, "epilogs")
    nothing_left(c)


@case(conf=BOTH, drover_only=True, start=False)
def a_termination_that_never_reached_the_spool_has_one_epilog(c):
    held_at_gate(c, "prolog")
    install(c, "epilog")
    on_slow_disk(c)
    job = c.sbatch("true")
    running(c, "prolog")
    job.launch_is_answered()
    hang = hang_in(c, "write")
    c.output("scancel", job.id)
    until(Path(f"/run/drover/n1/scripts/{job.id}.epilog").exists, "the termination")
    c.stop("n1")
    hang.unlink()
    (c.work / "prolog.go").touch()
    c.start_node()
    becomes(lambda: c.output("squeue", "-h"), "", "the queue")
    nothing_left(c)
    expect((order(c), job.runs()), (["prolog", "prolog-done", "epilog", "epilog-done"], []),
           "order and runs")


@case(conf=BOTH + "AuthInfo=socket={home}/munge/socket,cred_expire=5", drover_only=True)
def an_end_that_the_controller_forgets_has_one_epilog(c):
    install(c, "prolog")
    install(c, "epilog")
    c.output("salloc", "--no-shell")
    job = c.output("squeue", "-ho", "%i").strip()
    forget = c.save_state()
    c.output("scancel", job)
    becomes(lambda: c.output("squeue", "-h"), "", "the queue")
    ended = time.time()
    forget()
    until(lambda: time.time() > ended + 9, "the job's credentials to expire")
    c.output("scancel", job)
    becomes(lambda: c.output("squeue", "-h"), "", "the queue")
    expect(order(c), ["epilog", "epilog-done"], "order")


@case(conf=BOTH, drover_only=True)
def a_reboot_does_not_skip_the_epilog(c):
    install(c, "prolog")
    held_at_gate(c, "epilog")
    job = c.sbatch("true")
    pid = running(c, "epilog")
    os.kill(pid, signal.SIGSTOP)
    c.power_off()
    (c.work / "epilog.go").touch()
    c.start_node()
    job.ends_once()
    expect(order(c)[2:], ["epilog", "epilog", "epilog-done"], "order")


@case(conf=BOTH + SLOW_REQUEUE, drover_only=True)
def a_rerun_waits_until_the_controller_has_given_up_a_launch(c):
    """The new daemon cannot know that the last one had answered it."""
    held_at_gate(c, "prolog")
    install(c, "epilog")
    job = c.sbatch("true")
    running(c, "prolog")
    c.outbox_empties()
    c.power_off()
    (c.work / "prolog.go").touch()
    began = time.monotonic()
    c.start_node()
    job.started()
    expect(time.monotonic() - began >= 2, True, "whether the rerun came after 2 s or more")
    job.ends_once()


@case(conf="PrologFlags=Contain\nBatchStartTimeout=1", drover_only=True,
      drover_conf="OrphanPolicy=fail")
def the_extern_step_does_not_keep_an_orphan_running(c):
    job = c.sbatch("exec sleep 600")
    c.orphan(job.started())
    c.start_node()
    contains(job.outcome(90), "NODE_FAIL", "outcome")
    nothing_left(c)


@case(conf="Prolog={home}/prolog\nPrologFlags=Alloc\nHealthCheckProgram={home}/health\n"
           "HealthCheckInterval=600\nMessageTimeout=60", start=False, drover_only=True)
def a_new_daemon_registers_before_it_reports_one(c):
    """Once it hears of the prolog, srun asks for its step. If the controller still has the node
    as not responding, srun asks again only after SlurmctldTimeout."""
    held_at_gate(c, "prolog")
    install(c, "health")
    c.start_all()
    srun = c.popen("srun", "echo", "ran")
    running(c, "prolog")
    c.stop("n1")
    (c.work / "prolog.go").touch()
    until(lambda: not c.shepherds(), "the hook to end")
    held_at_gate(c, "health")
    c.start_node(wait=False)
    until(lambda: order(c).count("health") == 2, "the new daemon's health check")
    c.logged(r"(?s)serves node n1.*serves node n1")
    becomes(lambda: c.ask("status")["outbox"]["pending"], 1, "the messages that wait")
    expect(c.output("squeue", "-ho", "%r"), "Prolog\n", "what the job waits for")
    (c.work / "health.go").touch()
    expect(srun.communicate()[0], "ran\n", "srun's output")
    nothing_left(c)


@case(conf="Prolog={home}/prolog\nPrologFlags=Alloc,DeferBatch\nBatchStartTimeout=0\n"
           "MessageTimeout=5", drover_only=True, each={"runs_on": False, "ended_unseen": True})
def a_registration_keeps_a_batch_job_that_waits_for_one(c, ends_unseen):
    """The controller fails a batch job that is older than the sum of these timeouts, unless the
    registration lists it. Under DeferBatch it has no step yet."""
    held_at_gate(c, "prolog")
    job = c.sbatch("exit 3", "--no-requeue")
    running(c, "prolog")
    until(lambda: job.show()["RunTime"] > "00:00:06", "the job to be that old")
    c.stop("n1")
    if ends_unseen:
        (c.work / "prolog.go").touch()
        until(lambda: not c.shepherds(), "the hook to end")
    c.start_node()
    c.logged(r"(?s)registered with.*registered with")
    (c.work / "prolog.go").touch()
    job.ends_once("FAILED 3:0")
    expect(order(c), ["prolog", "prolog-done"], "order")
    nothing_left(c)
