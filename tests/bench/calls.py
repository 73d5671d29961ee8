"""Counts that hold on any machine, even an emulated one. calls.bpf.c is the other half."""
import contextlib
import ctypes
import itertools
import os
import struct
import time
from collections.abc import Iterator

from harness.bpf import Programs
from harness.cluster import Cluster
from harness.stage import TESTS

from .meter import allocation, how_many, node_software, run, run_trivial_jobs, settle
from .runner import Figures, benchmark

PARTIES, EVENTS = ("node", "own"), ("calls", "switches", "forks")  # as in calls.bpf.c


class Counter:
    """Counts for the processes that it is given and their descendants, until this process ends."""

    def __init__(self, pids: list[int]) -> None:
        self.bpf = Programs(TESTS / "bench/calls.bpf.c",
                            ("on_exec", "on_fork", "on_switch", "on_call"))
        self.counts, parties = self.bpf.map("counts"), self.bpf.map("parties")
        for pid in pids:
            self.bpf.put(parties, struct.pack("i", os.pidfd_open(pid)),
                         struct.pack("I", PARTIES.index("node")))

    def _read(self) -> dict[str, int]:
        counts, value = {}, ctypes.c_uint64()
        for index, names in enumerate(itertools.product(PARTIES, EVENTS)):
            self.bpf.call("bpf_map_lookup_elem", self.counts, struct.pack("I", index),
                          ctypes.byref(value))
            counts["_".join(names)] = value.value
        return counts

    @contextlib.contextmanager
    def each(self, count: int, unit: str, figures: Figures) -> Iterator[None]:
        """Around `count` like operations: adds each one's share to the figures."""
        before = self._read()
        yield
        settle()
        for name, value in self._read().items():
            if name != "own_forks":
                figures[f"{name}_per_{unit}"] = (value - before[name]) / count


@benchmark(stock=True, once=True)
def calls(c: Cluster) -> Figures:
    """System calls, context switches, and forks of processes or threads, for a trivial batch job
    and for `srun true`. BPF counts every one, for the node's daemon and all its descendants. From
    its exec as the user a process counts as the job's `own`. munged is left out. The first job and
    the first step, which may start lasting helpers, come before the count; late work is in it."""
    figures: Figures = {}
    counter = Counter(node_software(c))
    jobs, steps = how_many(200, emulated=20), how_many(40, emulated=10)
    run_trivial_jobs(c, 1)
    settle()
    with counter.each(jobs, "job", figures):
        run_trivial_jobs(c, jobs)
    srun = allocation(c)
    run(c, *srun, "true")
    settle()
    with counter.each(steps, "step", figures):
        for _ in range(steps):
            run(c, *srun, "true")
            time.sleep(0.05)  # so that the next finds the node idle
    return figures
