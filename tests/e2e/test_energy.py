"""acct_gather_energy/rapl and gpu, on made-up registers and GPUs."""
import os
import signal
import struct
from pathlib import Path

from harness import becomes, case, contains, expect, skip_unless, until
from harness.gpus import Gpus, add_devices

RAPL = {"start": False, "drover_only": True,
        "conf": "AcctGatherEnergyType=acct_gather_energy/rapl\nAcctGatherNodeFreq=1"}


class Registers:
    """They count in units of 2^-16 J, and move only when they are told to."""

    def __init__(self, c):
        packages = {line for line in Path("/proc/cpuinfo").read_text().splitlines()
                    if line.startswith("physical id")}
        skip_unless(len(packages) == 1, "the case is written for one package")
        add_devices(c)
        self.path, self.joules = c.home / "msr", [60000, 0]
        self.path.write_bytes(bytes(0x606) + struct.pack("<Q", 0xa1003))
        self.spend(0, 0)
        for cpu in range(os.cpu_count()):
            link = Path(f"/dev/cpu/{cpu}/msr")
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(self.path)

    def spend(self, package, memory):
        self.joules = [self.joules[0] + package, self.joules[1] + memory]
        with open(self.path, "r+b", buffering=0) as file:
            file.seek(0x611)
            file.write(struct.pack("<QQ", *(joules << 16 & 2**32 - 1 for joules in self.joules)))


def joules(c, tool, job):
    return c.output(tool, "-nP", "--noconvert", "-j", f"{job.id}.0", "-o",
                    "ConsumedEnergyRaw").strip()


def start_step(c, options=""):
    job = c.sbatch("srun -O -n2 bash -c 'echo >$HERE/up; gate'", options)
    job.wrote("up")
    return job


@case(accounting=True, **RAPL)
def a_step_is_charged_the_node_across_a_wrap_and_a_crash(c):
    registers = Registers(c)
    c.start_all()
    job = start_step(c)
    registers.spend(10000, 500)
    becomes(lambda: joules(c, "sstat", job), "10500", "sstat")
    c.stop("n1")
    registers.spend(30000, 1500)
    c.start_node()
    becomes(lambda: joules(c, "sstat", job), "42000", "sstat under the next daemon")
    job.go()
    job.ends_once()
    becomes(lambda: joules(c, "sacct", job), "42000", "sacct")
    contains(c.output(*c.cli("why", job.id)), "energy +42000 J", "why")


@case(accounting=True, **RAPL)
def energy_that_may_have_wrapped_unseen_is_unknown(c):
    registers = Registers(c)
    c.start_all()
    job = start_step(c)
    registers.spend(100, 0)
    c.stop("n1", signal.SIGTERM)
    with open("/run/drover/n1/processor_energy", "r+b") as meter:  # as if it were an hour ago
        meter.seek(40)
        read_at, = struct.unpack("d", meter.read(8))
        meter.seek(40)
        meter.write(struct.pack("d", read_at - 3600))
    c.start_node()
    job.go()
    job.ends_once()
    expect({step["energy_joules"] for step in c.ask("why", job.id)["steps"]}, {None}, "why")
    until(lambda: "COMPLETED" in c.output("sacct", "-nPj", f"{job.id}.0", "-o", "State"), "sacct")
    contains(joules(c, "sacct", job), "^0?$", "sacct, which has no word for unknown")


@case(**RAPL)
def registers_that_cannot_be_read_cost_no_job(c):
    Registers(c).path.unlink()
    c.start_all()
    c.logged("energy is not known: open /dev/cpu/0/msr, which needs the module msr")
    job = c.sbatch("srun true")
    job.ends_once()
    expect(job.why()["energy_joules"], None, "its energy")
    becomes(lambda: c.show_node()["CurrentWatts"], "n/s" if c.release < "23.11" else "n/a", "power")
    contains(c.run(*c.cli("doctor", "-N", "n1"), user=0).stdout, "modprobe msr", "the doctor")


@case(start=False, drover_only=True, node_conf="Gres=gpu:2", cgroup_conf="ConstrainDevices=yes",
      conf="GresTypes=gpu\nAcctGatherEnergyType=acct_gather_energy/gpu\nAcctGatherNodeFreq=1",
      each={"nvml": "nvml", "rsmi": "rsmi"})
def a_step_is_charged_its_own_gpus(c, method):
    c.needs_release("24.11")  # Debian's 22.05 controller cannot load the plugin
    Gpus(c, 2, method).set(watts=5000)
    c.start_all()
    becomes(lambda: c.show_node()["CurrentWatts"], "10000", "the node's power")
    job, plain = start_step(c, "-G1"), c.sbatch("true")
    until(lambda: int(joules(c, "sstat", job) or 0) > 5000, "the step to use some")
    job.go()
    job.ends_once()
    step = c.ask("why", f"{job.id}.0")["steps"][0]
    least, most = (5000 * (step["ended"] - step[start]) for start in ("started", "accepted"))
    expect(0.95 * least <= step["energy_joules"] <= 1.05 * most, True,
           f"whether {step['energy_joules']} J is within {least} and {most}")
    plain.ends_once()
    expect(plain.why()["energy_joules"], None, "the energy of a job without GPUs")
