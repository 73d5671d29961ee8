"""Crashes a node's software, or the whole machine."""
import contextlib
import shutil
import signal
import time
import uuid
from pathlib import Path

from . import cgroups, sandbox
from .checks import Failure, contains, skip_unless, until
from .system import alive, kill, parent, proc, program


def is_nursery(pid):
    """A new shepherd's first act is to change its command line."""
    return "\0--nursery\0" in proc(pid, "cmdline")


class Faults:
    """A part of Cluster."""

    def start_with_crash_points(self):
        """Starts munged, the controller and n1. Returns the folder that arms n1's crash points."""
        points = self.home / "points"
        points.mkdir()
        self.start_munged()
        self.start_controller()
        self.start_node(env={"DROVER_CRASH_DIR": str(points)})
        return points

    def shepherds(self, node="n1"):
        """The node's shepherds and hooks. Those of stock nodes cannot be told apart by node."""
        def is_shepherd(path):
            if self.is_drover(node):
                return path == self.programs(node) / "drover-stepd"
            return path.name.startswith("slurmstepd")
        return sorted(pid for pid in sandbox.processes()
                      if is_shepherd(program(pid)) and not is_nursery(pid))

    def nurseries(self, node="n1"):
        return [pid for pid in sandbox.processes()
                if f"\0/run/drover/{node}\0" in proc(pid, "cmdline") and is_nursery(pid)]

    def hosts(self, node="n1"):
        """Those of the node's steps, and no task that has yet to exec."""
        return [pid for pid in sandbox.processes()
                if program(pid) == self.programs(node) / "drover-host"
                and "\0--step\0" in proc(pid, "cmdline") and "/job_" not in proc(pid, "cgroup")]

    def stand_ins(self, node="n1"):
        mark = f"\0--stand-in\0/run/drover/{node}\0"
        return [pid for pid in sandbox.processes() if mark in proc(pid, "cmdline")]

    def open_files(self, pid):
        names = []
        for link in Path(f"/proc/{pid}/fd").glob("*"):
            with contextlib.suppress(FileNotFoundError):
                names.append(str(link.readlink()))
        return names

    def kill_shepherd(self, task, node="n1"):
        """SIGKILLs the shepherd that started a task. An adopter is not the task's ancestor:
        find that with shepherds()."""
        shepherds, pid = self.shepherds(node), task
        while pid and pid not in shepherds:
            pid = parent(pid)
        if not pid:
            raise Failure(f"process {task} has no shepherd above it")
        kill([pid])
        until(lambda: not alive(pid), "the shepherd to die")
        return pid

    def kill_shepherds(self, node="n1"):
        """SIGKILLs the node's present shepherds, and returns them. It spares tasks that have yet
        to exec, which run the same program."""
        found = self.shepherds(node)
        pids = [pid for pid in found
                if parent(pid) not in found and "/job_" not in proc(pid, "cgroup")]
        kill(pids)
        until(lambda: not any(map(alive, pids)), "the shepherds to die")
        return pids

    def adopter(self, *former, node="n1"):
        """Waits until the node's one shepherd is none of the former ones, and returns it."""
        def successor():
            pids = self.shepherds(node)
            return len(pids) == 1 and pids[0] not in former and is_settled(pids[0]) and pids[0]

        def is_settled(pid):  # on cgroup v2, a shepherd changes its pid as it moves there
            return "/shepherds" in proc(pid, "cgroup")
        return until(successor, "a new shepherd")

    def confined(self, shepherd):
        """Waits until the shepherd is under its seccomp filter, and returns it."""
        def filters(pid):
            return int(contains(proc(pid, "status"), r"Seccomp_filters:\s*(\d+)", "its status")[1])
        until(lambda: filters(shepherd) == filters("self") + 1, "the shepherd's filter")
        return shepherd

    def has_witness(self, node="n1"):
        return any((sandbox.BPFFS / "drover" / node).rglob("link_*"))

    def needs_witness(self):
        skip_unless(self.has_witness(), "the BPF witness does not load here")

    def orphan(self, *tasks, node="n1"):
        """Ends the tasks with no daemon, shepherd or witness to see it. The daemon stays down."""
        self.kill_node_software(node)
        if (pins := sandbox.BPFFS / "drover" / node).exists():
            shutil.rmtree(pins)
        kill(tasks)
        until(lambda: not any(map(alive, tasks)), "the tasks to die")

    def kill_node_software(self, node="n1"):
        """SIGKILLs the daemon, its stand-in, its nursery and every shepherd, but no task."""
        def none_left():
            kill(pids := self.stand_ins(node) + self.nurseries(node) + self.shepherds(node))
            return not pids
        if node in self.daemons:
            self.stop(node)
        until(none_left, "the shepherds to die")

    def save_state(self):
        """Returns a function that SIGKILLs the controller, and starts it from the state of now.
        That function calls `meanwhile` while there is no controller."""
        self.stop("slurmctld", signal.SIGTERM)
        shutil.copytree(self.home / "state", self.home / "saved")
        self.start_controller()
        self.in_service()

        def forget(meanwhile=lambda: None):
            self.stop("slurmctld")
            shutil.rmtree(self.home / "state")
            (self.home / "saved").rename(self.home / "state")
            meanwhile()
            self.start_controller()
        return forget

    def power_off(self):
        """All nodes lose their processes, cgroups, BPF pins, /run and boot id. Spools stay."""
        for node in self.nodes:
            self.kill_node_software(node)
        cgroups.destroy([top for hierarchy in cgroups.hierarchies()
                         for top in hierarchy.point.iterdir()
                         if top.is_dir() and top.name != "init"])
        sandbox.mount_volatile()
        sandbox.replace_file("/proc/sys/kernel/random/boot_id", f"{uuid.uuid4()}\n")
        self._prepare_for_stock()

    def boot(self, node="n1"):
        """Starts the node's daemon on a machine that has been up for under a second."""
        shift = -int(time.clock_gettime(time.CLOCK_BOOTTIME))
        self.start_node(node, through=["unshare", "--time", f"--boottime={shift}"])

    def reboot(self):
        self.power_off()
        for node in self.nodes:
            self.start_node(node)
