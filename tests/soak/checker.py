"""Compares Slurm's records with what the jobs wrote down. It asks the node software nothing."""
import re
from collections import defaultdict
from dataclasses import dataclass, field

from harness import OOM, SUCCESS
from harness.job import ENDED

WRONG, LOST, STUCK, TWICE, CUT = VIOLATIONS = (
    "wrong verdicts", "lost jobs", "stuck jobs", "second runs after a result", "runs cut short")

# What the promises do not cover. Each takes evidence from the controller, srun or the faults.
UNANSWERED = "the controller requeued a launch whose reply it missed"
ABORTED = "the controller aborted a run whose launch it had not saved"
FORGOTTEN = "a record is wrong, as the controller ended before it had saved it"
NOT_LAUNCHED = "srun failed, and said that it could not launch the step"
MISADDRESSED = "srun killed its step on the controller's word to a former owner of its port"
STILLBORN = "srun failed, as a shepherd was killed before its task had started"
BROKEN = "srun failed, as its stream broke when shepherd and daemon died together"

CANNOT_LAUNCH = (r"Unable to (create step|confirm allocation|allocate resources)|"
                 r"Job allocation \d+ has been revoked|"
                 r"Task launch for .* failed|Application launch failed|task \d+ launch failed")
# srun does not check which job the controller says is over.
TOLD_TO_ABORT = r"((?!.*error).*\n)*srun: Complete .* received\n(.*\n)*srun: Job step aborted"


@dataclass
class Evidence:
    plans: dict  # these three are by the job's name
    runs: dict
    records: dict
    cancels: set = field(default_factory=set)
    accepted: set = field(default_factory=set)  # by sbatch
    queued: set = field(default_factory=set)  # at the end
    deeds: dict = field(default_factory=dict)  # the controller's, by job id
    forgotten: set = field(default_factory=set)  # ids of jobs and steps
    shepherd_deaths: list = field(default_factory=list)  # the node, and a span of time
    double_deaths: list = field(default_factory=list)  # those with no daemon


def outcome_of(ending, signaled):
    """In sacct's words. It shows exit codes modulo 128."""
    kind, number = ending
    if kind == "oom":
        return OOM
    if kind == "signal":
        return f"{signaled} 0:{number}"
    return f"FAILED {number % 128}:0" if number else SUCCESS


def srun_code_of(ending):
    kind, number = ending
    return {"exit": number, "signal": 128 + number, "oom": 1}[kind]


class Checker:
    """`findings` maps each violation or excuse to the jobs' names and the details."""

    def __init__(self, evidence):
        self.evidence, self.findings, self.steps = evidence, defaultdict(list), 0
        for self.name, self.plan in evidence.plans.items():
            self.runs = evidence.runs.get(self.name, [])
            self.record = evidence.records.get(self.name)
            self._judge_job()

    def _find(self, kind, detail):
        number = f" (job {self.record.id})" if self.record else ""
        self.findings[kind].append(f"{self.name}{number}: {detail}")

    def _judge_job(self):
        if self.name in self.evidence.queued:
            self._find(STUCK, "it never left the queue")
        elif self.plan.kind == "srun":  # the job's record is srun's word, and the step's the node's
            self._judge_steps(self.runs[-1])
        elif not self.record or self.record.outcome.split()[0] not in ENDED:
            if self.record or self.runs or self.name in self.evidence.accepted:
                forgotten = self.runs and self.runs[-1].script.id in self.evidence.forgotten
                self._find(FORGOTTEN if forgotten else LOST, f"its record is {self.record}")
        elif not self.runs:
            self._find(LOST, f"it never ran, and is {self.record.outcome}")
        else:
            for run, following in zip(self.runs, self.runs[1:]):
                self._judge_rerun(run.script, following.script)
            self._judge_script(self.runs[-1].script)
            self._judge_steps(self.runs[-1])

    def _judge_rerun(self, script, following):
        deeds = {kind: time for time, kind in self.evidence.deeds.get(self.record.id, [])
                 if script.began - 1 < time < following.began}
        if "unanswered" in deeds:
            self._find(UNANSWERED, "it ran again")
        elif "aborted" in deeds and (script.ended or following.began) > deeds["aborted"] - 1:
            self._find(ABORTED, "it ran again")
        else:
            self._find(TWICE if script.ending else CUT, f"a run with ending {script.ending}")

    def _judge_script(self, script):
        got = self.record.outcome
        if script.waits:
            if self.name not in self.evidence.cancels:
                self._find(CUT, f"{got} before its cancel")
            elif not got.startswith("CANCELLED"):
                forgotten = got == "FAILED 0:15" and self.record.id in self.evidence.forgotten
                self._find(FORGOTTEN if forgotten else WRONG, f"{got}, not CANCELLED")
        elif not script.ending:
            self._find(CUT, f"{got}, and the script did not reach its end")
        elif got != (want := outcome_of(script.ending, "FAILED")):
            self._find(WRONG, f"{got}, not {want}")

    def _judge_steps(self, run):
        for place, srun in run.sruns.items():
            self.steps += 1
            tasks = run.tasks.get(place, [])
            endings = [task.ending for task in tasks if task.ending]
            if not srun.ending:
                self._find(STUCK, f"the srun of step {place} never ended")
            elif len(endings) == len(self.plan.steps[place].acts) == len(tasks):
                ending = max(endings, key=srun_code_of)
                self._judge_whole_step(srun, tasks[0].id, ending)
            else:
                self._judge_partial_step(srun, tasks)

    def _meets(self, srun, deaths):
        return any(node in self.plan.hosts and first <= srun.ended and srun.began <= last
                   for node, first, last in deaths)

    def _recorded(self, step):
        return self.record.steps.get(step) if self.record else None

    def _wrong_record(self, step, detail):
        self._find(FORGOTTEN if step in self.evidence.forgotten else WRONG, detail)

    def _judge_whole_step(self, srun, step, ending):
        if (code := srun.ending[1]) != srun_code_of(ending):
            self._find(WRONG, f"srun of {step} gave {code} for {ending}: {srun.said[-400:]!r}")
        if (got := self._recorded(step)) != (want := outcome_of(ending, "CANCELLED")):
            self._wrong_record(step, f"step {step} is {got}, not {want}")

    def _judge_partial_step(self, srun, tasks):
        """Some task never reached its end, so nothing may claim success."""
        step, code = tasks[0].id if tasks else None, srun.ending[1]
        detail = f"srun of {step} gave {code}, and said {srun.said[-400:]!r}"
        if code == 0:
            self._find(WRONG, detail)
        elif self._recorded(step) == SUCCESS:
            self._wrong_record(step, f"step {step} is {SUCCESS}; {detail}")
        elif re.search(CANNOT_LAUNCH, srun.said):
            self._find(NOT_LAUNCHED, detail)
        elif re.match(TOLD_TO_ABORT, srun.said):
            self._find(MISADDRESSED, detail)
        elif (all(task.ending for task in tasks)
              and self._meets(srun, self.evidence.shepherd_deaths)):
            self._find(STILLBORN, detail)
        elif self._meets(srun, self.evidence.double_deaths):
            self._find(BROKEN, detail)
        else:
            self._find(CUT, detail)
