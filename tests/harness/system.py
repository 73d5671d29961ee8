"""Files, processes, and the system calls that Python lacks."""
import contextlib
import ctypes
import os
import signal
import socket
import sys
from pathlib import Path

MS_BIND, MS_REC, MS_PRIVATE = 0x1000, 0x4000, 0x40000
MNT_DETACH = 2
_libc = ctypes.CDLL(None, use_errno=True)


def libc(name, *arguments):
    if getattr(_libc, name)(*arguments) < 0:
        error = ctypes.get_errno()
        raise OSError(error, f"{name}{arguments}: {os.strerror(error)}")


def mount(source, target, kind="", flags=0, options=""):
    libc("mount", os.fsencode(source), os.fsencode(target), kind.encode(), ctypes.c_ulong(flags),
         options.encode())


def bind(source, target):
    mount(source, target, flags=MS_BIND)


def unmount(target):
    libc("umount2", os.fsencode(target), MNT_DETACH)


def read(path):
    """A file's text, which is empty while the file does not exist."""
    try:
        return Path(path).read_bytes().decode(errors="replace")
    except (FileNotFoundError, ProcessLookupError):
        return ""


def script(path, body):
    path.write_text(f"#!/bin/bash\n{body}\n")
    path.chmod(0o755)
    return path


def proc(pid, name):
    return read(f"/proc/{pid}/{name}")


def _stat(pid):
    return proc(pid, "stat").rpartition(") ")[2].split()


def alive(pid):
    return _stat(pid)[:1] not in ([], ["Z"], ["X"])


def stopped(pid):
    return _stat(pid)[:1] == ["T"]


def parent(pid):
    fields = _stat(pid)
    return int(fields[1]) if fields else 0


def program(pid):
    """The file that a process runs, or an empty path if the process has ended."""
    try:
        return Path(os.readlink(f"/proc/{pid}/exe").removesuffix(" (deleted)"))
    except OSError:
        return Path()


def kill(pids, number=signal.SIGKILL):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def listening(port, address="127.0.0.1"):
    """Whether a TCP socket listens there. Unlike a connection, this leaves no trace in a log."""
    table = proc("self", "net/tcp")
    number = int.from_bytes(socket.inet_aton(address), sys.byteorder)
    return any(f"{bound:08X}:{port:04X} 00000000:0000 0A" in table for bound in (number, 0))


def connections(port):
    """The established connections to a port: each one's remote end and unread bytes."""
    rows = [line.split() for line in proc("self", "net/tcp").splitlines()[1:]]
    return [(row[2], int(row[4].partition(":")[2], 16)) for row in rows
            if row[1].endswith(f":{port:04X}") and row[3] == "01"]
