"""Measures the daemons from outside: descriptors, memory, and what jobs have left behind."""
import contextlib
import os
import re
import signal
import time
from collections import Counter

from harness import Failure, proc, until
from harness.leftovers import leftovers

from .faults import SURVIVOR

LEAKS = {"process": "leaked processes", "shepherd": "leaked processes", "cgroup": "leaked cgroups",
         "file": "leaked files", "entries": "witness maps with entries"}
DESCRIPTORS, MEMORY = "leaked descriptors", "daemons whose memory grew"
VIOLATIONS = (*dict.fromkeys(LEAKS.values()), DESCRIPTORS, MEMORY)

# With one heap and no caches, glibc's own marks say exactly which blocks are in use.
PLAIN_HEAP = {"GLIBC_TUNABLES": ":".join(f"glibc.malloc.{setting}" for setting in (
    "arena_max=1", "mmap_max=0", "tcache_count=0", "mxfast=0"))}
MEMORY_SLACK = 16 << 10  # bytes, for tables and buffers that keep their largest size
# Seconds. Then credentials have expired, and a restarted controller lets drover drop its results.
TIME_TO_FORGET = 32


def heap_in_use(pid):
    """The bytes in blocks of each size. Resident memory would stay at the busiest minute's."""
    spans = re.findall(r"(?m)^(\w+)-(\w+) .*\[heap\]$", proc(pid, "maps"))
    start, end = int(spans[0][0], 16), int(spans[-1][1], 16)
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        words = memoryview(os.pread(memory.fileno(), end - start, start)).cast("Q")
    at, previous, used = 0, 0, Counter()
    while at < len(words):
        size, previous_is_used = words[at + 1] & ~15, words[at + 1] & 1
        if not size:  # the heap changed while it was read
            return None
        used[previous] += previous * previous_is_used
        at, previous = at + size // 8, size
    return used if at == len(words) else None


class Gauges:
    def __init__(self, cluster):
        self.cluster = cluster
        self.before = self.after = None  # each daemon's descriptors
        self.heap_before = self.heap_after = None

    def _descriptors(self):
        """Without the links to a stand-in and a nursery, which a daemon starts at first need."""
        return {node: len(os.listdir(f"/proc/{self.cluster.daemons[node].pid}/fd"))
                - len(self.cluster.stand_ins(node)[:1]) - len(self.cluster.nurseries(node)[:1])
                for node in self.cluster.nodes}

    def _heap(self):
        return until(lambda: heap_in_use(self.cluster.daemons[SURVIVOR].pid), "a readable heap")

    def note_rest(self):
        """The least of several counts, since a ping may be passing."""
        counts = [time.sleep(0.05) or self._descriptors() for _ in range(10)]
        self.before = {node: min(count[node] for count in counts) for node in self.cluster.nodes}
        if not self.cluster.is_sanitized:  # ASan has a heap of its own, and finds leaks itself
            self.heap_before = self._heap()

    def _leaks(self):
        found = [(LEAKS[thing.split()[0]], thing) for thing in leftovers(self.cluster)]
        found += [(LEAKS["process"], f"a second nursery, {pid}")
                  for node in self.cluster.nodes for pid in self.cluster.nurseries(node)[1:]]
        self.after = self._descriptors()
        for node, count in self.after.items():
            found += [(DESCRIPTORS, f"{node} has {count}")] * (count - self.before[node])
        return found

    def leaks(self):
        """Once the queue is empty: each one's kind and detail."""
        with contextlib.suppress(Failure):
            until(lambda: not self._leaks(), "the nodes to be at rest")
            return []
        return self._leaks()

    def growth(self):
        """Likewise. A daemon rightly keeps results and credentials for a while."""
        def is_flat():
            self.heap_after = self._heap()
            return self.heap_after.total() <= self.heap_before.total() + MEMORY_SLACK
        time.sleep(TIME_TO_FORGET)
        self.cluster.stop("slurmctld", signal.SIGTERM)
        self.cluster.start_controller()
        with contextlib.suppress(Failure):
            until(is_flat, "the daemon to let go", 120)
            return []
        grown = (self.heap_after - self.heap_before).most_common(8)
        return [(MEMORY, f"{SURVIVOR} has more in blocks of these sizes: {dict(grown)}")]

    def __str__(self):
        counts = ", ".join(f"{node} {self.before[node]} and {self.after[node]}"
                           for node in self.cluster.nodes)
        heap = (f"{self.heap_before.total()} and {self.heap_after.total()}" if self.heap_after
                else "not measured")
        return (f"Descriptors at rest, before and after: {counts}\n"
                f"Bytes of heap in use at rest on {SURVIVOR}, before and after: {heap}")
