"""Reads what Slurm says: slurmdbd's records, and the controller's own account in its log."""
import re
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from harness import ROOT

# What the controller logs when it ends a run of its own accord.
DEEDS = {
    "unanswered": r"_job_complete: requeue JobId=(\d+) per user/system request",
    "aborted": r"error: Registered PENDING JobId=(\d+)",
}
# What it logs, with DebugFlags=Steps, of a cancel, a job's end, a new step and a step's end.
NEWS = (r"_slurm_rpc_kill_job: REQUEST_KILL_JOB JobId=(\d+)",
        r"job_signal: \d+ of running JobId=(\d+)",
        r"_job_complete: JobId=(\d+) done",
        r"STEPS: _slurm_rpc_job_step_create: JobId=(\d+) StepId=(\d+)",
        r"STEPS: (?:_slurm_rpc_step_complete:|.* REQUEST_STEP_COMPLETE for) StepId=(\d+)\.(\d+)")


@dataclass
class Record:
    """Of a job's last run."""
    id: str
    outcome: str  # such as "FAILED 3:0"
    steps: dict = field(default_factory=dict)  # outcomes by id, such as "7.0" and "7.batch"


def accounts(cluster):
    """By the job's name."""
    records, names = {}, {}
    table = cluster.output("sacct", "-anP", "--starttime=now-7days",
                           "--format=JobID,JobName,State,ExitCode", user=ROOT)
    for row in table.splitlines():
        number, name, state, code = row.split("|")
        # Before 26.05, sacct itself drops the 128. A step that nobody reported has no code.
        code = re.sub(r"^\d+", lambda status: str(int(status[0]) % 128), code)
        outcome = f"{state.split()[0]} {code}"
        if "." in number:
            records[names[number.partition(".")[0]]].steps[number] = outcome
        else:
            records[name], names[number] = Record(number, outcome), name
    return records


def _entries(log, pattern):
    for stamp, *numbers in re.findall(rf"(?m)^\[(\S+)\] {pattern}", log):
        yield datetime.fromisoformat(stamp).timestamp(), ".".join(numbers)


def deeds(log):
    """By job id: the time and kind of each."""
    found = defaultdict(list)
    for kind, pattern in DEEDS.items():
        for time, job in _entries(log, pattern):
            found[job].append((time, kind))
    return found


def forgotten(log, blind_spots):
    """The ids of which a controller took news, and was killed before that was safe."""
    return {about for pattern in NEWS for time, about in _entries(log, pattern)
            if any(saved <= time <= died for saved, died in blind_spots)}
