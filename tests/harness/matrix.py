"""Crashes drover at its crash points (common/crashpoint.c), on many nodes at once.

A scenario is a function of a Trial. Run with no crash, it shows which points it passes after
Trial.arm(); each of those is then a row of the matrix. See docs/maintainer/testing.md.
"""
import itertools
import queue
import re
import signal
import threading
import time
from collections import Counter, namedtuple
from concurrent.futures import ThreadPoolExecutor

from .checks import Failure, expect, until
from .job import ENDED, OOM, SUCCESS
from .leftovers import leftovers
from .stage import TESTS
from .system import alive, kill, read, stopped

# The script's last command, and its true outcome.
ENDINGS = {"succeeds": ("exit 0", SUCCESS), "fails": ("exit 42", "FAILED 42:0"),
           "ooms": ("exec workload anon 100", OOM)}
VICTIMS = {"shepherd": {"shepherd"}, "daemon": {"daemon"}, "both": {"shepherd", "daemon"},
           "host": {"host"}}
WAIT_TIMEOUT = 120  # seconds; the controller is slow to repeat what a dead daemon missed
MAX_FAILURES = 5
LOG_LINES = 25


class Plan(namedtuple("Plan", "scenario ending point victim", defaults=(None, None))):
    def __str__(self):
        return f"{self.scenario.__name__}:{self.ending}:{self.point}:{self.victim}"


def points_in_source():
    others = {TESTS, TESTS.parent / "build"}  # check-package unpacks the last release there
    sources = (path for path in TESTS.parent.rglob("*.c") if others.isdisjoint(path.parents))
    return {name for path in sources
            for name in re.findall(r'crash_point\("([^"]+)"', path.read_text())}


def source_name(point):
    """drover-stepd.before_append.result is passed at crash_point("before_append", ...)."""
    return point.split(".")[1]


class Board:
    """The jobs' states, from one squeue for all the trials that wait."""
    FRESH = 0.25  # seconds

    def __init__(self, cluster):
        self.cluster, self.lock, self.rows, self.read_at = cluster, threading.Lock(), {}, 0

    def _read(self):
        with self.lock:
            if time.monotonic() > self.read_at + self.FRESH:
                text = self.cluster.output("squeue", "-h", "-o", "%i %T %r %N")
                self.rows = {row[0]: row[1:] for row in map(str.split, text.splitlines())}
                self.read_at = time.monotonic()
            return self.rows

    def look_up(self, job):
        """The job's state, and why it waits."""
        return self._read().get(job.id, (None, None))[:2]

    def is_clear(self, node):
        return not any(node in row for row in self._read().values())


class Trial:
    """One scenario on one node, with at most one crash. Every wait must go through until()."""

    def __init__(self, matrix, node, plan):
        self.cluster, self.board, self.node, self.plan = matrix.cluster, matrix.board, node, plan
        self.witnessed = matrix.witnessed
        self.folder = matrix.folder(node)
        self.command, self.truth = ENDINGS[plan.ending]
        self.crashed = False
        self.killed = Counter()

    def arm(self):
        """The crash comes when its point is next passed."""
        (self.folder / "passed").write_text("")
        if self.plan.point:
            (self.folder / self.plan.point).touch()

    def kill(self, victim):
        """Kills "shepherd", "daemon", "both" or "host". A daemon stays down until started."""
        if "daemon" in VICTIMS[victim]:
            self.cluster.stop(self.node)
        if "shepherd" in VICTIMS[victim]:
            self.cluster.kill_shepherds(self.node)
        if victim == "host":
            kill(self.cluster.hosts(self.node))
        self.killed.update(VICTIMS[victim])

    def start_daemon(self):
        self.cluster.start_node(self.node, env={"DROVER_CRASH_DIR": str(self.folder)}, wait=False)

    def _tend(self):
        for mark in self.folder.glob("reached.*"):
            pid = int(mark.suffix[1:])
            until(lambda: stopped(pid) or not alive(pid), "the process to stop at the point")
            mark.unlink()
            self.crashed = True
            self.kill(self.plan.victim)
            kill([pid] * alive(pid), signal.SIGCONT)
            if self.node not in self.cluster.daemons:
                self.start_daemon()
        if daemon := self.cluster.daemons.get(self.node):
            expect(daemon.poll(), None, "exit code of the daemon, which should be running")

    def until(self, probe, what):
        return until(lambda: self._tend() or probe(), what, WAIT_TIMEOUT)

    def sbatch(self, first="true"):
        """Submits a job that does `first`, and then ends as the plan says."""
        return self.cluster.sbatch(f"{first}\n{self.command}", f"-w {self.node} --mem=32")

    def srun(self, first, meanwhile=None):
        """Runs such a task in a job of its own. Returns srun's exit code, stdout and stderr, and
        how often the task ran. `meanwhile` is called once the task has started."""
        out, errors, runs = (self.cluster.work / f"{self.node}.{name}"
                             for name in ("out", "errors", "runs"))
        runs.unlink(missing_ok=True)
        with out.open("w") as stdout, errors.open("w") as stderr:
            srun = self.cluster.popen(
                "srun", "-w", self.node, "--mem=32", "--task-epilog=/bin/true", "bash", "-c",
                f"echo >>{runs}; {first}; {self.command}", stdout=stdout, stderr=stderr)
        if meanwhile:
            self.until(lambda: read(runs), "the task to start")
            meanwhile()
        self.until(lambda: srun.poll() is not None, lambda: f"srun to end ({read(errors)})")
        self.until(lambda: self.board.is_clear(self.node), "srun's job to leave the node")
        return srun.returncode, read(out), read(errors), len(read(runs))

    def started(self, job):
        return self.until(job.runs, "the script to start")[0]

    def outcome(self, job):
        def ended():
            state, reason = self.board.look_up(job)
            if state == "PENDING" and reason == "BeginTime" and job.show()["Reason"] == reason:
                self.cluster.run("scontrol", "update", f"JobId={job.id}", "StartTime=now", user=0)
            return state is None and job.state() in ENDED
        self.until(ended, lambda: f"job {job.id} to end; it is {self.board.look_up(job)}")
        return job.outcome()

    def ends(self, job, runs=1):
        """The outcome is the true one. Only a status that nobody could see may cost a rerun."""
        expect(self.outcome(job), self.truth, f"job {job.id}")
        unseen = 0 if self.witnessed else min(self.killed["shepherd"], self.killed["daemon"])
        if len(job.runs()) not in range(runs, runs + 1 + unseen):
            raise Failure(f"job {job.id} ran {len(job.runs())} times, not {runs}")

    def is_quiet(self):
        """Whether the daemon is up, with nothing in its outbox."""
        status = self.cluster.run(*self.cluster.cli("status", "--json", node=self.node), user=0)
        return re.search(r'"pending": *0\b', status.stdout)

    def run(self):
        """Returns the points that were passed."""
        self.plan.scenario(self)
        self.until(lambda: not leftovers(self.cluster, self.node),
                   lambda: f"the removal of {leftovers(self.cluster, self.node)}")
        # A stand-in acts only if the next daemon is slow, so no crash can be planned in it.
        passed = {point for point in read(self.folder / "passed").splitlines()
                  if not point.startswith("drover-stand-in.")}
        if self.plan.point:
            try:
                (self.folder / self.plan.point).unlink()
            except FileNotFoundError:
                self.until(lambda: self.crashed, "the crash")
        self.until(self.is_quiet, "the daemon to have nothing in hand")
        for journal in (self.cluster.spool(self.node) / "journal").iterdir():
            journal.unlink(missing_ok=True)  # or the next trial's crash would come in its recovery
        self.cluster.expect_no_crash()
        return passed


