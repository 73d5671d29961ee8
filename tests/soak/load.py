"""Plays the users: submits the jobs, and cancels those that wait for it."""
import contextlib
import re
import shutil
import signal
import struct
import subprocess
import threading
import time
from collections import Counter, namedtuple
from pathlib import Path

from harness import ROOT, Failure, kill, proc, until

from .plan import plan
from .records import deeds
from .truth import Truth

BACKLOG = 200  # jobs that wait, so that the nodes have work while nothing can be submitted
MESSAGE_TIMEOUT = 5
GRACE = 20  # seconds before tidy() steps in

Queued = namedtuple("Queued", "id state reason start")


class Load:
    def __init__(self, cluster, seed):
        self.cluster, self.seed = cluster, seed
        self.plans, self.accepted = {}, set()
        self.sruns = {}  # that make their own jobs
        self.srun_ended = {}
        self.helped = {}  # why tidy() had to step in
        self.waiting = {}  # the first node of each job that has not begun
        self.cancels = set()
        self.queue, self.seen = {}, set()
        self.submitting = threading.Lock()
        for name in ("said", "cache"):
            (cluster.work / name).mkdir()
            (cluster.work / name).chmod(0o777)
        (cluster.work / "truth").touch()
        (cluster.work / "truth").chmod(0o666)
        self.actor = shutil.copy(Path(__file__).with_name("actor"), cluster.work)
        self.truth = Truth(cluster.work)

    def ask(self, *argv, **options):
        """A client's output, or None: at any moment, what it needs may be down."""
        with contextlib.suppress(Failure):
            done = self.cluster.run(*argv, **options)
            return done.stdout if done.returncode == 0 else None

    def submit(self, count):
        """A refused job is not sent again: it may have got through."""
        with self.submitting:
            for name, sbatch in [self._send() for _ in range(count)]:
                if sbatch and sbatch.wait() == 0:
                    self.accepted.add(name)
                else:
                    self.waiting.pop(name, None)

    def _send(self):
        """Names the job's nodes, so that a launch which the controller forgets comes back to the
        node that knows its result."""
        job = plan(self.seed, len(self.plans) + 1)
        backlog = Counter(self.waiting.copy().values())
        job.hosts = sorted(self.cluster.nodes, key=backlog.__getitem__)[:job.nodes]
        self.plans[job.name], self.waiting[job.name] = job, job.hosts[0]
        command = [self.actor, *job.arguments()]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if job.kind == "srun":
            self.sruns[job.name] = self.cluster.popen(*command, **quiet)
            return job.name, None
        return job.name, self.cluster.popen("sbatch", "-o/dev/null", *job.options(), *command,
                                            **quiet)

    def look(self):
        """Returns whether the controller answered."""
        self.truth.catch_up()
        for name in self.waiting.copy().keys() & self.truth.jobs.keys():
            self.waiting.pop(name, None)
        for name, srun in self.sruns.copy().items():
            if srun.poll() is not None:
                self.srun_ended[name] = time.time()
                del self.sruns[name]
        rows = self.ask("squeue", "-ho", "%j|%i|%T|%r|%S", env={"SLURM_TIME_FORMAT": "%s"})
        if rows is None:
            return False
        rows = [row.split("|") for row in rows.splitlines()]
        self.queue = {name: Queued(*rest) for name, *rest in rows}
        self.seen.update(self.queue)
        self._cancel()
        return True

    def _cancel(self):
        due = {name: job.id for name, job in self.queue.items() if job.state == "RUNNING"
               and any(run.script.waits for run in self.truth.runs(name))}
        self.cancels.update(due)
        if due:
            self.ask("scancel", *due.values())

    def last_save(self):
        """From the header of the controller's file of jobs: its time, and the last job id."""
        try:
            file = open(self.cluster.home / "state/job_state", "rb")
        except FileNotFoundError:  # it is being replaced
            file = open(self.cluster.home / "state/job_state.old", "rb")
        with file:
            file.seek(int.from_bytes(file.read(4), "big") + 2, 1)  # past a name and a version
            return struct.unpack(">qI", file.read(12))

    def _all_saved(self):
        if not self.sruns.copy().keys() <= self.seen:
            return False
        settings = self.ask("scontrol", "show", "config") or ""
        following = re.search(r"NEXT_JOB_ID *= (\d+)", settings)
        if not following or self.last_save()[1] + 1 < int(following[1]):
            return False
        asked = time.time()
        return "DBD Agent queue size: 0" in (self.ask("sdiag", user=ROOT) or "") and asked

    @contextlib.contextmanager
    def saved(self):
        """No submission is unsaved meanwhile. A controller that is killed with one forgets the
        job, and gives its id to another. Gives a time at which slurmdbd had heard all."""
        with self.submitting:
            yield until(self._all_saved, "the controller to save the submitted jobs", 180)

    def tidy(self, controller_deaths):
        """Does an administrator's work on jobs that no node can help."""
        for name, job in self.queue.items():
            if job.state != "RUNNING":
                continue
            runs, age = self.truth.runs(name), time.time() - int(job.start)
            untold = age > GRACE and any(0 <= death - int(job.start) <= MESSAGE_TIMEOUT + 1
                                         for death in controller_deaths)
            if self.plans[name].kind != "srun":
                if (age > GRACE and not any(run.script.began >= int(job.start) for run in runs)
                        and (untold or self._has_forgotten_its_requeue(job))):
                    self._help(name, "the controller died before it had sent the launch",
                               "scontrol", "requeue", job.id)
            elif name not in self.sruns and time.time() > self.srun_ended[name] + GRACE:
                self._help(name, "its srun left without the controller's knowing",
                           "scancel", job.id)
            elif untold and name in self.sruns and self._is_still_queued_for_srun(name):
                self._end_srun(name, "the controller died before it had told srun to begin")

    def _has_forgotten_its_requeue(self, job):
        return any(kind == "unanswered" and when > int(job.start) + 1
                   for when, kind in deeds(self.cluster.log("slurmctld"))[job.id])

    def _is_still_queued_for_srun(self, name):
        return any(path.read_text().endswith("queued and waiting for resources\n")
                   for path in (self.cluster.work / "said").glob(f"{name}.*"))

    def _end_srun(self, name, cause):
        """It would not hear of a cancel either."""
        actor = self.sruns[name].pid
        kill(map(int, proc(actor, f"task/{actor}/children").split()), signal.SIGTERM)
        self.helped[name] = cause

    def _help(self, name, cause, *argv):
        if self.ask(*argv, user=ROOT) is not None:
            self.helped[name] = cause

    def hurry(self):
        """Spares the last requeued jobs the controller's cooling-off time."""
        for job in self.queue.values():
            if job.reason == "BeginTime" and job.start.isdigit():
                if int(job.start) > time.time() + 3:
                    self.ask("scontrol", "update", f"JobId={job.id}", "StartTime=now+2", user=ROOT)
