"""Faults of the machine under a node: a slow or hung spool, and no pid for its software."""
import contextlib
import os
from signal import SIGKILL

from harness import cgroups

FLAGS = {"slow spool": "slow.write", "hang spool": "hang.write"}


def _move(pids, cgroup):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            (cgroup / "cgroup.procs").write_text(str(pid))


def _is_nursery_itself(pid):
    """Its children have its command line for a moment. A shepherd leads no session then."""
    with contextlib.suppress(ProcessLookupError):
        return os.getsid(pid) == pid


class Strains:
    def __init__(self, cluster):
        self.cluster = cluster

    def _flags(self, node):
        return self.cluster.home / "flags" / node

    def environment(self, node):
        self._flags(node).mkdir(parents=True, exist_ok=True)
        return {"LD_PRELOAD": str(self.cluster.helpers / "libslow_disk.so"),
                "SLOW_DISK": str(self.cluster.spool(node)),
                "SLOW_DISK_FLAGS": str(self._flags(node))}

    def apply(self, fault):
        """Returns the function that undoes it, or None if the machine has no way to it."""
        self.cluster.deaths.allow("shepherd", SIGKILL, sender="drover-slurmd")  # for its silence
        if fault.kind in FLAGS:
            (flag := self._flags(fault.node) / FLAGS[fault.kind]).touch()
            return flag.unlink
        return self._exhaust_pids(fault.node)

    def _exhaust_pids(self, node):
        """Only of daemon and nursery, since a job that cannot fork has no known outcome."""
        top, daemon = cgroups.ROOT / "pids", self.cluster.daemons[node].pid
        if cgroups.is_v2():
            return None
        (full := top / f"full.{node}").mkdir(exist_ok=True)
        (full / "pids.max").write_text("0")
        _move([daemon], full)
        _move(filter(_is_nursery_itself, self.cluster.nurseries(node)), full)
        return lambda: _move(cgroups.members(full), top)
