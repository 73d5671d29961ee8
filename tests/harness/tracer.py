"""Learns from the kernel how drover's processes end. tracer.bpf.c is the other half."""
import ctypes
import errno
import os
import struct
from collections import namedtuple
from pathlib import Path

from .bpf import Programs
from .checks import Failure

SOURCE = Path(__file__).resolve().with_name("tracer.bpf.c")

# As in tracer.bpf.c.
LIFE, SENDER, SIGNALS = struct.Struct("iiII192s"), struct.Struct("i16s"), 32
LIFE_SIZE = LIFE.size + SIGNALS * SENDER.size
QUEUE_LENGTH = 4096
BPF_MAP_TYPE_QUEUE = 22
KERNEL = -1

Sender = namedtuple("Sender", "pid name")
# `code` is negative for a signal, and `senders` has the last sender of each signal.
Ending = namedtuple("Ending", "pid code forks argv senders")


class Tracer:
    """One serves all the clusters of a run."""

    def __init__(self):
        self.bpf = Programs(SOURCE, ("on_exit", "on_signal", "on_fork", "on_exec"))
        self.queues = self.bpf.map("queues")

    def new_queue(self):
        return self.bpf.call("bpf_map_create", BPF_MAP_TYPE_QUEUE, None, 0, LIFE_SIZE,
                             QUEUE_LENGTH, None)

    def watch(self, queue, pid):
        """The queue gets the processes that start in the network namespace of `pid` from now on."""
        network = struct.pack("I", os.stat(f"/proc/{pid}/ns/net").st_ino)
        self.bpf.put(self.queues, network, struct.pack("I", queue))
        return network

    def unwatch(self, network):
        self.bpf.call("bpf_map_delete_elem", self.queues, network)

    def take(self, queue):
        """The endings since the last call, but for those with exit code 0."""
        endings, life = [], ctypes.create_string_buffer(LIFE_SIZE)
        while (result := self.bpf.libbpf.bpf_map_lookup_and_delete_elem(queue, None, life)) == 0:
            endings.append(_parse(life.raw))
        if result != -errno.ENOENT:
            raise OSError(-result, f"the harness's tracer: {os.strerror(-result)}")
        if len(endings) >= QUEUE_LENGTH or not all(ending.pid for ending in endings):
            raise Failure("the tracer ran out of room, and may have missed a death")
        return endings


def _parse(life):
    pid, status, _, forks, command = LIFE.unpack_from(life)
    senders = {number: Sender(sender, os.fsdecode(name.partition(b"\0")[0]))
               for number, (sender, name) in enumerate(SENDER.iter_unpack(life[LIFE.size:]))
               if sender}
    argv = os.fsdecode(command).rstrip("\0").split("\0")
    return Ending(pid, os.waitstatus_to_exitcode(status), forks, argv, senders)
