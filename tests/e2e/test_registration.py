"""What the controller learns from a node."""
import os
import re
import signal
import time
from datetime import datetime

from harness import (ROOT, alive, becomes, case, contains, expect, lacks, nothing_left, read, until,
                     wire)

MISMATCH = "different slurm.conf"


def restart_controller(c):
    c.stop("slurmctld", signal.SIGTERM)
    c.start_controller()


@case
def describes_the_machine(c):
    node = c.show_node()
    expect((node["Arch"], node["OS"]), (os.uname().machine, "Linux"), "architecture and system")
    contains(node["Version"], r"^\d+\.\d+", "version")
    boot = time.time() - float(read("/proc/uptime").split()[0])
    reported = datetime.fromisoformat(node["BootTime"]).timestamp()
    expect(abs(reported - boot) < 60, True, f"whether {node['BootTime']} is the machine's boot")
    lacks(c.log("slurmctld"), f"{MISMATCH}|low |Low |invalid", "the controller's log")


@case(start=False)
def a_different_configuration_is_noticed(c):
    c.start_munged()
    c.start_controller()
    c.output("scontrol", "ping")  # it has read the file
    c.conf.write_text(c.conf.read_text() + "# only the node reads this\n")
    c.start_all()
    contains(c.log("slurmctld"), MISMATCH, "the controller's log")


@case(start=False)
def too_little_memory_takes_the_node_out(c):
    c.conf.write_text(re.sub(r"RealMemory=\d+", "RealMemory=99999999", c.conf.read_text()))
    c.start_munged()
    c.start_controller()
    c.start_node()
    until(lambda: "Low RealMemory" in c.output("sinfo", "-h", "-o", "%E"), "the node to be drained")


@case(start=False)
def before_the_controller_is_up(c):
    c.start_munged()
    c.start_node()
    c.start_all()
    c.sbatch("true").ends_once()


@case
def a_restarted_controller_finds_its_jobs(c):
    job = c.sbatch("gate; exit 5")
    job.started()
    restart_controller(c)
    becomes(lambda: c.show_node().get("Arch"), os.uname().machine, "the architecture")
    job.go()
    job.ends_once("FAILED 5:0")


@case
def a_forgotten_job_is_aborted(c):
    task = c.sbatch("gate").started()
    c.stop("slurmctld", signal.SIGTERM)
    for state in (c.home / "state").glob("job_state*"):
        state.unlink()
    c.start_controller()
    until(lambda: not alive(task), "the job to be killed")
    nothing_left(c)


@case
def pings_are_answered(c):
    reply = wire.exchange(c, wire.request(c, wire.PING, b"", ROOT))
    expect((reply[0], len(reply[1])), (wire.PING_REPLY, 12), "the reply's type and length")
    free, total = int.from_bytes(reply[1][4:], "big"), int(c.show_node()["RealMemory"])
    expect(0 < free <= total, True, f"whether {free} MiB can be free of {total}")
