"""Decides which deaths of drover's processes a case has caused. drover hides the others well."""
import os
import threading
from pathlib import Path
from signal import (SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGKILL, SIGSEGV, SIGSTOP, SIGSYS, SIGTERM,
                    SIGTRAP, Signals)

from .tracer import KERNEL, SIGNALS

CRASHES = {-number for number in (SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP)}
ROLES = {"daemon", "stand-in", "sack", "gpus", "doctor", "run", "cli", "nursery", "shepherd",
         "hook", "host", "task"}
ENDED_BY_THE_DAEMON = {"pmi2", "pmix", "script", "x11"}  # hooks, once their step or job is over


def role_of(ending):
    """A "task" is any child of a shepherd, hook or host that has yet to exec."""
    program, first = Path(ending.argv[0]).name, ending.argv[1:2]
    if program == "drover-stepd" and first == ["--nursery"]:  # it forks through a go-between
        return {0: "nursery", 1: "nursery", 2: "shepherd"}.get(ending.forks, "task")
    if program == "drover-stepd":
        return "task" if ending.forks else "hook" if first == ["--hook"] else "shepherd"
    if program == "drover-host":
        return "task" if ending.forks else "host"
    if program == "drover-slurmd":
        is_other = first in (["--doctor"], ["--run"], ["--stand-in"], ["--sack"], ["--gpus"])
        return first[0][2:] if is_other else "daemon"
    return "cli"


def describe(ending):
    how = f"exited with code {ending.code}"
    if ending.code < 0:
        number, sender = -ending.code, ending.senders.get(-ending.code)
        how = f"died of {Signals(number).name if number < SIGNALS else f'signal {number}'}"
        if sender:
            how += " from " + {KERNEL: "the kernel", ending.pid: "itself"}.get(
                sender.pid, f"{sender.name} {sender.pid}")
    return f"{role_of(ending)} {ending.pid} {how}: {' '.join(ending.argv)}"


class Deaths:
    """Those in the caller's sandbox. The caller's own signals need no declaring."""

    def __init__(self, tracer):
        self.tracer, self.queue = tracer, tracer.new_queue()
        self.networks = [tracer.watch(self.queue, "self")]
        self.lock = threading.Lock()
        self.suspects, self.allowed = [], []
        self.has_killed_a_daemon = False

    def watch_the_machine(self):
        """For a case that has a virtual machine to itself, where systemd starts drover."""
        self.networks.append(self.tracer.watch(self.queue, 1))

    def close(self):
        for network in self.networks:
            self.tracer.unwatch(network)

    def allow(self, who, number, sender=None):
        """Declares that the case makes something else send a fatal signal. `who` is a pid or one
        of ROLES, and `sender` the name of a program."""
        self._declare(who, -number, sender)

    def allow_exit(self, who, code):
        """Declares that the case makes a shepherd or a hook give up."""
        self._declare(who, code, None)

    def _declare(self, who, code, sender):
        if not isinstance(who, int) and who not in ROLES:
            raise ValueError(f"{who} is no pid and no role")
        self.allowed.append((who, code, sender))

    def unexplained(self):
        """A line for each death so far that the case did not cause."""
        with self.lock:
            endings = self.tracer.take(self.queue)
            self.has_killed_a_daemon |= any(role_of(ending) == "daemon" and ending.code < 0
                                            for ending in endings)
            self.suspects = [ending for ending in self.suspects + endings
                             if not self._is_explained(ending)]
            # Two threads that end together may both report their process.
            return list(dict.fromkeys(map(describe, self.suspects)))

    def _is_explained(self, ending):
        role, number = role_of(ending), -ending.code
        pid, name = ending.senders.get(number, (None, None))
        if pid == os.getpid() or any(
                who in (ending.pid, role) and code == ending.code and sender in (None, name)
                for who, code, sender in self.allowed):
            return True
        if ending.code > 0:
            return self._may_exit(role, ending.code)
        if role == "task":  # cancels, OOM kills and its user's signals are all meant for it
            return ending.code not in CRASHES
        if role == "nursery":  # it has nothing to lose, and so goes with systemd's scope
            return number == SIGTERM and name == "systemd"
        if number != SIGKILL or name != "drover-slurmd" or pid in (KERNEL, ending.pid):
            return False
        if role == "hook":
            return ending.argv[2] in ENDED_BY_THE_DAEMON
        # The daemon replaces a silent shepherd. One stops itself only at an armed crash point.
        stopper = ending.senders.get(SIGSTOP)
        return role == "shepherd" and stopper and stopper.pid in (os.getpid(), ending.pid)

    def _may_exit(self, role, code):
        """The exit codes of the other roles are answers, which the cases look at."""
        if role == "shepherd":  # a new daemon may start one beside the last that the old started
            return code == 1 and self.has_killed_a_daemon
        return role not in ("stand-in", "sack", "gpus", "nursery") and \
            (role not in ("hook", "host") or code == 1)
