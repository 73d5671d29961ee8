"""The usual sizes, and ten times as much."""
import json
import os
import socket
import statistics
import subprocess
import time
from typing import Any

from harness import expect, until
from harness.cluster import Cluster

from .meter import (Meter, allocation, charge, node_software, run, run_trivial_jobs,
                    start_sleeping_jobs, total)
from .runner import Figures, benchmark

JOBS = 100


def _status(c: Cluster) -> Any:
    """Straight from the socket, since starting a program would take longer than the answer."""
    with socket.socket(socket.AF_UNIX) as daemon:
        if daemon.connect_ex(str(c.spool() / "drover.sock")):
            return None
        daemon.sendall(b'{"command": "status"}\n')
        return json.loads(daemon.makefile().readline())


def _restart_ms(c: Cluster, steps: int) -> float:
    """From a killed daemon's start until it lists every step."""
    c.stop("n1")
    began = time.monotonic()
    c.start_node(wait=False)
    while not (status := _status(c)):
        time.sleep(0.002)
    took = time.monotonic() - began
    expect(len(status["steps"]), steps, "the steps that the daemon lists")
    return took * 1e3


def _measure(c: Cluster, steps: int = 0) -> Figures:
    figures = {"restart_ms": statistics.median(_restart_ms(c, steps) for _ in range(3))}
    charge("node", c.daemons["n1"].pid)
    c.in_service()
    figures["daemon_pss_kib"] = total([c.daemons["n1"].pid], "smaps_rollup", "Pss")
    figures["node_cpu_ms_per_job"] = run_trivial_jobs(c, JOBS).node
    return figures


@benchmark(sides=(100, 1000), once=True)
def running_steps(c: Cluster, size: int) -> Figures:
    """Four in five have an srun and its stdio, which cost the daemon more than a script does."""
    srun = allocation(c)
    idle = total(node_software(c), "smaps_rollup", "Pss")
    start_sleeping_jobs(c, size // 5)
    for _ in range(size - size // 5):
        step = c.popen(*srun, "sh", "-c", "echo; exec sleep 3000", stderr=subprocess.DEVNULL)
        expect(step.stdout.readline(), "\n", "a step's first line")
        step.stdout.close()
    pss = (total(node_software(c), "smaps_rollup", "Pss") - idle) / size
    return {"pss_kib_per_step": pss} | _measure(c, 1 + size)


@benchmark(sides=(10000, 100000), once=True, drover_conf="JournalMaxSize=1G")
def kept_journals(c: Cluster, size: int) -> Figures:
    """They are copies of one step's, under other jobs' names."""
    srun = allocation(c)
    run(c, *srun, "true")
    journal = until(lambda: next((c.spool() / "history").iterdir(), None), "a kept journal")
    for job in range(size):
        journal.with_name(f"{1000000 + job}_0.0").write_bytes(journal.read_bytes())
    os.sync()
    why = statistics.median(run(c, *c.cli("why", srun[2])) for _ in range(5))
    jobs = statistics.median(run(c, *c.cli("jobs")) for _ in range(5))
    return {"why_ms": why, "jobs_ms": jobs} | _measure(c, 1)


@benchmark(once=True, nodes=32)
def why_of_32_nodes(c: Cluster) -> Figures:
    job = c.sbatch("srun false", "-N32")
    job.outcome()
    ask = [c.programs() / "drover", "why", "--cluster", job.id]
    answer = json.loads(c.output(*ask, "--json"))
    expect(sum(bool(node.get("steps")) for node in answer["nodes"]), 32, "nodes that answer")
    return {"why_ms": statistics.median(run(c, *ask) for _ in range(5))}


@benchmark(sides=(1000, 10000), once=True)
def configured_nodes(c: Cluster, size: int) -> Figures:
    """Each has a line of its own. The controller calls none of them."""
    c.stop("slurmctld")
    with open(c.conf, "a") as conf:
        for number in range(1, size):
            print(f"NodeName=far{number} NodeAddr=127.1.{number >> 8}.{number & 255} CPUs=64 "
                  "RealMemory=256000 Feature=far State=FUTURE", file=conf)
    c.start_controller()
    return _measure(c)


@benchmark(sides=(16, 160), once=True)
def tasks_in_a_step(c: Cluster, size: int) -> Figures:
    srun, count = allocation(c), 10
    with Meter(count * size) as each:
        for _ in range(count):
            run(c, *srun, "--overcommit", f"-n{size}", "true")
    return {"node_cpu_ms_per_task": each.node, "ms_per_task": each.wall}
