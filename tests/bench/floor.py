"""What a trivial batch job or step would cost on a node that did only what it must."""
import json
import os

from harness import ROOT, cgroups, expect
from harness.cluster import Cluster

from .meter import allocation, eight_at_a_time, how_many, run, run_trivial_jobs, submit_array
from .runner import Figures, benchmark

SIDES = ("hot", "paced", "in_a_run")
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


def _measure(c: Cluster, kind: str, count: int, period_ms: float) -> Figures:
    spool = c.home / "floor"
    spool.mkdir()
    done = c.run("env", "-C", spool, "bare_job", kind, count, round(period_ms * 1e3),
                 c.home / "munge/socket", *_user_cgroups(), user=ROOT, env=VARIABLES, seconds=600)
    expect((done.returncode, done.stderr), (0, ""), "the end of bare_job")
    parts = json.loads(done.stdout)
    return {f"{name}_cpu_ms": ms for name, ms in parts.items()} | {
        "all_cpu_ms": sum(parts.values()), "period_ms": period_ms}


@benchmark(sides=SIDES, ratio=False)
def floor(c: Cluster, side: str) -> Figures:
    """The bound under `job`, in the parts that tests/helpers/bare_job.c times. Its jobs come back
    to back on an idle machine (`hot`); at the pace that an array of real jobs has just had
    (`paced`); or at that pace while the cluster runs a second such array (`in_a_run`).

    Like `job`, it leaves out munged, the controller and the kernel's own threads. It takes as given
    that each job has new cgroups, a shepherd and a sync of its own."""
    count = how_many(200, emulated=20)
    period_ms = 0 if side == "hot" else run_trivial_jobs(c, count).wall
    os.sync()
    if side == "in_a_run":
        submit_array(c, count, "true")
    return _measure(c, "job", count, period_ms)


@benchmark(sides=SIDES, ratio=False)
def step_floor(c: Cluster, side: str) -> Figures:
    """The same, under the node's CPU time in `steps`."""
    count = how_many(200, emulated=20)
    srun = allocation(c)
    period_ms = 0 if side == "hot" else run(c, *eight_at_a_time(srun, count)) / count
    os.sync()
    if side == "in_a_run":
        c.popen(*eight_at_a_time(srun, 2 * count))
    return _measure(c, "step", count, period_ms)
