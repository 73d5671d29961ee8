"""A real Slurm cluster on loopback, each of whose nodes runs drover or stock slurmd."""
import itertools
import json
import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass, replace

from . import config, release, sandbox
from .checks import WAIT_TIMEOUT, SLOW, Failure, becomes, expect, skip_unless, until
from .crashes import Crashes
from .daemons import Daemons
from .deaths import Deaths
from .faults import Faults
from .job import PREAMBLE, Job, fields

ROOT, OTHER_USER, NOBODY = 0, 1, 65534


@dataclass
class Setup:
    """The cluster that a case asks for. In the texts, {home} stands for the cluster's folder."""
    nodes: int | list = 1  # a count, or each node's kind: ["drover", "stock"]
    conf: str = ""  # lines that replace or add to those of slurm.conf
    node_conf: str = ""  # more words for the NodeName line
    cgroup_conf: str = ""
    drover_conf: str = ""
    accounting: bool = False  # slurmdbd and MariaDB
    tokens: bool = False  # auth/slurm, and no munged
    backup: bool = False  # a second controller
    variant: str = ""  # take drover from <build>/<variant>/bin
    start: bool = True  # False leaves start_all() to the case

    @property
    def kinds(self):
        return ["drover"] * self.nodes if isinstance(self.nodes, int) else self.nodes


