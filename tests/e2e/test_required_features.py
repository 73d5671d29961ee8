"""A step description from a later release, which requires what this drover-stepd lacks."""
from pathlib import Path

from harness import case, contains, expect, nothing_left, script, until

REFUSAL = "the step requires 'novelty'"


def require_novelty(job):
    [path] = Path("/run/drover/n1/steps").glob(f"{job.id}_*.batch")
    path.write_bytes(path.read_bytes().replace(b"\0run_dir\0", b"\0requires\0novelty\0run_dir\0"))


@case(drover_only=True, conf="Prolog={home}/prolog")
def a_launch_is_refused(c):
    script(c.home / "prolog", f"""PATH=/usr/bin:/bin; cd {c.work}; touch waiting
        until [ -e go ]; do sleep 0.05; done""")
    job = c.sbatch(f"echo ${{SLURM_RESTART_COUNT:-0}} >> {c.work}/ran")
    until((c.work / "waiting").exists, "the prolog to start")
    require_novelty(job)
    (c.work / "go").touch()
    until(lambda: REFUSAL in c.log(), "the shepherd to refuse the step")
    job.ends()  # it is requeued at once, and the next description requires nothing
    expect((c.work / "ran").read_text().split(), ["1"], "the restarts in which the script ran")
    contains(c.output(*c.cli("why", job.id)), REFUSAL, "drover why")


@case(drover_only=True)
def an_adopter_leaves_the_step_to_the_daemon(c):
    job = c.sbatch("gate; exit 3")
    job.started()
    require_novelty(job)
    c.deaths.allow_exit("shepherd", 1)
    c.kill_shepherds()
    until(lambda: "the daemon watched it itself" in c.log(), "the daemon to watch the job itself")
    contains(c.log(), REFUSAL, "the node's log")
    job.go()
    job.ends_once("FAILED 3:0")
    nothing_left(c)
