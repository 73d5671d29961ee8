"""Kills and stops the cluster's software, reboots its nodes, and brings all back."""
import contextlib
import os
import shutil
import threading
import time
import uuid
from collections import Counter, defaultdict
from math import inf
from pathlib import Path
from signal import SIGCONT, SIGKILL, SIGSTOP, SIGTERM, pidfd_send_signal

from harness import ROOT, Failure, cgroups, kill, proc, sandbox, until
from harness.leftovers import job_processes
from harness.system import parent

from .faults import SLURMD_TIMEOUT, STRAINS, Faults
from .strains import Strains

SIGNALS = {"kill": SIGKILL, "stop": SIGSTOP, "restart": SIGTERM}
LONGEST_OUTAGE = 3 * SLURMD_TIMEOUT
SWEEP = 1  # second from SIGTERM until the power goes
TIME_TO_RETURN = 5  # seconds that a node is left to come back from DOWN by itself


class Chaos:
    """Faults overlap, each on a thread of its own, unless they have a daemon in common."""

    def __init__(self, cluster, load):
        self.cluster, self.load = cluster, load
        self.done = Faults()
        self.controller_deaths = []
        self.all_accounted = None
        self.locks = defaultdict(threading.Lock)
        self.boot_ids = {}  # a file for each node that has rebooted
        self.urgent = {}  # the fault that each urgent job stands for
        self.next_look = 0
        self.strains = Strains(cluster)

    def tally(self):
        return Counter(map(str, self.done))

    def faults(self, history):
        """An urgent job may preempt others until its last start. If its launch was forgotten, the
        next may be answered with its result, and then only the controller's history shows it."""
        for name, fault in self.urgent.items():
            scripts = [run.script for run in self.load.truth.runs(name)]
            launches = [event.time for script in scripts for event in history.get(script.id, [])
                        if event.kind == "allocated"]
            fault.ended = max([script.began for script in scripts] + launches, default=inf)
        return self.done + self.load.lags

    def resume_nodes(self):
        """The controller stops pinging a node that is DOWN, so one that only stalled stays so."""
        if time.monotonic() < self.next_look:
            return
        self.next_look = time.monotonic() + 2
        for node, state in self.load.node_states().items():
            if (state.startswith("down") and not self.locks[node].locked()
                    and not any(fault.is_outage for fault in
                                self.done.on(node).during(time.time() - TIME_TO_RETURN, inf))):
                self.load.ask("scontrol", "update", f"NodeName={node}", "State=RESUME", user=ROOT)
            elif state.startswith("dr") and any(fault.kind == "exhaust pids" for fault in
                                                self.done.on(node).during(time.time() - 10, inf)):
                self.load.ask("scontrol", "update", f"NodeName={node}", "State=UNDRAIN", user=ROOT)

    def inflict(self, fault):
        """A fault that finds nothing to hit is not counted."""
        blows = fault.blows
        if "munged" in blows and self.cluster.setup.tokens:
            return
        with contextlib.ExitStack() as stack:
            if fault.is_outage or blows.get("slurmctld") in ("kill", "restart"):
                stack.enter_context(self.locks["timeout"])  # a new controller counts it anew
            if blows.get("slurmctld") == "kill":
                self.all_accounted = stack.enter_context(self.load.saved())
                time.sleep(fault.dice.uniform(0, 2))
            for name in sorted(blows.keys() - {"shepherds", "jobs"}):
                stack.enter_context(self.locks[name])
            if fault.is_outage:
                self._await_script(fault.node)
            fault.began = time.time()
            cures = ([self.strains.apply(fault)] if fault.kind in STRAINS else
                     [self._hit(fault, victim, action) for victim, action in blows.items()])
            fault.struck = None if fault.kind in STRAINS else time.time()  # a strain lasts
            fault.is_outage = fault.is_outage and self._is_set_down(fault.node)
            time.sleep(fault.seconds)
            if "munged" in blows:  # the others do not start without it
                cures.insert(0, cures.pop(list(blows).index("munged")))
            for cure in filter(None, cures):
                cure()
            fault.ended = time.time()
        if any(cures):
            self.done.append(fault)
            with open(self.cluster.home / "log/faults", "a") as log:
                print(f"{fault.began:.3f} {fault.ended:.3f} {fault.node} {fault}", file=log)

    def _await_script(self, node):
        """An outage of an idle node would move no job."""
        since = time.time()
        with contextlib.suppress(Failure):
            until(lambda: self.load.truth.last_start.get(node, 0) > since, "a job", 5)

    def _is_set_down(self, node):
        deadline = time.monotonic() + LONGEST_OUTAGE
        while not self.load.node_states().get(node, "").startswith("down"):
            if time.monotonic() > deadline:
                return False
            time.sleep(1)
        return True

    def _hit(self, fault, victim, action):
        """Returns the function that undoes it."""
        if victim == "shepherds":
            return self._hit_shepherds(fault, SIGNALS[action])
        if victim == "jobs":
            name = f"u{fault.dice.getrandbits(32):x}"
            self.urgent[name] = fault
            self.load.submit_urgent(name, fault.dice)
            return lambda: None
        daemon = self.cluster.daemons[victim]
        if action == "stop":
            daemon.send_signal(SIGSTOP)
            return lambda: daemon.send_signal(SIGCONT)
        self.cluster.expect_no_crash()
        if action == "shutdown":
            self._shut_down(victim)
        if action in ("reboot", "shutdown"):
            self._power_off(victim)
        else:
            self.cluster.stop(victim, SIGNALS[action])
        if victim == "slurmctld":
            self._note_controller_death(fault, action)
        return lambda: self.start(victim)

    def _note_controller_death(self, fault, action):
        now = time.time()
        self.controller_deaths.append(now)
        if action == "kill":
            saved = self.load.last_save()[0]  # in whole seconds, and taken as the save began
            fault.unsaved = saved, now
            fault.unaccounted = self.all_accounted, min(saved + 1.2, now)
            # slurmdbd has had these, from the last orderly stop. _load_dbd_state leaves the file,
            # so the next controller would send them again, and undo all later records of theirs.
            (self.cluster.home / "state/dbd.messages").unlink(missing_ok=True)
        else:  # as it shuts down, it drops the last news for slurmdbd
            fault.unaccounted = fault.began - 1, now

    def _shut_down(self, node):
        """As an init system does it: the services, and then SIGTERM for all that is left."""
        self.cluster.stop(node, SIGTERM)
        left = {*job_processes(node), *self.cluster.shepherds(node), *self.cluster.stand_ins(node)}
        for number in SIGSTOP, SIGTERM, SIGCONT:
            kill(left, number)
        with contextlib.suppress(Failure):
            until(lambda: not self._shepherds(node), "the shepherds to leave", SWEEP)

    def _power_off(self, node):
        """The node loses its processes, cgroups, BPF pins, /run and boot id. Its spool stays.
        The jobs are stopped first and killed last, so that nobody sees anybody else die."""
        def on_node():
            return {*job_processes(node), *self._shepherds(node), *self.cluster.stand_ins(node),
                    *(pid for top in cgroups.of_node(node) for pid in cgroups.members(top))}

        def none_left():
            kill(pids := on_node(), SIGSTOP)
            kill(pids)
            return not pids
        kill(job_processes(node), SIGSTOP)
        if node in self.cluster.daemons:
            self.cluster.stop(node)
        kill(on_node(), SIGSTOP)
        kill(self._shepherds(node))
        shutil.rmtree(sandbox.BPFFS / "drover" / node, ignore_errors=True)
        until(none_left, f"the processes of {node} to die")
        cgroups.destroy(cgroups.of_node(node))
        shutil.rmtree(f"/run/drover/{node}", ignore_errors=True)
        self.boot_ids[node] = self.cluster.home / f"{node}.boot_id"
        self.boot_ids[node].write_text(f"{uuid.uuid4()}\n")

    def start(self, name, env=()):
        if name == "munged":
            self.cluster.start_munged()
        elif name == "slurmctld":
            self.cluster.start_controller()
        elif name in self.boot_ids:
            self.cluster.start_node(name, env=self.strains.environment(name), through=[
                "unshare", "--mount", "sh", "-ec",
                'mount -n --bind "$0" /proc/sys/kernel/random/boot_id; exec "$@"',
                self.boot_ids[name]])
        else:
            self.cluster.start_node(name, env={**self.strains.environment(name), **dict(env)})

    def _hit_shepherds(self, fault, number):
        pidfds = []
        pids = self._shepherds(fault.node)
        if pids and fault.dice.random() < 0.3:
            pids = [fault.dice.choice(pids)]
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                pidfds.append(os.pidfd_open(pid))
                pidfd_send_signal(pidfds[-1], number)

        def cure():
            for pidfd in pidfds:
                with contextlib.suppress(ProcessLookupError):
                    pidfd_send_signal(pidfd, SIGCONT)
                os.close(pidfd)
        return pidfds and cure

    def _shepherds(self, node):
        """Not the tasks that have yet to exec, which run the same program."""
        found = self.cluster.shepherds(node)
        pids = [pid for pid in found if parent(pid) not in found]
        if self.cluster.is_drover(node):
            return [pid for pid in pids if "/job_" not in proc(pid, "cgroup")]
        return [pid for pid in pids if _has_open(pid, self.cluster.home / f"log/{node}.log")]


def _has_open(pid, path):
    with contextlib.suppress(OSError):
        return any(fd.readlink() == path for fd in Path(f"/proc/{pid}/fd").iterdir())
