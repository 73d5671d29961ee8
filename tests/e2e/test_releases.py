"""Newer releases of Slurm: every dialect, an upgrade, and the features that came with them."""
import os
import shutil
import signal
from pathlib import Path

from harness import OOM, case, contains, expect, lacks, read, script, until

ROOTS = Path(os.environ.get("DROVER_TEST_ROOTS", "/var/tmp"))
TRIXIE, FORKY = ROOTS / "trixie", ROOTS / "forky"
NEEDS_ROOTS = {"tags": ["releases"], "drover_only": True, "start": False}


def speaks(c, release, node="n1"):
    until(lambda: f"in the protocol of Slurm {release}" in c.log(node),
          f"{node} to register in the protocol of {release}")


@case(drover_only=True)
def newest_dialect_is_chosen(c):
    speaks(c, c.release)


@case(nodes=3, conf="TreeWidth=1\nPrologFlags=Contain", **NEEDS_ROOTS, each={
    "39": (TRIXIE, "39", "23.02"), "40": (TRIXIE, "40", "23.11"), "41": (TRIXIE, "41", "24.05"),
    "42": (FORKY, "42", "24.11"), "43": (FORKY, "43", "25.05"), "44": (FORKY, "44", "25.11")})
def older_dialect(c, root, dialect, release):
    """The controller and srun come down to the dialect in which the nodes register."""
    c.use_slurm_of(root)
    c.env["DROVER_TEST_DIALECT"] = dialect
    c.start_all()
    speaks(c, release)

    job = c.sbatch("srun -l hostname | sort; srun -N1 -n1 sh -c 'exit 4'; echo $?; exit 3", "-N3")
    lines = [line for line in job.ends_once("FAILED 3:0") if not line.startswith("srun")]
    expect(lines, ["0: localhost", "1: localhost", "2: localhost", "4"], "output")

    job = c.sbatch("srun sh -c 'echo >$HERE/up; exec sleep 1000'", "-N2")
    job.wrote("up")
    contains(c.output("sstat", "-n", "-j", f"{job.id}.0", "-o", "JobID"), rf"{job.id}\.0", "sstat")
    c.output("scancel", job.id)
    contains(job.outcome(), "CANCELLED", "outcome")
    c.all_idle()

    orphan = c.sbatch("gate", "-w n1")
    orphan.started()
    c.reboot()
    orphan.started(2)
    orphan.go()
    orphan.ends()


@case(**NEEDS_ROOTS)
def upgrade_under_jobs(c):
    c.use_slurm_of(TRIXIE)
    c.start_all()
    ending, running = c.sbatch("gate; exit 7"), c.sbatch("gate; srun echo after")
    ending.started()
    running.started()
    c.stop("slurmctld", signal.SIGTERM)
    ending.go()
    until(lambda: "no controller takes" in c.log(), "the result to be held back")

    c.use_slurm_of(FORKY)
    c.start_controller()
    ending.ends_once("FAILED 7:0")
    speaks(c, "26.05")
    running.go()
    expect(running.ends_once(), ["after"], "output of a step in a job from before the upgrade")
    c.sbatch("true").ends_once()


@case(**NEEDS_ROOTS, each={"24.11": TRIXIE, "22.05": None})
def upgrade_while_idle(c, old):
    """26.05 still accepts the dialect of 24.11. It lacks that of 22.05, and its state."""
    if old:
        c.use_slurm_of(old)
    c.start_all()
    c.stop("slurmctld", signal.SIGTERM)
    if not old:
        shutil.rmtree(c.home / "state")
        (c.home / "state").mkdir()
    c.use_slurm_of(FORKY)
    c.start_all()
    expect(c.sbatch("srun echo after").ends_once(), ["after"], "output")


@case(drover_only=True, start=False)
def controller_that_refuses_every_dialect(c):
    """With another MUNGE key, a controller looks just like one of an unknown release."""
    c.start_munged()
    c.start_controller()
    other = c.home / "other"
    other.mkdir()
    (other / "key").touch(0o600)
    (other / "key").write_bytes(os.urandom(128))
    c.start("other", "munged", "--foreground", "--force", f"--socket={other}/socket",
            f"--key-file={other}/key", f"--pid-file={other}/pid", f"--seed-file={other}/seed")
    until((other / "pid").exists, "the second munged")
    conf = c.home / "other.conf"
    conf.write_text(c.conf.read_text().replace("munge/socket", "other/socket"))
    c.start_node("n1", "-f", conf)
    until(lambda: "refuses every ping" in c.log(), "the node to give its reason")
    contains(c.log(), r"MUNGE key.* Slurm 22\.05 to 26\.05", "the node's log")