class Cluster(Crashes, Daemons, Faults):
    """Lives inside a sandbox, whose end is the cluster's too."""

    def __init__(self, stage, home, setup):
        setup = replace(setup, tokens=setup.tokens or stage.tokens)
        self.home, self.setup, self.helpers = home, setup, stage.helpers
        self.kinds = {f"n{number}": kind if stage.build else "stock"
                      for number, kind in enumerate(setup.kinds, 1)}
        self.nodes = list(self.kinds)
        self.work, self.conf = home / "work", home / "slurm.conf"
        self.env = {"PATH": f"{stage.helpers}:{sandbox.PATH}", "HOME": str(self.work),
                    "SLURM_CONF": str(self.conf)}
        self.daemons = {}
        self._job_numbers = itertools.count(1)
        self._lay_out(stage)
        self.deaths = stage.tracer and Deaths(stage.tracer)
        self.is_sanitized = stage.is_sanitized
        if self.is_sanitized:
            self._collect_reports()
        self.root = None
        if stage.root:
            self.use_slurm_of(stage.root)
        self._prepare_for_stock()
        config.write(home, setup, stage.hardware)
        if setup.start:
            self.start_all()

    def _lay_out(self, stage):
        for name in ("state", "work", "log", "munge", "controller", "spool"):
            (self.home / name).mkdir()
        self.work.chmod(0o1777)
        for node in self.nodes:
            self.spool(node).mkdir()
            if self.is_drover(node):  # under a path of its own, which tells whose a process is
                shutil.copytree(stage.programs(self.setup.variant), self.programs(node),
                                copy_function=os.link)

    def use_slurm_of(self, root):
        """For the daemons and clients that start from now on."""
        self.root = root
        release.switch(root, self.home)

    @property
    def release(self):
        """Such as "24.11"."""
        return release.version(self.root)

    def needs_release(self, release):
        """Skips the case under an older Slurm."""
        skip_unless(self.release >= release, f"this came with Slurm {release}")

    def start_all(self):
        """Starts the daemons that do not run yet, and waits for registered, idle nodes."""
        services = {"munged": self.start_munged,
                    "slurmdbd": self.setup.accounting and self.start_accounting,
                    "slurmctld": self.start_controller,
                    "backup": self.setup.backup and self.start_backup}
        for name, start in services.items():
            if start and name not in self.daemons:
                start()
        for node in self.nodes:
            if node not in self.daemons:
                self.start_node(node, wait=False)
        for node in self.nodes:
            self.wait_for_node(node)
        self.all_idle()  # for which an answer to the controller's first call is enough
        self.registered(*self.nodes)

    def registered(self, *nodes):
        """Waits until the nodes have registered with the controller since it started."""
        until(lambda: "SlurmdStartTime=None" not in self.admin("show", "node", ",".join(nodes)),
              f"{nodes} to register")

    def is_drover(self, node="n1"):
        return self.kinds[node] == "drover"

    def programs(self, node="n1"):
        """The node's folder of programs. They are hard links: replace one, never write to it."""
        return self.home / "programs" / node

    def spool(self, node="n1"):
        return self.home / "spool" / node

    def needs_disk(self):
        """Skips the case if files written in `work` cannot be evicted from memory."""
        kind = self.output("stat", "--file-system", "--format=%T", self.work).strip()
        skip_unless(kind not in ("tmpfs", "ramfs"),
                    f"{self.work} is on {kind}: set DROVER_TEST_TMP to a folder on a disk")

    def popen(self, *argv, user=NOBODY, env=None, **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE,
                   "stderr": subprocess.PIPE, "text": True, "errors": "replace", **options}
        return subprocess.Popen([str(word) for word in argv], env=self.env | (env or {}),
                                cwd=self.work, user=user, group=user, extra_groups=[], **options)

    def run(self, *argv, input="", seconds=WAIT_TIMEOUT, **options):
        """Runs a command to its end, by default as nobody, in the folder `work`."""
        child = self.popen(*argv, stdin=subprocess.PIPE, **options)
        try:
            out, err = child.communicate(input, seconds * SLOW)
        except subprocess.TimeoutExpired:
            child.kill()
            raise Failure(f"{argv[0]} hung for {seconds * SLOW:g} s") from None
        return subprocess.CompletedProcess(argv, child.returncode, out, err)

    def output(self, *argv, **options):
        """What a command that has to succeed prints."""
        done = self.run(*argv, **options)
        expect(done.returncode, 0,
               f"exit code of {shlex.join(map(str, argv))[:120]} ({done.stderr.strip()[-400:]})")
        return done.stdout

    def admin(self, *words):
        return self.output("scontrol", *words, user=ROOT)

    def sbatch(self, body, options="", shell="", user=NOBODY):
        """Submits a bash script that has a folder $HERE, with its output in $HERE/out, and a
        function `gate` that waits for Job.go(). `shell` runs first, in the submitting shell."""
        here = self.work / f"job{next(self._job_numbers)}"
        here.mkdir()
        here.chmod(0o777)
        job = self.submit("-o", here / "out", *shlex.split(options), shell=shell, user=user,
                          input=PREAMBLE.format(here=here) + body + "\n")
        return Job(self, job.id, here)

    def submit(self, *arguments, shell="", **options):
        """sbatch with nothing added."""
        through = ["bash", "-c", f'{shell}\nexec "$@"', "-"] if shell else []
        number = self.output(*through, "sbatch", "--parsable", *arguments, **options)
        return Job(self, number.strip(), self.work)

    def show_node(self, node="n1"):
        return fields(self.output("scontrol", "-o", "show", "node", node))

    def node_states(self):
        rows = self.run("sinfo", "-hN", "-o", "%N %t").stdout.splitlines()
        return dict(row.split() for row in rows)

    def all_idle(self):
        becomes(self.node_states, dict.fromkeys(self.nodes, "idle"), "the nodes' states")

    def in_service(self):
        """Waits until no node is down, drained, silent or still completing a job."""
        becomes(lambda: [node for node, state in self.node_states().items()
                         if state in ("idle", "mix", "alloc")], self.nodes, "the nodes in service")

    def cli(self, *words, node="n1"):
        """The command line that asks a node's drover something."""
        return [self.programs(node) / "drover", "--socket", self.spool(node) / "drover.sock",
                *words]

    def ask(self, *words, node="n1", user=ROOT):
        """drover's answer, parsed from JSON."""
        done = self.run(*self.cli(*words, "--json", node=node), user=user)
        try:
            return json.loads(done.stdout)
        except ValueError:
            raise Failure(f"drover {words[0]} gave no JSON: {done.stderr.strip()}") from None

    def outbox_empties(self, node="n1"):
        def empty():
            return self.run(*self.cli("status", node=node)).returncode == 0 and \
                self.ask("status", node=node)["outbox"]["pending"] == 0
        until(empty, "the outbox to empty")

    def messages_taken(self, kind):
        """How many of a kind, by Slurm's name for it, the controller has had since it started."""
        found = re.search(rf"\b{kind} .*count:(\d+)", self.output("sdiag", user=ROOT))
        return int(found[1]) if found else 0
