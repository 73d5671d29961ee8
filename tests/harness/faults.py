"""Crashes a node's software, or the whole machine."""
import uuid

from . import cgroups, sandbox
from .checks import Failure, until
from .system import alive, kill, parent, program


class Faults:
    """A part of Cluster."""

    def shepherds(self, node="n1"):
        """The node's shepherds and hooks. Those of stock nodes cannot be told apart by node."""
        def is_shepherd(path):
            if self.is_drover(node):
                return path == self.programs(node) / "drover-stepd"
            return path.name.startswith("slurmstepd")
        return sorted(pid for pid in sandbox.processes() if is_shepherd(program(pid)))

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

    def kill_node_software(self, node="n1"):
        """SIGKILLs the daemon, then every shepherd. The tasks are left alone."""
        def none_left():
            kill(shepherds := self.shepherds(node))
            return not shepherds
        if node in self.daemons:
            self.stop(node)
        until(none_left, "the shepherds to die")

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

    def reboot(self):
        self.power_off()
        for node in self.nodes:
            self.start_node(node)
