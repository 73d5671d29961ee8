"""What a trivial batch job would cost on a node that did only what it must."""
import json
import os

from harness import ROOT, cgroups, expect
from harness.cluster import Cluster

from .meter import how_many, run_trivial_jobs, submit_array
from .runner import Figures, benchmark

V1_CONTROLLERS = {"freezer", "cpuset", "cpuacct", "memory"}  # those in which stock puts a job
VARIABLES = {f"SLURM_VARIABLE_{number}": "value" for number in range(40)}


def _user_cgroups() -> list[str]:
    """Makes what outlasts a job, as deep as stock has it. Returns bare_job's words for it."""
    words = []
    for point, _, controllers in cgroups.hierarchies():
        for kind in {"v2"} if cgroups.is_v2() else V1_CONTROLLERS & set(controllers.split(",")):
            for folder in point / "floor", point / "floor/user":
                cgroups.create(folder)
                if kind == "v2":
                    cgroups.enable_controllers(folder)
            if kind == "cpuset":
                (folder / "cgroup.clone_children").write_text("1")
            words.append(f"{kind}={folder}")
    return words


@benchmark(sides=("hot", "paced", "in_a_run"), ratio=False)
def floor(c: Cluster, side: str) -> Figures:
    """The bound under `job`, in the parts that tests/helpers/bare_job.c times. Its jobs come back
    to back on an idle machine (`hot`); at the pace that an array of real jobs has just had
    (`paced`); or at that pace while the cluster runs a second such array (`in_a_run`).

    Like `job`, it leaves out munged, the controller and the kernel's own threads. It takes as given
    that each job has new cgroups and a sync of its own."""
    count, spool = how_many(200, emulated=20), c.home / "floor"
    spool.mkdir()
    period_ms = 0 if side == "hot" else run_trivial_jobs(c, count).wall
    words = _user_cgroups()
    os.sync()
    if side == "in_a_run":
        submit_array(c, count, "true")
    done = c.run("env", "-C", spool, "bare_job", count, round(period_ms * 1e3),
                 c.home / "munge/socket", *words, user=ROOT, env=VARIABLES, seconds=600)
    expect((done.returncode, done.stderr), (0, ""), "the end of bare_job")
    parts = json.loads(done.stdout)
    return {f"{name}_cpu_ms": ms for name, ms in parts.items()} | {
        "all_cpu_ms": sum(parts.values()), "period_ms": period_ms}
