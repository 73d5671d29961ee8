"""What a job or a step costs, on drover and on stock."""
import os
import shlex
import statistics
import time

from harness import ROOT, cgroups, expect, proc
from harness.gpus import Gpus, gpu_processes
from harness.surroundings import Plugin

from .meter import (Meter, allocation, node_software, run, run_trivial_jobs, start_sleeping_jobs,
                    total)
from .runner import benchmark

SAMPLE_PERIOD = 30  # Slurm's default JobAcctGatherFrequency


def pss(c):
    return total(node_software(c), "smaps_rollup", "Pss")


@benchmark(stock=True)
def job(c):
    return {"node_cpu_ms": run_trivial_jobs(c, 200).node}


@benchmark(stock=True, prepare=Plugin)
def plugin(c):
    """With one SPANK plugin that has every callback, and writes a line in each."""
    cpu, idle, count = run_trivial_jobs(c, 200).node, pss(c), 50
    start_sleeping_jobs(c, count)
    time.sleep(6)  # for the last timers of the launches
    return {"node_cpu_ms": cpu, "pss_kib": (pss(c) - idle) / count}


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
    def wake_ups():
        threads = [tid for pid in node_software(c) for tid in os.listdir(f"/proc/{pid}/task")]
        return total(threads, "status", "voluntary_ctxt_switches")

    count, idle = 100, pss(c)
    start_sleeping_jobs(c, count)
    time.sleep(6)  # for the last timers of the launches
    before = wake_ups()
    time.sleep(SAMPLE_PERIOD)
    return {"pss_kib": (pss(c) - idle) / count,
            "node_wake_ups_per_min": (wake_ups() - before) * 60 / SAMPLE_PERIOD}


@benchmark(sizes=(SAMPLE_PERIOD, 1), once=True, start=False, conf="GresTypes=gpu",
           node_conf="Gres=gpu:8")
def gpus(c, period):
    """What the node spends on eight sleeping jobs with made-up GPUs, in millionths of a core."""
    def nanoseconds():
        return sum(int(proc(pid, f"task/{thread}/schedstat").split()[0])
                   for pid in node_software(c) + gpu_processes()
                   for thread in os.listdir(f"/proc/{pid}/task"))

    def cost(option, least_samples):
        jobs = [c.sbatch("echo $$ >$HERE/pid; exec sleep 3000", f"--acctg-freq={period} {option}")
                for _ in range(8)]
        cards.use(*((card, job.pid(), 1, 50) for card, job in enumerate(jobs)))
        time.sleep(6)  # for the last timers of the launches
        before = nanoseconds()
        time.sleep(seconds)
        spent = nanoseconds() - before
        samples = min(sum(gpu["samples"] for gpu in job.why()["gpus"]) for job in jobs)
        expect(samples >= least_samples, True, f"whether {samples} samples are all")
        c.output("scancel", *(job.id for job in jobs))
        c.all_idle()
        return spent / seconds / 1e3

    cards, seconds = Gpus(c, 8, errors=False), max(2 * period, 20)
    c.start_all()
    return {"without_gpus_ppm": cost("", 0), "with_a_gpu_each_ppm": cost("-G1", seconds // period)}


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
