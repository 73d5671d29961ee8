"""What a running job loses to the node software."""
import json
import os
import time

from harness import expect
from harness.cluster import Cluster

from .meter import SAMPLE_PERIOD, node_software, settle
from .runner import Figures, benchmark

SECONDS = SAMPLE_PERIOD  # so that one sample falls into the loop, whenever that starts


def _cpu_ns(pids: list[int]) -> int:
    """By the clock that clock_getcpuclockid gives, which includes the threads that have ended."""
    return sum(time.clock_gettime_ns(~pid << 3 | 2) for pid in pids)


def _loop(c: Cluster, period: int, is_job: bool) -> Figures:
    cpus, pipe = len(os.sched_getaffinity(0)), c.work / f"pipe{period}"
    os.mkfifo(pipe)
    pipe.chmod(0o666)
    command = f"fixed_work {SECONDS} >{pipe}"  # which waits until the pipe has a reader
    if is_job:
        job = c.sbatch(f"{command}; exec sleep 3000", f"-c{cpus} --acctg-freq=task={period}")
        job.started()
    else:
        c.popen("sh", "-c", command)
    settle()
    pids = node_software(c)
    before = _cpu_ns(pids)
    figures = json.loads(pipe.read_text())
    figures["node_cpu_ppm"] = (_cpu_ns(pids) - before) / (SECONDS * cpus) / 1e3
    expect(figures.pop("cpus"), cpus, "the CPUs that the loop had")
    if is_job:
        c.output("scancel", job.id)
        c.all_idle()
    return figures


@benchmark(sides=("no_node", "stock", "drover"), once=True)
def jitter(c: Cluster, side: str) -> Figures:
    """One batch job repeats a millisecond of arithmetic on every CPU, with a sample for accounting
    every 30 s and then every second. A delay is a piece's time beyond the median, and `lost` is
    their sum. `displaced` is the time for which the scheduler ran something else, and `node_cpu`
    is the node software's own; all three are in millionths of all CPUs' time. With `no_node` the
    loop runs twice beside the controller alone, which shows the machine's noise."""
    if side == "no_node":
        c.stop("n1")
    return {f"{period}s_{name}": value for period in (SAMPLE_PERIOD, 1)
            for name, value in _loop(c, period, side != "no_node").items()}
