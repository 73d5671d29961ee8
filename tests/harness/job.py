"""A batch job, as its owner sees it."""
import re
from pathlib import Path

from .checks import WAIT_TIMEOUT, becomes, expect, until
from .system import alive, read

SUCCESS = "COMPLETED 0:0"
OOM = "OUT_OF_MEMORY 0:125"
ENDED = {"COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "OUT_OF_MEMORY", "NODE_FAIL", "PREEMPTED",
         "SPECIAL_EXIT"}

# srun says so if it asks for a step before the controller has heard of the last one's end.
WAIT_FOR_A_STEP = re.compile(r"srun: (.* step creation (temporarily|still) disabled|Step created)")

# What Cluster.sbatch puts before a script.
PREAMBLE = """#!/bin/bash
export HERE={here}
gate() {{ until [ -e $HERE/go ]; do sleep 0.05; done; }}; export -f gate
echo $$ >>$HERE/runs
"""


def fields(text):
    """The Key=Value words that scontrol prints."""
    return dict(re.findall(r"(\S+?)=(\S*)", text))


class Job:
    def __init__(self, cluster, number, here):
        self.cluster, self.id, self.here = cluster, number, here

    def show(self):
        return fields(self.cluster.run("scontrol", "-o", "show", "job", self.id).stdout)

    def state(self):
        return self.show().get("JobState")

    def read(self, name="out"):
        return read(self.here / name)

    def wrote(self, name):
        """Waits for a whole line in one of the job's files, and returns the file's text."""
        until(lambda: self.read(name).endswith("\n"), f"job {self.id} to write {name}")
        return self.read(name)

    def pid(self, name="pid"):
        return int(self.wrote(name))

    def runs(self):
        """The script's pid in each run so far."""
        return [int(pid) for pid in self.read("runs").split()]

    def launch_is_answered(self):
        """Of its first run, on n1. The controller requeues a launch whose answer it misses."""
        socket = Path(f"/run/drover/n1/steps/{self.id}_0.batch.sock")
        until(socket.exists, f"the launch of job {self.id} to be answered")

    def started(self, run=1):
        until(lambda: len(self.runs()) >= run, f"run {run} of job {self.id} to start")
        return self.runs()[run - 1]

    def go(self):
        """Lets the script past its `gate`."""
        (self.here / "go").touch()

    def outcome(self, seconds=WAIT_TIMEOUT):
        """Waits for the end, and returns the state and exit code, such as "FAILED 3:0"."""
        def ended():
            job = self.show()
            return job.get("JobState") in ENDED and f"{job['JobState']} {job['ExitCode']}"
        return until(ended, lambda: f"job {self.id} to end; it is {self.state()}", seconds)

    def ends(self, want=SUCCESS, seconds=WAIT_TIMEOUT):
        """Checks the outcome, and returns the lines of the output."""
        expect(self.outcome(seconds), want, f"job {self.id}, with output {self.read()[-300:]!r}")
        return [line for line in self.read().splitlines() if not WAIT_FOR_A_STEP.match(line)]

    def ends_once(self, want=SUCCESS, seconds=WAIT_TIMEOUT):
        """The same, and checks that the script ran once and that no node is out of service."""
        lines = self.ends(want, seconds)
        expect(len(self.runs()), 1, f"runs of job {self.id}")
        self.cluster.in_service()
        return lines

    def finish_script(self):
        """Lets the script past its `gate`, and waits until its process is gone."""
        self.go()
        until(lambda: not alive(self.runs()[-1]), f"the script of job {self.id} to end")

    def journal(self, node="n1", run=1):
        return self.cluster.spool(node) / "journal" / f"{self.id}_{run - 1}.batch"

    def hurry(self):
        """Waits for a requeue, and spares the job the controller's cooling-off time."""
        becomes(self.state, "PENDING", f"job {self.id}")
        # Credentials are dated in whole seconds, and must be newer than the revocation.
        self.cluster.admin("update", f"JobId={self.id}", "StartTime=now+2")

    def why(self, node="n1"):
        """drover's account of the job's first step."""
        return self.cluster.ask("why", self.id, node=node)["steps"][0]
