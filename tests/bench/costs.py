"""What a job or a step costs, on drover and on stock."""
import os
import statistics
import time

from harness import expect, proc
from harness.cluster import Cluster
from harness.gpus import Gpus
from harness.surroundings import Plugin

from .capture import Capture
from .meter import (SAMPLE_PERIOD, Meter, allocation, eight_at_a_time, how_many, node_software, run,
                    run_trivial_jobs, settle, start_sleeping_jobs, total)
from .runner import Figures, Medians, benchmark

# After a node has connected its stdio, srun waits this long for another before it reads any.
SRUN_ACCEPT_MS = 10


def pss(c: Cluster) -> int:
    return total(node_software(c), "smaps_rollup", "Pss")


@benchmark(stock=True)
def job(c: Cluster) -> Figures:
    run_trivial_jobs(c, 1)  # which reads files that later ones find in memory
    return {"node_cpu_ms": run_trivial_jobs(c, how_many(200, emulated=20)).node}


@benchmark(stock=True, prepare=Plugin)
def plugin(c: Cluster) -> Figures:
    """With one SPANK plugin that has every callback, and writes a line in each."""
    cpu, idle, count = run_trivial_jobs(c, 200).node, pss(c), 50
    start_sleeping_jobs(c, count)
    settle()
    return {"node_cpu_ms": cpu, "pss_kib": (pss(c) - idle) / count}


@benchmark(auth=True)
def auth(c: Cluster) -> Figures:
    """The node's figure leaves out munged, which the controller shares. The second has both."""
    each = run_trivial_jobs(c, 200)
    return {"node_cpu_ms": each.node, "with_controller_cpu_ms": each.node + each.controller}


@benchmark(stock=True, once=True)
def sleeping(c: Cluster) -> Figures:
    def wake_ups() -> int:
        threads = [int(tid) for pid in node_software(c) for tid in os.listdir(f"/proc/{pid}/task")]
        return total(threads, "status", "voluntary_ctxt_switches")

    count, idle = how_many(100, emulated=30), pss(c)
    start_sleeping_jobs(c, count)
    settle()
    before = wake_ups()
    time.sleep(SAMPLE_PERIOD)
    return {"pss_kib": (pss(c) - idle) / count,
            "node_wake_ups_per_min": (wake_ups() - before) * 60 / SAMPLE_PERIOD}


@benchmark(sides=(SAMPLE_PERIOD, 1), once=True, start=False, conf="GresTypes=gpu",
           node_conf="Gres=gpu:8")
def gpus(c: Cluster, period: int) -> Figures:
    """What the node spends on eight sleeping jobs with made-up GPUs, in millionths of a core."""
    def nanoseconds() -> int:
        return sum(int(proc(pid, f"task/{thread}/schedstat").split()[0])
                   for pid in node_software(c)
                   for thread in os.listdir(f"/proc/{pid}/task"))

    def cost(option: str, least_samples: int) -> float:
        jobs = [c.sbatch("echo $$ >$HERE/pid; exec sleep 3000", f"--acctg-freq={period} {option}")
                for _ in range(8)]
        cards.use(*((card, job.pid(), 1, 50) for card, job in enumerate(jobs)))
        settle()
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


def _step_bound(medians: Medians) -> Medians:
    return {"gain_if_node_took_no_time": [medians["ms"][0] / ms for ms in medians["rest_ms"]]}


@benchmark(stock=True, derive=_step_bound)
def step(c: Cluster) -> Figures:
    """`srun true`. By the kernel's stamps on loopback, `stdio_ms` lies between the launch request
    and the start of stdio, and `node_ms` between that request and the node's last byte to srun.
    `rest_ms` is the whole without the time for which the node held srun up, munged's work for the
    node included. The gain is stock's whole time over the rest, as measured on each side."""
    srun, times, count = allocation(c), [], how_many(40, emulated=10)
    run(c, *srun, "true")  # the first may start lasting helpers
    time.sleep(1)
    capture = Capture()
    with Meter(count) as each:
        for _ in range(count):
            times.append(run(c, *srun, "true"))
            time.sleep(0.05)  # so that the next finds the node idle
    spans = capture.node_ms(c.port())
    rests = [whole - max(stdio, last - SRUN_ACCEPT_MS)
             for whole, (stdio, last) in zip(times, spans, strict=True)]
    return {"ms": statistics.median(times),
            "stdio_ms": statistics.median(stdio for stdio, _ in spans),
            "node_ms": statistics.median(last for _, last in spans),
            "rest_ms": statistics.median(rests), "node_cpu_ms": each.node,
            "srun_cpu_ms": each.clients, "controller_cpu_ms": each.controller}


def _steps_bound(medians: Medians) -> Medians:
    rates = [len(os.sched_getaffinity(0)) * 1e3 / (srun + controller)
             for srun, controller in zip(medians["srun_cpu_ms"], medians["controller_cpu_ms"])]
    return {"per_s_if_node_took_no_cpu": rates,
            "gain_if_node_took_no_cpu": [rate / medians["per_s"][0] for rate in rates]}


@benchmark(stock=True, derive=_steps_bound)
def steps(c: Cluster) -> Figures:
    """Eight at a time. The bound has every CPU busy with only the clients, the controller and
    munged, at the cost that they had on each side. Its gain is over stock's measured rate."""
    srun, count = allocation(c), 200
    with Meter(count) as each:
        run(c, *eight_at_a_time(srun, count))
    return {"per_s": 1e3 / each.wall, "node_cpu_ms": each.node, "srun_cpu_ms": each.clients,
            "controller_cpu_ms": each.controller}


@benchmark(stock=True)
def stdout(c: Cluster) -> Figures:
    srun, mib = allocation(c), 200
    with Meter(mib) as each:
        run(c, *srun, "sh", "-c", f"yes {'x' * 79} | head -c {mib}M")
    return {"mib_per_s": 1e3 / each.wall, "node_cpu_ms_per_mib": each.node,
            "srun_cpu_ms_per_mib": each.clients}
