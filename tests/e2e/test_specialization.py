"""Cores and memory that are kept for the system."""
import os
import signal
from pathlib import Path

from harness import becomes, case, contains, expect, skip_unless

CPUS = "python3 -c 'import os; print(*os.sched_getaffinity(0))'"


def daemon_cpus(c):
    threads = Path(f"/proc/{c.daemons['n1'].pid}/task").iterdir()
    return set().union(*(os.sched_getaffinity(int(thread.name)) for thread in threads))


def start_with(c, words):
    """Returns all CPUs."""
    line = contains(c.conf.read_text(), r"NodeName=.*", "slurm.conf")[0]
    everything = os.sched_getaffinity(0)
    skip_unless(len(everything) == os.cpu_count(), "the tests may not use every CPU")
    skip_unless(len({Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/core_cpus").read_text()
                     for cpu in everything}) > 1, "the machine has one core")
    c.conf.write_text(c.conf.read_text().replace(line, f"{line} {words}"))
    c.start_all()
    return everything


def job_cpus(c):
    return set(map(int, c.sbatch(CPUS, "--exclusive").ends_once()[0].split()))


@case(start=False, each={"count": ("CoreSpecCount=1",), "list": ("CpuSpecList=0",)})
def the_daemon_and_jobs_keep_apart(c, words):
    everything = start_with(c, words)
    becomes(lambda: "CPUSpecList" in c.show_node(), True, "whether the controller has the list")
    own = daemon_cpus(c)
    expect((0 in own, job_cpus(c)), (words.startswith("Cpu"), everything - own), "the CPUs")


@case(start=False, drover_only=True, conf="TaskPlugin=task/none")
def unbound_jobs_do_not_inherit_the_reserved_cores(c):
    everything = start_with(c, "CoreSpecCount=1")
    expect((daemon_cpus(c) < everything, job_cpus(c)), (True, everything), "the CPUs")


@case(start=False, drover_only=True)
def the_daemon_is_let_go_when_no_core_is_reserved(c):
    everything = start_with(c, "CoreSpecCount=1")
    expect(daemon_cpus(c) < everything, True, "whether the daemon is confined")
    c.conf.write_text(c.conf.read_text().replace("CoreSpecCount=1", ""))
    c.daemons["n1"].send_signal(signal.SIGHUP)
    becomes(lambda: daemon_cpus(c), everything, "the daemon's CPUs")


@case(node_conf="MemSpecLimit=256")
def reserved_memory_is_not_given_out(c):
    left = int(c.show_node()["RealMemory"]) - 256
    job = c.sbatch("gate", "--mem=0")
    job.started()
    expect(c.show_node()["AllocMem"], str(left), "allocated memory")
    job.go()
    job.ends_once()
