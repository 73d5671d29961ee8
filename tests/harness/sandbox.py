"""Runs a function in private network, mount, UTS and cgroup namespaces.

The cgroup namespace is rooted in a new child of the caller's own cgroup, in every hierarchy.
Whatever the function starts therefore stays under the caller's limits, and is found and ended
afterwards. The only network interface is a private loopback.
"""
import os
import signal
import socket
import subprocess
import sys
import traceback
import uuid
from pathlib import Path

from . import cgroups
from .system import MS_PRIVATE, MS_REC, bind, libc, mount, unmount

NAMESPACES = 0x00020000 | 0x02000000 | 0x04000000 | 0x40000000  # CLONE_NEW{NS,CGROUP,UTS,NET}
INTERRUPTS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT}
BPFFS = Path("/sys/fs/bpf")
HOSTS = "127.0.0.1 localhost primary\n127.0.0.3 backup\n"
PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


class Sandbox:
    """One child process and all that it starts. Call close() whether or not start() succeeds."""

    def __init__(self, bases, name):
        self.tops = [base / name for base in bases]
        self.pid = self.pidfd = None

    def start(self, function):
        """What function() returns becomes the child's exit code."""
        for top in self.tops:
            cgroups.create(top)
        sys.stdout.flush()
        self.pid = os.fork()
        if self.pid == 0:
            self._be_child(function)
        self.pidfd = os.pidfd_open(self.pid)

    def fileno(self):
        """Readable once the child has ended."""
        return self.pidfd

    def close(self):
        """Ends everything in the sandbox, and returns the child's exit code."""
        code = None
        if self.pid:
            os.kill(self.pid, signal.SIGKILL)
            code = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
            os.close(self.pidfd)
        cgroups.destroy(self.tops)
        return code

    def _be_child(self, function):
        code = 1
        try:
            os.setsid()  # Ctrl-C is for the parent, which cleans up
            for number in INTERRUPTS:
                signal.signal(number, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_SETMASK, [])
            for top in self.tops:
                cgroups.join(top)
            _enter()
            code = function()
        except BaseException:
            traceback.print_exc()
        finally:
            try:
                sys.stdout.flush()
            finally:
                os._exit(code)


def _enter():
    libc("unshare", NAMESPACES)
    mount("none", "/", flags=MS_REC | MS_PRIVATE)
    _remount_cgroups()
    mount_volatile()
    mount("tmpfs", "/dev/shm", "tmpfs")  # libfaketime leaves files there, named by pid
    socket.sethostname("localhost")
    # Slurm resolves with AI_ADDRCONFIG, which does not count 127.0.0.1 as an address.
    subprocess.run(["ip", "-batch", "-"], check=True, text=True, env={"PATH": PATH},
                   input="link set lo up\naddress add 127.0.0.2/8 dev lo\n")
    replace_file("/etc/hosts", HOSTS)


def _remount_cgroups():
    """Shows the sandbox's cgroup as the root of each hierarchy."""
    hierarchies, v2 = cgroups.hierarchies(), cgroups.is_v2()
    unmount(cgroups.ROOT)
    if not v2:
        mount("tmpfs", cgroups.ROOT, "tmpfs", options="mode=755")
    for point, kind, controllers in hierarchies:
        point.mkdir(exist_ok=True)
        mount(kind, point, kind, options=controllers)
        if "," in controllers:
            for name in controllers.split(","):
                (cgroups.ROOT / name).symlink_to(point)
    if v2:
        cgroups.create(cgroups.ROOT / "init")
        cgroups.join(cgroups.ROOT / "init")
        cgroups.enable_controllers(cgroups.ROOT)


def mount_volatile():
    """Gives the sandbox an empty /run and no BPF pins, as after a boot."""
    for kind, point in [("tmpfs", Path("/run")), ("bpf", BPFFS)]:
        if point.is_mount():
            unmount(point)
        mount(kind, point, kind, options="mode=755")


def replace_file(path, text):
    """Inside the sandbox: changes what a file of the machine seems to hold."""
    replacement = Path(f"/run/replacement-{uuid.uuid4()}")
    replacement.write_text(text)
    bind(replacement, path)


def processes():
    """Inside the sandbox: all its processes."""
    return cgroups.members(cgroups.memory_hierarchy().point)