@case(conf="Licenses=pen:2")
def new_variables(c):
    c.needs_release("24.11")
    job = c.sbatch("echo $SLURM_JOB_LICENSES $SLURM_OOM_KILL_STEP $SLURM_NTASKS "
                   "$((SLURM_JOB_END_TIME - SLURM_JOB_START_TIME)) ${SLURM_WORKING_CLUSTER--} "
                   "${SLURM_NODE_ALIASES--} $SLURM_TASKS_PER_NODE ${SLURM_JOB_SLUID--}",
                   "-L pen:1 -t 5 --ntasks-per-node=2 -O")
    lines = job.ends()
    run = contains(c.log("slurmctld"), r"SLUID=(\w+)", "log")[1] if c.release >= "26.05" else "-"
    expect(lines, [f"pen:1 0 2 300 - - 2 {run}"], "variables")


SURVIVOR = "[ $SLURM_PROCID = 0 ] && workload anon 300; sleep 1000"


@case(nodes=2, drover_only=True, start=False, each={
    "option": ("--oom-kill-step", ""), "setting": ("", "TaskPluginParam=OOMKillStep\n")})
def oom_kills_the_step(c, option, setting):
    c.needs_release("24.11")
    c.conf.write_text(c.conf.read_text() + setting)
    c.start_all()
    job = c.sbatch(f"srun {option} -n2 sh -c '{SURVIVOR}'; echo ended", "-N2")
    expect(job.ends_once()[-1], "ended", "last line")
    contains(c.output("scontrol", "-d", "show", "job", job.id), "DerivedExitCode=0:125", "the job")
    c.sbatch(SURVIVOR, option).ends_once(OOM)


@case(drover_only=True, conf="PrologFlags=Contain")
def stepmgr_is_refused(c):
    c.needs_release("24.05")
    job = c.sbatch("true", "--stepmgr")
    contains(job.outcome(), "FAILED", "outcome")
    contains(job.read(), "--stepmgr", "output")
    expect(job.runs(), [], "runs")
    c.all_idle()

    done = c.run("srun", "--stepmgr", "echo", "ran")
    contains(done.stderr, "drover does not support --stepmgr", "srun's errors")
    lacks(done.stdout, "ran", "srun's output")
    c.all_idle()
    c.sbatch("true").ends_once()


@case(conf="Licenses=pen:2\nProlog={home}/note\nEpilog={home}/note\nPartitionName=own Nodes=ALL",
      start=False)
def new_variables_of_prolog_and_epilog(c):
    c.needs_release("24.11")
    script(c.home / "note", "echo $SLURM_JOB_LICENSES $SLURM_JOB_EXTRA $SLURM_JOB_OVERSUBSCRIBE "
           "$SLURM_JOB_CORE_SPEC_COUNT $SLURM_JOB_CORE_SPEC_TYPE ${SLURM_NODE_ALIASES--} "
           "$((SLURM_JOB_START_TIME > 0 && SLURM_JOB_END_TIME >= SLURM_JOB_START_TIME)) "
           f"${{SLURM_JOB_EXCLUSIVE--}} ${{SLURM_JOB_SLUID--}} >>{c.work}/notes")
    c.start_all()
    job = c.sbatch("echo ${SLURM_JOB_SLUID--}", "-L pen:1 --extra=more -p own --exclusive=user")
    run, = job.ends_once()
    sharing, exclusive = ("NO", "USER") if c.release >= "26.05" else ("USER", "-")
    expect(read(c.work / "notes").splitlines(),
           [f"pen:1 more {sharing} 0 cores - 1 {exclusive} {run}"] * 2, "their variables")


@case
def external_launcher_is_not_bound(c):
    """mpirun starts its helpers so, and binds the ranks by itself."""
    c.needs_release("23.11")
    cpus = "grep Cpus_allowed_list /proc/self/status"
    job = c.sbatch(f"{cpus}; srun --external-launcher --cpu-bind=map_cpu:0 {cpus}", "--exclusive")
    whole_job, launcher = job.ends_once()
    expect(launcher, whole_job, "the launcher's CPUs")


@case(drover_only=True)
def wait_for_children_is_refused(c):
    c.needs_release("25.05")
    done = c.run("srun", "--wait-for-children", "echo", "ran")
    contains(done.stderr, "drover does not support --wait-for-children", "srun's errors")
    lacks(done.stdout, "ran", "srun's output")
    c.all_idle()
