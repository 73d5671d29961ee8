"""Starts and stops a cluster's daemons."""
import os
import re
import signal
import subprocess

from . import cgroups, config
from .checks import WAIT_TIMEOUT, SLOW, expect, until
from .system import listening, read

CONTROLLER_PORT, DATABASE_PORT, SLURMDBD_PORT = 6817, 3306, 6819


class Daemons:
    """A part of Cluster. Daemons are named munged, slurmctld, backup, db, slurmdbd, n1, n2..."""

    def start(self, name, *argv, env=None):
        with open(self.home / f"log/{name}.out", "a") as log:
            self.daemons[name] = subprocess.Popen(
                argv, env=self.env | (env or {}), stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                start_new_session=True, cwd=self.home)

    def stop(self, name, number=signal.SIGKILL):
        """Returns the daemon's exit code."""
        if self.kinds.get(name) == "drover":
            expect(self.daemons[name].poll(), None, f"exit code of {name}, which should be running")
        daemon = self.daemons.pop(name)  # first, or another thread might find it dead
        daemon.send_signal(number)
        return daemon.wait(WAIT_TIMEOUT * SLOW)

    def wait(self, name):
        """For a daemon that the case has made to exit."""
        return self.daemons.pop(name).wait(WAIT_TIMEOUT * SLOW)

    def log(self, name="n1"):
        """A daemon's log file, or else its standard error."""
        return read(self.home / f"log/{name}.log") or read(self.home / f"log/{name}.out")

    def logged(self, pattern, name="n1"):
        """Waits for a regular expression in a log, which lags behind what it tells of."""
        return until(lambda: re.search(pattern, self.log(name)), f"{pattern!r} in {name}'s log")

    def _wait_until_up(self, name, probe):
        def up():
            expect(self.daemons[name].poll(), None, f"exit code of {name}, which should be running")
            return probe()
        until(up, f"{name} to start")

    def start_munged(self):
        if self.setup.tokens:
            return
        folder = self.home / "munge"
        if not (folder / "key").exists():
            (folder / "key").touch(0o600)
            (folder / "key").write_bytes(os.urandom(128))
        (folder / "socket").unlink(missing_ok=True)
        (folder / "pid").unlink(missing_ok=True)
        self.start("munged", "munged", "--foreground", "--force", "--num-threads=4",
                   f"--socket={folder}/socket", f"--key-file={folder}/key",
                   f"--pid-file={folder}/pid", f"--seed-file={folder}/seed")
        self._wait_until_up("munged", (folder / "pid").exists)  # written once it listens

    def start_accounting(self):
        # A starting server empties its tmpdir of tables, even those of another server.
        options = ["--no-defaults", f"--datadir={self.home}/db", f"--tmpdir={self.home}",
                   "--user=root"]
        self.output("mariadb-install-db", *options, "--skip-test-db", user=0)
        self.start("db", "mariadbd", *options, "--skip-grant-tables", "--bind-address=127.0.0.1",
                   f"--socket={self.home}/db.sock")
        self._wait_until_up("db", lambda: listening(DATABASE_PORT))
        self.start("slurmdbd", "slurmdbd", "-D")
        self._wait_until_up("slurmdbd", lambda: listening(SLURMDBD_PORT))

    def start_controller(self, through=()):
        self._start_slurmctld("slurmctld", "primary", "127.0.0.1", through)

    def start_backup(self):
        self._start_slurmctld("backup", "backup", "127.0.0.3")

    def _start_slurmctld(self, name, host, address, through=()):
        """Each has a host name and a pid file of its own, or the second would oust the first."""
        if self.setup.tokens:
            self.needs_release("23.11")
        self.start(name, "unshare", "--uts", "--mount", "sh", "-ec",
                   f"hostname {host}; mount -nt tmpfs tmpfs controller; "
                   f'exec "$@" slurmctld -D -L "$PWD/log/{name}.log"', "sh", *through)
        self._wait_until_up(name, lambda: listening(CONTROLLER_PORT, address))

    def port(self, node="n1"):
        return config.FIRST_PORT + self.nodes.index(node)

    def slurmd(self, node="n1"):
        """The path of the node's daemon."""
        return self.programs(node) / "drover-slurmd" if self.is_drover(node) else "/usr/sbin/slurmd"

    def start_node(self, node="n1", *flags, env=None, through=(), wait=True):
        """`through` is a command to run the daemon with, such as ["nice"]. It must exec."""
        self.start(node, *through, self.slurmd(node), "-D", "-N", node, "-f", self.conf, *flags,
                   env=env)
        if wait:
            self.wait_for_node(node)

    def wait_for_node(self, node="n1"):
        """drover listens before it recovers its steps, and writes its pid file last."""
        def has_recovered():
            return read(self.home / f"{node}.pid") == f"{self.daemons[node].pid}\n"

        self._wait_until_up(node, has_recovered if self.is_drover(node)
                            else lambda: listening(self.port(node)))

    def _prepare_for_stock(self):
        """On v2 stock slurmd makes its scope in system.slice, even without systemd."""
        if cgroups.is_v2() and "stock" in self.kinds.values():
            cgroups.create(cgroups.ROOT / "system.slice")
            cgroups.enable_controllers(cgroups.ROOT / "system.slice")
