"""How soon drover answers a death, and what its witness costs everybody else."""
import ctypes
import json
import os
import select
import signal
import statistics
import struct
import subprocess
import time

from harness import OOM, ROOT, contains, expect, kill, proc, sandbox, until
from harness.checks import WAIT_TIMEOUT
from harness.cluster import Cluster

from .meter import allocation
from .runner import Figures, benchmark

TRIES = 20

# The last time that it wrote is before the kill, so what is measured from it is an upper bound.
STAMPING_HOG = """
import mmap, os, struct, time
stamp = mmap.mmap(os.open("stamp", os.O_RDWR), 8)
memory = mmap.mmap(-1, 1 << 30, mmap.MAP_PRIVATE)
for page in range(0, len(memory), mmap.PAGESIZE):
    struct.pack_into("d", stamp, 0, time.monotonic())
    memory[page] = 1
"""


def _spread(seconds: list[float]) -> Figures:
    return {"median_ms": statistics.median(seconds) * 1e3, "worst_ms": max(seconds) * 1e3}


@benchmark(once=True)
def repair(c: Cluster) -> Figures:
    """From the SIGKILL of a step's shepherd until a line has passed through the step again."""
    srun, times = allocation(c), []
    others = set(c.shepherds())

    def echo(step: subprocess.Popen[str]) -> None:
        assert step.stdout
        print("line", file=step.stdin, flush=True)
        expect(step.stdout.readline(), "line\n", "the echo")

    for _ in range(TRIES):
        with c.popen(*srun, "cat", stdin=subprocess.PIPE) as step:
            echo(step)
            victims = set(c.shepherds()) - others
            expect(len(victims), 1, "the step's shepherds")
            began = time.monotonic()
            kill(victims)
            echo(step)
            times.append(time.monotonic() - began)
        until(lambda: set(c.shepherds()) == others, "the step's end")
    return _spread(times)


@benchmark(once=True)
def oom_event(c: Cluster) -> Figures:
    """From the victim's last instruction until `drover events --follow` has printed the kill."""
    stamp, times = c.work / "stamp", []
    stamp.write_bytes(bytes(8))
    stamp.chmod(0o666)
    events = c.popen(*c.cli("events", "--follow", "--type", "oom_kill", "--json"), user=ROOT)
    for _ in range(TRIES):
        job = c.submit("--mem=64", "-o", "/dev/null", input="#!/usr/bin/python3" + STAMPING_HOG)
        select.select([events.stdout], [], [], WAIT_TIMEOUT)
        times.append(time.monotonic() - struct.unpack("d", stamp.read_bytes())[0])
        job.ends(OOM)
        expect(json.loads(events.stdout.readline())["job"], int(job.id), "the event's job")
    return _spread(times)


def _witness_programs() -> dict[str, int]:
    """A descriptor for each, whose fdinfo has the kernel's count of its runs and their time."""
    libbpf = ctypes.CDLL("libbpf.so.1")
    expect(libbpf.bpf_enable_stats(0) >= 0, True, "whether the kernel times BPF programs")
    programs = {}
    for pin in (sandbox.BPFFS / "drover").rglob("link_*"):
        number = _fdinfo(libbpf.bpf_obj_get(bytes(pin)), "prog_id")
        programs[pin.name.split("_")[2]] = libbpf.bpf_prog_get_fd_by_id(number)
    return programs


def _fdinfo(fd: int, field: str) -> int:
    return int(contains(proc("self", f"fdinfo/{fd}"), rf"{field}:\s+(\d+)", "fdinfo")[1])


@benchmark(once=True)
def witness(c: Cluster) -> Figures:
    """Per fork, exit and signal of a process that is no job's, with the cost of timing them."""
    c.needs_witness()
    programs = _witness_programs()
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    no_variables: dict[str, str] = {}
    count, began = 2000, time.monotonic()
    for _ in range(count):
        os.waitpid(os.posix_spawn("/bin/true", ["true"], no_variables), 0)
        os.kill(os.getpid(), signal.SIGUSR1)
    figures = {"a_whole_process_ns": (time.monotonic() - began) / count * 1e9}
    for name, program in {"fork": "fork", "exit": "exit", "signal": "kill"}.items():
        fd = programs[program]
        figures[f"{name}_ns"] = _fdinfo(fd, "run_time_ns") / _fdinfo(fd, "run_cnt")
    return figures
