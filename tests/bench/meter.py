"""Clocks, and what each party of a cluster spends."""
import os
import re
import shlex
import subprocess
import time
from pathlib import Path

from harness import Job, becomes, cgroups, expect, proc, sandbox, until
from harness.checks import SLOW
from harness.cluster import Cluster
from harness.system import program

SAMPLE_PERIOD = 30  # Slurm's default JobAcctGatherFrequency


def how_many(count: int, emulated: int) -> int:
    """DROVER_TEST_SLOW marks an emulated machine."""
    return emulated if SLOW > 1 else count


def settle() -> None:
    """Waits for the last timers of the launches."""
    time.sleep(6)


def _accounts() -> Path:
    return next(h.point for h in cgroups.hierarchies()
                if cgroups.is_v2() or "cpuacct" in h.controllers)


def _cpu_ms(cgroup: Path) -> float:
    if cgroups.is_v2():
        return int((cgroup / "cpu.stat").read_text().split()[1]) / 1e3
    return int((cgroup / "cpuacct.usage").read_text()) / 1e6


def charge(party: str, pid: int) -> None:
    """Counts the CPU time of a process, and of those that it starts, as the party's."""
    if not (cgroup := _accounts() / party).exists():
        cgroups.create(cgroup)
    (cgroup / "cgroup.procs").write_text(str(pid))


def keep_accounts(c: Cluster) -> None:
    """What is not the controller's or a client's is the node's: its software and its jobs."""
    charge("clients", os.getpid())
    for name in c.daemons.keys() & {"slurmctld", "munged"}:
        charge("controller", c.daemons[name].pid)


class Meter:
    """Around `count` like operations: the milliseconds that each took, and each party's CPU."""
    wall: float
    node: float
    clients: float
    controller: float

    def __init__(self, count: int = 1) -> None:
        self.count = count

    @staticmethod
    def _read() -> dict[str, float]:
        spent = {party: _cpu_ms(_accounts() / party) for party in ("controller", "clients")}
        spent["node"] = _cpu_ms(_accounts()) - sum(spent.values())
        spent["wall"] = time.perf_counter() * 1e3
        return spent

    def __enter__(self) -> "Meter":
        self._before = self._read()
        return self

    def __exit__(self, *_: object) -> None:
        for name, value in self._read().items():
            setattr(self, name, (value - self._before[name]) / self.count)


def run(c: Cluster, *argv: object) -> float:
    """Runs a command with nothing between it and the clock. Returns its milliseconds."""
    began = time.perf_counter()
    code = c.popen(*argv, stdout=subprocess.DEVNULL, stderr=None).wait()
    expect(code, 0, f"exit code of {argv[0]}")
    return (time.perf_counter() - began) * 1e3


def total(pids: list[int], file: str, field: str) -> int:
    """The sum of one field of a /proc file."""
    return sum(int(number) for pid in pids
               for number in re.findall(rf"(?m)^{field}:\s+(\d+)", proc(pid, file)))


def node_software(c: Cluster) -> list[int]:
    """Every process that runs one of the node's programs, whatever its role."""
    def is_nodes(path: Path) -> bool:
        return path.parent == c.programs() or path.name.split("-")[0] in ("slurmd", "slurmstepd")
    return [pid for pid in sandbox.processes() if is_nodes(program(pid))]


def allocation(c: Cluster) -> list[str]:
    """The start of an srun command for a step in a running job."""
    job = c.submit("--mem=4000", "-o", "/dev/null", "--wrap", "touch started; exec sleep 3000")
    until((c.work / "started").exists, "the allocation")
    return ["srun", "--jobid", job.id, "--overlap", "-n1"]


def eight_at_a_time(srun: list[str], count: int) -> list[str]:
    return ["sh", "-c", f"seq {count} | xargs -P8 -I@ {shlex.join(srun)} true"]


def submit_array(c: Cluster, count: int, script: str) -> Job:
    return c.submit(f"--array=1-{count}", "--mem=16", "-o", "/dev/null", "--wrap", script)


def run_trivial_jobs(c: Cluster, count: int) -> Meter:
    with Meter(count) as each:
        job = submit_array(c, count, "true")
        until(lambda: not c.run("squeue", "-h", "-j", job.id).stdout, "the jobs to end", 600)
    return each


def start_sleeping_jobs(c: Cluster, count: int) -> None:
    def sleepers() -> int:
        return sum(proc(pid, "comm") == "sleep\n" for pid in sandbox.processes())
    before = sleepers()
    submit_array(c, count, "exec sleep 3000")
    becomes(sleepers, before + count, "the sleeping jobs", 600)
