"""Measures the daemons from outside: descriptors, memory, and what jobs have left behind."""
import contextlib
import os
import re
import time

from harness import Failure, proc, until
from harness.leftovers import leftovers

from .chaos import SURVIVOR

LEAKS = {"process": "leaked processes", "shepherd": "leaked processes", "cgroup": "leaked cgroups",
         "file": "leaked files", "entries": "witness maps with entries"}
DESCRIPTORS, MEMORY = "leaked descriptors", "daemons that grew"
VIOLATIONS = (*dict.fromkeys(LEAKS.values()), DESCRIPTORS, MEMORY)

# drover keeps each result for a minute or more, so its memory rises for that long.
SHORTEST_FOR_MEMORY = 240  # seconds
MEMORY_SLACK = 256  # KiB


class Gauges:
    def __init__(self, cluster):
        self.cluster = cluster
        self.memory = []  # the survivor's: time and KiB
        self.before = self.after = None

    def _descriptors(self):
        return {node: len(os.listdir(f"/proc/{self.cluster.daemons[node].pid}/fd"))
                for node in self.cluster.nodes}

    def note_rest(self):
        """The least of several counts, since a ping may be passing."""
        counts = [time.sleep(0.05) or self._descriptors() for _ in range(10)]
        self.before = {node: min(count[node] for count in counts) for node in self.cluster.nodes}

    def sample(self):
        status = proc(self.cluster.daemons[SURVIVOR].pid, "status")
        self.memory.append((time.monotonic(), int(re.search(r"RssAnon:\s*(\d+)", status)[1])))
        with open(self.cluster.home / "log/memory", "a") as log:
            print(*self.memory[-1], file=log)

    def memory_peaks(self):
        """In the first and the second half of the run, or None if that was too short."""
        began, ended = self.memory[0][0], self.memory[-1][0]
        if ended - began < SHORTEST_FOR_MEMORY:
            return None
        middle = (began + ended) / 2
        return (max(size for at, size in self.memory if at <= middle),
                max(size for at, size in self.memory if at > middle))

    def _leaks(self):
        found = [(LEAKS[thing.split()[0]], thing) for thing in leftovers(self.cluster)]
        self.after = self._descriptors()
        for node, count in self.after.items():
            found += [(DESCRIPTORS, f"{node} has {count}")] * (count - self.before[node])
        return found

    def violations(self):
        """Once the queue is empty: each one's kind and detail."""
        found = []

        def clean():
            found[:] = self._leaks()
            return not found
        with contextlib.suppress(Failure):
            until(clean, "the nodes to be at rest")
        if (peaks := self.memory_peaks()) and peaks[1] > peaks[0] + MEMORY_SLACK:
            found.append((MEMORY, f"{SURVIVOR} went from {peaks[0]} to {peaks[1]} KiB"))
        return found