class Matrix:
    """For a cluster with variant="crash" and start=False."""

    def __init__(self, cluster):
        self.cluster, self.board = cluster, Board(cluster)
        self.free, self.failures = queue.Queue(), []
        cluster.start_munged()
        cluster.start_controller()
        for node in cluster.nodes:
            self.folder(node).mkdir(parents=True)
            cluster.start_node(node, env={"DROVER_CRASH_DIR": str(self.folder(node))}, wait=False)
            self.free.put(node)
        cluster.start_all()
        self.witnessed = cluster.has_witness()

    def folder(self, node):
        return self.cluster.home / "crash" / node

    def _note(self, line):
        with open(self.cluster.home / "log/trials", "a") as trials:
            print(line, file=trials)

    def _try(self, plan):
        if len(self.failures) >= MAX_FAILURES:
            return None
        node = self.free.get()
        logged = len(self.cluster.log(node))
        trial, began = Trial(self, node, plan), time.monotonic()
        try:
            passed = trial.run()
        except Failure as failure:  # the node is in an unknown state, and takes no more trials
            log = self.cluster.log(node)[logged:].splitlines()[-LOG_LINES:]
            self.failures.append("\n    ".join([f"{plan} on {node}: {failure}", *log]))
            self._note(f"FAIL {self.failures[-1]}")
            return None
        self.free.put(node)
        self._note(f"{time.monotonic() - began:.1f} s on {node}, crashed={trial.crashed}: {plan}")
        return passed, trial.crashed

    def _try_all(self, plans):
        with ThreadPoolExecutor(len(self.cluster.nodes)) as pool:
            results = dict(zip(plans, pool.map(self._try, plans)))
        if self.failures:
            raise Failure("\n".join(self.failures))
        return results

    def discover(self, scenarios, victims=("shepherd", "daemon", "both")):
        """Every crash to try. A point meets each ending in the first scenario that passes it,
        and the endings in turn in later ones."""
        clean = self._try_all([Plan(*pair) for pair in itertools.product(scenarios, ENDINGS)])
        plans, seen, turn = [], set(), itertools.count()
        for scenario in scenarios:
            passed = {ending: clean[Plan(scenario, ending)][0] for ending in ENDINGS}
            points = {point for point in set().union(*passed.values())
                      if re.search(getattr(scenario, "points", ""), point)}
            for point in sorted(points):
                endings = [ending for ending in ENDINGS if point in passed[ending]]
                for shift, victim in enumerate(victims, next(turn)):
                    chosen = [endings[shift % len(endings)]] if point in seen else endings
                    plans += [Plan(scenario, ending, point, victim) for ending in chosen]
            seen |= points
        return plans

    def crash(self, plans):
        """Returns the plans whose crash took place. Whether some points are passed is a race."""
        done = [plan for plan, (_, crashed) in self._try_all(plans).items() if crashed]
        print(f"{len(done)} crashes at {len({plan.point for plan in done})} points; "
              f"{len(plans) - len(done)} more trials did not pass their point")
        self.cluster.all_idle()
        return done
