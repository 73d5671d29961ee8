"""Checks that ended jobs left nothing on their nodes."""
import ctypes
import errno
import os
import re
from pathlib import Path

from . import cgroups, sandbox
from .checks import becomes
from .system import proc

HASH_MAP_TYPES = {1, 5, 9, 10}  # plain, per-CPU, and the LRU form of each
MAX_KEY_SIZE = 512
MACHINE_WIDE_MAP = "counts"  # also holds the OOM kills of the cases that run meanwhile
STOCK_ON_V2 = cgroups.ROOT / "system.slice"  # in a cgroup namespace, stock cannot tidy this


def nothing_left(cluster):
    """Waits until no job has a process, cgroup, shepherd, run-time file or witness entry."""
    becomes(lambda: leftovers(cluster), [], "what jobs left behind")


def leftovers(cluster, only=None):
    """`only` names one of drover's nodes, while jobs may still run on the others."""
    found = [f"process {pid} ({proc(pid, 'comm').strip()})" for pid in job_processes(only)]
    tops = cgroups.of_node(only) if only else [cgroups.ROOT]
    found += [f"cgroup {path}" for top in tops for path in cgroups.subtree(top)
              if cgroups.is_drovers_job(path)
              or path.name.startswith("job_") and STOCK_ON_V2 not in path.parents]
    for node in [only] if only else cluster.nodes:
        found += [f"shepherd {pid}" for pid in cluster.shepherds(node)]
        found += [f"host {pid}" for pid in cluster.hosts(node)]
        found += [f"file {name} in a stand-in" for pid in cluster.stand_ins(node)
                  for name in cluster.open_files(pid) if name.startswith("/memfd:")]
        found += [f"file {path}" for folder in ("steps", "mpi", "hosts", "x11")
                  for path in Path(f"/run/drover/{node}/{folder}").glob("*")]
        found += [f"entries in {pin}" for pin in (sandbox.BPFFS / "drover" / node).rglob("*")
                  if pin.is_file() and pin.name != MACHINE_WIDE_MAP
                  and _is_hash_map_with_entries(pin)]
    return found


def job_processes(node):
    """Found by their environment, so that one which has left its job's cgroup counts too."""
    mark = f"\0SLURMD_NODENAME={node}\0" if node else "\0SLURM_JOB_ID="

    def in_job(pid):
        try:
            return mark in "\0" + proc(pid, "environ")
        except PermissionError:  # it is exiting
            return not node
    return filter(in_job, sandbox.processes())


def _is_hash_map_with_entries(pin):
    libbpf = ctypes.CDLL("libbpf.so.1", use_errno=True)
    fd = libbpf.bpf_obj_get(os.fsencode(pin))
    if fd < 0 and ctypes.get_errno() == errno.ENOENT:  # a starting daemon has replaced it
        return False
    if fd < 0:
        raise OSError(ctypes.get_errno(), f"cannot open {pin}")
    try:
        kind = re.search(r"map_type:\s*(\d+)", proc("self", f"fdinfo/{fd}"))
        if not kind or int(kind[1]) not in HASH_MAP_TYPES:
            return False
        return libbpf.bpf_map_get_next_key(fd, None, ctypes.create_string_buffer(MAX_KEY_SIZE)) == 0
    finally:
        os.close(fd)
