"""The controller takes most error codes for silence, so a refusal must come in its own terms."""
import re

from harness import ROOT, becomes, case, contains, expect, lacks, script, until

from .steps import Step, exit_code, read_until

TRACED = "SlurmctldDebug=verbose\nDebugFlags=Agent\n"


def was_answered(c, request, since=0):
    """The node's state would tell only if nothing else was heard from it in that second."""
    def exchange():
        return re.search(rf"(?s)New agent [^\n]*{request}.*?end agent [^\n]*{request}",
                         c.log("slurmctld")[since:])
    lacks(until(exchange, f"a {request}")[0], f"is_node_resp: .*{request}", "the controller's log")
    c.in_service()


@case(nodes=["drover", "stock", "drover"], conf=TRACED + "AcctGatherNodeFreq=1\nTreeWidth=1")
def energy_poll(c):
    """n1 also passes on the reply of a stock node."""
    was_answered(c, "REQUEST_ACCT_GATHER_UPDATE", since=len(c.log("slurmctld")))


@case(conf=TRACED)
def a_signal_that_does_not_exist(c):
    job = c.sbatch("gate")
    job.started()
    c.output("scancel", "--batch", "--signal=100", job.id)
    was_answered(c, "REQUEST_SIGNAL_TASKS")
    job.go()
    job.ends_once()


@case(conf=TRACED + "PrologFlags=Contain", drover_only=True)
def a_smaller_memory_limit_is_refused(c):
    """The controller must not give to other jobs what this one can still use."""
    c.needs_release("26.05")
    job = c.sbatch("gate; workload anon 150", "--mem=300")
    job.started()
    c.admin("update", f"JobId={job.id}", "MinMemoryNode=100")
    was_answered(c, "REQUEST_UPDATE_JOB_MEM")
    becomes(lambda: job.show()["Reason"], "Memory_resize_to_100MB_failed_on_node_n1", "the reason")
    expect(c.show_node()["AllocMem"], "300", "the memory that the controller counts")
    job.go()
    job.ends_once()


@case(conf=TRACED + "PrologFlags=Contain\nLaunchParameters=disable_send_gids", start=False,
      drover_only=True)
def a_refused_prolog_holds_up_nothing(c):
    (c.home / "passwd").write_text("root:x:0:0::/root:/bin/sh\n")
    (c.home / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files\n")
    c.start_munged()
    c.start_node(through=["unshare", "--mount", script(c.home / "forget", f"""cd {c.home}
        for name in passwd nsswitch.conf; do mount --bind $name /etc/$name; done; exec "$@" """)])
    c.start_all()
    contains(c.run("srun", "true").stderr, "User not found|Unable to resolve user", "srun's errors")
    was_answered(c, "REQUEST_LAUNCH_PROLOG")


@case
def a_step_is_found_by_its_run_id(c):
    c.needs_release("26.05")
    step = Step(c, "", "echo $SLURM_JOB_SLUID >$step.run; echo early; gate; exit 3")
    name = step.wrote("run").strip() + ".0"
    watcher = c.popen("sattach", name)
    read_until(watcher.stdout.fileno(), "early")
    contains(c.output("scontrol", "listpids", name, user=ROOT), rf"\b{step.pid()}\b", "listpids")
    step.go()
    expect(exit_code(watcher), 3, "sattach's exit code")
