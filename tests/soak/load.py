"""Plays the users: submits the jobs, and cancels those that wait for it."""
import contextlib
import itertools
import re
import shutil
import signal
import struct
import subprocess
import threading
import time
from collections import namedtuple
from pathlib import Path

from harness import ROOT, Failure, kill, proc, until

from . import excuses
from .faults import MESSAGE_TIMEOUT, Fault
from .plan import plan, urgent_plan
from .records import history
from .truth import Truth

BACKLOG = 200  # jobs that wait, so that the nodes have work while nothing can be submitted
LAG = 0.5  # seconds; a query that takes longer shows a controller that is starved or behind
GRACE = 20  # seconds before tidy() steps in

Queued = namedtuple("Queued", "id state reason start")


class Load:
    def __init__(self, cluster, seed):
        self.cluster, self.seed = cluster, seed
        self.plans, self.accepted = {}, set()
        self.sruns = {}  # that make their own jobs
        self.srun_ended = {}
        self.helped = {}  # why tidy() had to step in, and the span in which a fault must lie
        self.waiting = set()  # the jobs that have not begun
        self.numbers = itertools.count(1)
        self.cancels, self.lags = set(), []
        self.queue, self.seen = {}, {}  # the second has the id of each job that was ever queued
        self.submitting = threading.Lock()
        for name in ("said", "cache"):
            (cluster.work / name).mkdir()
            (cluster.work / name).chmod(0o777)
        (cluster.work / "truth").touch()
        (cluster.work / "truth").chmod(0o666)
        self.actor = shutil.copy(Path(__file__).with_name("actor"), cluster.work)
        shutil.copy(Path(__file__).with_name("site-script"), cluster.work)
        self.truth = Truth(cluster.work)

    def ask(self, *argv, **options):
        """A client's output, or None: at any moment, what it needs may be down."""
        with contextlib.suppress(Failure):
            done = self.cluster.run(*argv, **options)
            return done.stdout if done.returncode == 0 else None

    def _query(self, *argv, **options):
        asked = time.time()
        answer = self.ask(*argv, **options)
        if time.time() > asked + LAG:
            self.lags.append(Fault("slow answers", None, asked, time.time()))
        return answer

    def submit(self, count):
        self._submit([plan(self.seed, next(self.numbers)) for _ in range(count)])

    def submit_urgent(self, name, dice):
        self._submit([urgent_plan(name, dice)])

    def _submit(self, jobs):
        """A refused job is not sent again: it may have got through."""
        with self.submitting:
            for name, sbatch in [self._send(job) for job in jobs]:
                if sbatch and sbatch.wait() == 0:
                    self.accepted.add(name)
                else:
                    self.waiting.discard(name)

    def _send(self, job):
        self.plans[job.name] = job
        self.waiting.add(job.name)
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
        self.waiting.difference_update(self.truth.jobs)
        for name, srun in self.sruns.copy().items():
            if srun.poll() is not None:
                self.srun_ended[name] = time.time()
                del self.sruns[name]
        rows = self._query("squeue", "-ho", "%j|%i|%T|%r|%S", env={"SLURM_TIME_FORMAT": "%s"})
        if rows is None:
            return False
        rows = [row.split("|") for row in rows.splitlines()]
        self.queue = {name: Queued(*rest) for name, *rest in rows}
        self.seen.update({name: job.id for name, job in self.queue.items()})
        self._cancel()
        return True

    def _cancel(self):
        due = {name: job.id for name, job in self.queue.items() if job.state == "RUNNING"
               and any(run.script.waits for run in self.truth.runs(name))}
        self.cancels.update(due)
        if due:
            self.ask("scancel", *due.values())

    def last_save(self):
        """From the header of the controller's file of jobs: its time, and the next job id."""
        try:
            file = open(self.cluster.home / "state/job_state", "rb")
        except FileNotFoundError:  # it is being replaced
            file = open(self.cluster.home / "state/job_state.old", "rb")
        with file:
            file.seek(int.from_bytes(file.read(4), "big") + 2, 1)  # past a name and a version
            return struct.unpack(">qI", file.read(12))

    def _all_saved(self):
        if not self.sruns.copy().keys() <= self.seen.keys():
            return False
        settings = self.ask("scontrol", "show", "config") or ""
        following = re.search(r"NEXT_JOB_ID *= (\d+)", settings)
        if not following or self.last_save()[1] < int(following[1]):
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
        self._end_sruns_left_waiting(controller_deaths)
        for name, job in self.queue.items():
            if job.state != "RUNNING":
                continue
            start = int(job.start)
            if time.time() < start + GRACE:
                continue
            launch = (start, start + MESSAGE_TIMEOUT + 1)
            untold = any(launch[0] <= death <= launch[1] for death in controller_deaths)
            if self.plans[name].kind != "srun":
                if not any(run.script.began >= start for run in self.truth.runs(name)):
                    if span := launch if untold else self._forgotten_requeue(job):
                        self._help(name, excuses.UNSENT_LAUNCH, span, "scontrol", "requeue", job.id)
            elif name not in self.sruns:
                if time.time() > (ended := self.srun_ended[name]) + GRACE:
                    self._help(name, excuses.SRUN_LEFT, (ended - 2 * MESSAGE_TIMEOUT, ended),
                               "scancel", job.id)
            elif untold and self._is_still_queued_for_srun(name):
                self._end_srun(name)
                self.helped[name] = excuses.UNTOLD_SRUN, launch

    def _end_sruns_left_waiting(self, controller_deaths):
        """Their jobs have ended meanwhile, as by a preemption, and they hear nothing of that."""
        for name in self.sruns.copy().keys() & (self.seen.keys() - self.queue.keys()):
            if name in self.helped or not self._is_still_queued_for_srun(name):
                continue
            for event in history(self.cluster.log("slurmctld")).get(self.seen[name], []):
                launch = (event.time - 1, event.time + MESSAGE_TIMEOUT)
                if event.kind == "allocated" and any(launch[0] <= death <= launch[1]
                                                     for death in controller_deaths):
                    self._end_srun(name)
                    self.helped[name] = excuses.UNTOLD_SRUN, launch

    def _forgotten_requeue(self, job):
        """Of a launch that got no reply: the span in which the controller must have died."""
        for event in history(self.cluster.log("slurmctld")).get(job.id, []):
            if event.kind == "unanswered" and event.time > int(job.start) + 1:
                return event.time, event.time + GRACE

    def _is_still_queued_for_srun(self, name):
        return any(path.read_text().endswith("queued and waiting for resources\n")
                   for path in (self.cluster.work / "said").glob(f"{name}.*"))

    def _end_srun(self, name):
        """It would not hear of a cancel either."""
        actor = self.sruns[name].pid
        kill(map(int, proc(actor, f"task/{actor}/children").split()), signal.SIGTERM)

    def _help(self, name, excuse, span, *argv):
        if self.ask(*argv, user=ROOT) is not None:
            self.helped[name] = excuse, span

    def hurry(self, everyone):
        """Spares requeued jobs the controller's delay, so that a rerun meets what is left of the
        run before it."""
        due = [job.id for name, job in self.queue.items()
               if job.reason == "BeginTime" and (everyone or self.plans[name].is_hurried)
               and job.start.isdigit() and int(job.start) > time.time() + 3]
        if due:
            self.ask("scontrol", "update", f"JobId={','.join(due)}", "StartTime=now+2", user=ROOT)

    def node_states(self):
        """Empty if the controller does not answer."""
        rows = self._query("sinfo", "-hN", "-o", "%N %t") or ""
        return dict(map(str.split, rows.splitlines()))
