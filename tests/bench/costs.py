"""What a job or a step costs, on drover and on stock."""
import os
import shlex
import statistics
import time

from harness import ROOT, cgroups

from .meter import (Meter, allocation, node_software, run, run_trivial_jobs, start_sleeping_jobs,
                    total)
from .runner import benchmark

SAMPLE_PERIOD = 30  # Slurm's default JobAcctGatherFrequency


@benchmark(stock=True)
def job(c):
    return {"node_cpu_ms": run_trivial_jobs(c, 200).node}


@benchmark(auth=True)
def auth(c):
    """The node's figure leaves out munged, which the controller shares. The second has both."""
    each = run_trivial_jobs(c, 200)
    return {"node_cpu_ms": each.node, "with_controller_cpu_ms": each.node + each.controller}


@benchmark()
def bare_job(c):
    """The floor under `job`, in the cgroups that drover has prepared for the node."""
    count = 200
    with Meter(count) as each:
        c.output("bare_job", count, *cgroups.for_jobs("n1"), user=ROOT)
    return {"cpu_ms": each.clients + each.node}


@benchmark(stock=True, once=True)
def sleeping(c):
    def pss():
        return total(node_software(c), "smaps_rollup", "Pss")

    def wake_ups():
        threads = [tid for pid in node_software(c) for tid in os.listdir(f"/proc/{pid}/task")]
        return total(threads, "status", "voluntary_ctxt_switches")

    count, idle = 100, pss()
    start_sleeping_jobs(c, count)
    time.sleep(6)  # for the last timers of the launches
    before = wake_ups()
    time.sleep(SAMPLE_PERIOD)
    return {"pss_kib": (pss() - idle) / count,
            "node_wake_ups_per_min": (wake_ups() - before) * 60 / SAMPLE_PERIOD}


@benchmark(stock=True)
def step(c):
    srun, times, count = allocation(c), [], 40
    with Meter(count) as each:
        for _ in range(count):
            times.append(run(c, *srun, "true"))
            time.sleep(0.05)  # so that the next finds the node idle
    return {"ms": statistics.median(times), "node_cpu_ms": each.node, "srun_cpu_ms": each.clients,
            "controller_cpu_ms": each.controller}


@benchmark(stock=True)
def steps(c):
    srun, count = shlex.join(allocation(c)), 200
    with Meter(count) as each:
        run(c, "sh", "-c", f"seq {count} | xargs -P8 -I@ {srun} true")
    return {"per_s": 1e3 / each.wall, "node_cpu_ms": each.node, "srun_cpu_ms": each.clients,
            "controller_cpu_ms": each.controller}


@benchmark(stock=True)
def stdout(c):
    srun, mib = allocation(c), 200
    with Meter(mib) as each:
        run(c, *srun, "sh", "-c", f"yes {'x' * 79} | head -c {mib}M")
    return {"mib_per_s": 1e3 / each.wall, "node_cpu_ms_per_mib": each.node,
            "srun_cpu_ms_per_mib": each.clients}
