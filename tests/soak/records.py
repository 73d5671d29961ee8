"""Reads what Slurm says: slurmdbd's records, and the controller's own account in its log."""
import re
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from harness import ROOT

JOB, STEP, NODES = r"(?P<job>\d+)", r"(?P<step>\d+)", r"(?P<nodes>n\S+)"
# What the controller logs, with SlurmctldDebug=verbose and DebugFlags=Steps.
EVENTS = [(kind, re.compile(rf"(?m)^\[(?P<stamp>\S+)\] {pattern}")) for kind, pattern in (
    ("allocated", rf"sched: (?:Allocate|_slurm_rpc_allocate_resources) JobId={JOB} .*?"
                  rf"NodeList={NODES}"),
    ("unanswered", rf"_job_complete: requeue JobId={JOB} .*per user/system request"),
    ("aborted", rf"error: Registered PENDING JobId={JOB} "),
    ("aborted", rf"error: Registered JobId={JOB} .* on wrong node"),
    ("preempted", rf"(?:slurm_job_preempt: )?preempted JobId={JOB} .*?ha(?:s been|d to be) "),
    ("node failed", rf"requeue job JobId={JOB} .*due to failure of node {NODES}"),
    ("node failed", rf"Killing JobId={JOB} .*on failed node {NODES}"),
    ("requeued", rf"Requeuing JobId={JOB}"),
    ("cancelled", rf"_slurm_rpc_kill_jobs?: REQUEST_KILL_JOBS? JobId={JOB}"),
    ("cancelled", rf"job_signal: \d+ of running JobId={JOB}"),
    ("cancelled in requeue", rf"job_signal: \d+ of requeuing JobId={JOB}"),
    ("ended", rf"_job_complete: JobId={JOB} .*done"),
    ("step created", rf"STEPS: \w*step_create\w*: JobId={JOB} .*?StepId={STEP}"),
    ("step ended", rf"STEPS: \w*step_complete: .*?StepId={JOB}\.{STEP}"),
    ("down", rf"error: Nodes {NODES} not responding, setting DOWN"),
)]


@dataclass
class Event:
    time: float
    kind: str
    nodes: list = field(default_factory=list)
    step: str = None  # such as "7.0"


@dataclass
class StepRecord:
    outcome: str
    has_usage: bool = True

    @property
    def is_reported(self):
        """Whether its end reached slurmdbd. If none did, sacct shows the job's state, with no code
        or 0:0. If the controller dropped the step along with its job, it shows no code."""
        return self.has_usage or self.outcome.split()[1:] not in ([], ["0:0"])


@dataclass
class Record:
    """Of one run. A requeue begins a new one."""
    id: str
    outcome: str  # such as "FAILED 3:0"
    steps: dict = field(default_factory=dict)  # by id, such as "7.0" and "7.batch"
    start: int = None


def accounts(cluster):
    """By the job's name, the oldest first."""
    found = defaultdict(list)
    table = cluster.output("sacct", "-anP", "--duplicates", "--starttime=now-7days",
                           "--format=JobID,JobName,State,ExitCode,Submit,Start,TRESUsageInTot",
                           user=ROOT, env={"SLURM_TIME_FORMAT": "%s"})
    (cluster.home / "log/sacct").write_text(table)
    for row in table.splitlines():
        number, name, state, code, submit, start, usage = row.split("|")
        # Before 26.05, sacct itself drops the 128.
        code = re.sub(r"^\d+", lambda status: str(int(status[0]) % 128), code)
        outcome = f"{state.split()[0]} {code}"
        if "." not in number:
            record = Record(number, outcome, start=int(start) if start.isdigit() else None)
            found[name].append((int(submit), record))
        else:
            record.steps[number] = StepRecord(outcome, bool(usage))
    return {name: [record for _, record in sorted(rows, key=lambda row: row[0])]
            for name, rows in found.items()}


def expand(nodes):
    """Such as "n[1-2,5]"."""
    return [f"n{number}" for first, last in re.findall(r"(\d+)(?:-(\d+))?", nodes)
            for number in range(int(first), int(last or first) + 1)]


def history(log):
    """By job id, in order of time. What is about no job is under None."""
    found = defaultdict(list)
    for kind, pattern in EVENTS:
        for match in pattern.finditer(log):
            words = match.groupdict()
            job, step = words.get("job"), words.get("step")
            found[job].append(Event(datetime.fromisoformat(words["stamp"]).timestamp(), kind,
                                    expand(words.get("nodes", "")), step and f"{job}.{step}"))
    return {job: sorted(events, key=lambda event: event.time) for job, events in found.items()}
