"""Compares Slurm's records with what the jobs wrote down. It asks the node software nothing."""
from collections import defaultdict, namedtuple
from dataclasses import dataclass, field
from math import inf

from harness import OOM, SUCCESS
from harness.job import ENDED

from . import excuses
from .excuses import Excuse
from .faults import CONTROL, PROMPT, Faults
from .outcomes import CEILING, CUT, DOWN, LOST, SCRIPTS, STUCK, TWICE, WRONG, outcome_of
from .records import Event
from .step_check import StepCheck

REQUEUES = ("preempted", "node failed", "unanswered", "requeued")

# What took a run from the node software's hands, and the faults behind that.
Blow = namedtuple("Blow", "time excuse faults")


@dataclass
class Evidence:
    plans: dict  # these three are by the job's name
    runs: dict
    records: dict
    history: dict = field(default_factory=dict)  # the controller's events, by job id
    site_scripts: dict = field(default_factory=dict)  # by job id, and then by node
    faults: Faults = field(default_factory=Faults)
    cancels: set = field(default_factory=set)
    accepted: set = field(default_factory=set)  # by sbatch
    queued: set = field(default_factory=set)  # at the end
    helped: dict = field(default_factory=dict)  # by name: the excuse, and when the trouble began
    drained: set = field(default_factory=set)  # nodes, at the end


def is_final(record):
    return record.outcome.split()[0] in ENDED


class Checker:
    """`findings` maps each violation or excuse to the jobs' names and the details."""

    def __init__(self, evidence):
        self.evidence, self.findings = evidence, defaultdict(list)
        self.causes = defaultdict(set)  # for each excuse, the faults that overlapped a case of it
        self.load = {"jobs": sum(map(bool, evidence.runs.values())),
                     "steps": sum(len(run.sruns) for runs in evidence.runs.values()
                                  for run in runs)}
        self.downs = [(event.time, node) for event in evidence.history.get(None, [])
                      for node in event.nodes]
        for name in evidence.plans:
            JobCheck(self, name).judge()
        self._judge_nodes()
        for excuse in self.causes:
            if (count := len(self.findings[excuse])) > self.ceiling(excuse):
                self.findings[CEILING].append(f"{excuse}: {count}, over {self.ceiling(excuse)}")

    def ceiling(self, excuse):
        return excuse.ceiling(len(self.causes[excuse]), self.load[excuse.of])

    def excuses(self):
        return [kind for kind in self.findings if isinstance(kind, Excuse)]

    def _judge_nodes(self):
        for time, node in self.downs:
            if not self.evidence.faults.behind_down(node, time):
                self.findings[DOWN].append(f"{node} was set DOWN at {time:.3f}")
        for node in self.evidence.drained:
            self.findings[DOWN].append(f"{node} is drained")


class JobCheck:
    def __init__(self, checker, name):
        self.checker, self.name, self.evidence = checker, name, checker.evidence
        self.plan, self.faults = self.evidence.plans[name], self.evidence.faults
        self.records = self.evidence.records.get(name, [])
        runs = self.evidence.runs.get(name, [])
        ids = [record.id for record in self.records] + [
            part.id.partition(".")[0] for run in runs for part in run.processes()]
        self.id = ids[0] if ids else None
        self.events = self.evidence.history.get(self.id, []) if ids else []
        self.help, self.trouble = self.evidence.helped.get(name, (None, None))
        self.runs = []
        for run in reversed(runs):
            self.runs.insert(0, RunCheck(self, run, self.runs[0] if self.runs else None))
        self.deciding_run = self._deciding_run()

    def _deciding_run(self):
        """The last, unless its launch was forgotten. Then an earlier run's result rightly counts
        if the controller has that run as running again, or launches the job anew on its node."""
        if not self.runs or self.runs[-1].script.ending:
            return self.runs[-1] if self.runs else None
        last = self.runs[-1]
        launches = [event for event in self.events
                    if event.kind == "allocated" and event.time > last.script.began]
        for run in reversed(self.runs[:-1]):
            requeues = [event.time for event in run.events if event.kind in REQUEUES]
            if (run.script.ending and not launches
                    and self.unsaved(requeues[:1]).unsaved(last.allocation.time)):
                return run
            if not self.faults.unsaved(run.allocation.time):
                break
            if (run.script.ending and launches and launches[-1].nodes[0] == run.script.node
                    and self.faults.unsaved(last.allocation.time)):
                return run
        return last

    def find(self, kind, detail):
        self.checker.findings[kind].append(f"{self.name} (job {self.id}): {detail}")

    def excuse(self, excuse, faults, detail):
        """The only way to an excuse. With no fault to name, it returns False."""
        if faults:
            self.find(excuse, f"{detail} [{faults[0]} at {faults[0].began:.3f}]")
            self.checker.causes[excuse].update(faults)
        return bool(faults)

    def times(self, *kinds):
        return [event.time for event in self.events if event.kind in kinds]

    def unsaved(self, times):
        return sum(map(self.faults.unsaved, times), Faults())

    def unaccounted(self, times):
        return sum(map(self.faults.unaccounted, times), Faults())

    def behind_unfinished_requeue(self, start):
        """If a node goes DOWN while it completes a preempted job, Slurm 22.05 never finishes the
        requeue, and the run allocated at `start` keeps the preemption's time as its limit."""
        preempted = max((time for time in self.times("preempted") if time < start), default=inf)
        if any(preempted < time <= start for time in self.times("requeued")):
            return Faults()
        nodes = [event.nodes for event in self.events
                 if event.kind == "allocated" and event.time < preempted]
        return sum((self.faults.behind_down(node, time) for time, node in self.checker.downs
                    if preempted < time <= start and node in nodes[-1]), Faults())

    def judge(self):
        if self.name in self.evidence.queued:
            self.find(STUCK, "it never left the queue")
            return
        if self.help:
            self._judge_help(self.help, self.trouble)
        if self.plan.kind != "srun":  # whose record is srun's word; its step's is the node's
            self._judge_record()
        for run in self.runs:
            run.judge()
        for node, scripts in self.evidence.site_scripts.get(self.id, {}).items():
            self._judge_repeats(node, scripts)

    def _judge_help(self, excuse, span):
        faults = self.faults.ending("slurmctld").during(*span)
        if excuse is excuses.SRUN_LEFT:
            faults = (self.faults.failing_calls(*CONTROL).during(*span)
                      + self.unsaved(self.times("ended")))
        if not self.excuse(excuse, faults, "the soak stepped in"):
            self.find(STUCK, f"the soak had to step in, though no fault explains this: {excuse}")

    def _judge_record(self):
        if self._was_cancelled_in_requeue():
            return
        if not self.records or not is_final(self.records[-1]):
            if self.records or self.runs or self.name in self.evidence.accepted:
                self._judge_open_record()
        elif not self.runs:
            self.find(LOST, f"it never ran, and is {self.records[-1].outcome}")
        elif self.plan.kind == "cancelled":
            self._judge_cancel(self.records[-1].outcome)
        else:
            self._judge_result(self.records[-1].outcome)

    def _was_cancelled_in_requeue(self):
        """The controller then writes no record, so the requeue's stays the last."""
        outcome = self.records[-1].outcome if self.records else ""
        if (not self.runs or not self.times("cancelled in requeue")
                or outcome.split()[:1] not in (["PREEMPTED"], ["REQUEUED"], ["NODE_FAIL"])):
            return False
        faults = sum((blow.faults for blow in self.runs[-1].blows), Faults())
        return self.excuse(excuses.CANCELLED_IN_REQUEUE, faults, outcome)

    def _judge_open_record(self):
        """A node repeats an end that was not saved. It cannot repeat one that was, nor close the
        record that a forgotten requeue has begun."""
        detail = f"its records are {[record.outcome for record in self.records]}"
        faults = self.unaccounted(self.times("ended", "cancelled")[-1:])
        if self.records[1:] and is_final(self.records[-2]):
            faults += self.unsaved(self.times("requeued"))
        if not (self.runs and self.excuse(excuses.UNACCOUNTED, faults, detail)):
            self.find(LOST, detail)

    def _judge_cancel(self, got):
        if self.name not in self.evidence.cancels:
            self.find(CUT, f"{got} before its cancel")
        elif not got.startswith("CANCELLED"):
            faults = self.unsaved(self.times("cancelled")) if got == "FAILED 0:15" else None
            if not self.excuse(excuses.FORGOTTEN_CANCEL, faults, got):
                self.find(WRONG, f"{got}, not CANCELLED")

    def _judge_result(self, got):
        script = self.deciding_run.script
        if not script.ending:
            # It can write down the death of its child only afterwards.
            lost_child = got == OOM and "oom_child" in self.plan.act
            reboots = self.faults.reboots(script.node).striking(
                script.began, max(self.times("ended"), default=0))
            if not self.excuse(excuses.REBOOTED, lost_child and reboots, got):
                self.find(CUT, f"{got}, and the script did not reach its end")
        elif got != (want := outcome_of(script.ending, "FAILED")):
            is_late = (got, want) == ("TIMEOUT 0:0", SUCCESS)
            if not self.excuse(excuses.HALF_REQUEUED, is_late and self.runs[-1].overdue, got):
                self.find(WRONG, f"{got}, not {want}")

    def _judge_repeats(self, node, scripts):
        """Each allocation of the node is good for one prolog and one epilog."""
        allocations = sum(event.kind == "allocated" and node in event.nodes
                          for event in self.events)
        for kind in ("prolog", "epilog"):
            own = [script for script in scripts if script.kind == kind]
            interruptions = list(filter(None, (self._interruptions(node, script, following)
                                               for script, following in zip(own, own[1:]))))
            detail = f"{len(own)} {kind}s on {node} for {allocations} allocations"
            revivals = self._revivals(scripts)
            for _ in own[allocations:]:
                if revivals and self.excuse(excuses.REVIVED, revivals.pop(), detail):
                    continue
                faults = interruptions.pop() if interruptions else None
                if not self.excuse(excuses.SCRIPT_REPEATED, faults, detail):
                    self.find(SCRIPTS, detail)

    def _revivals(self, scripts):
        """A controller that has forgotten the run's end sends the node a step after its epilog."""
        return list(filter(None, (
            self.faults.unsaved(epilog.began).during(epilog.began, prolog.began)
            for epilog, prolog in zip(scripts, scripts[1:])
            if (epilog.kind, prolog.kind) == ("epilog", "prolog"))))

    def _interruptions(self, node, script, following):
        """A hook's death before it has noted the program's end, or a reboot before the report.
        The hook is there a little before the program's first line, and after its last."""
        last = script.ended or following.began
        last = max([last] + [min(stop.ended, following.began)  # a stopped hook notes nothing
                             for stop in self.faults.on_shepherds(node).during(last, last)])
        faults = self.faults.on_shepherds(node).ending("shepherds").striking(
            script.began - 1, last + 1)
        return faults + [
            reboot for reboot in self.faults.reboots(node).striking(script.began, following.began)
            if not self.faults.left_time_to_report(node, last, reboot.began)]


class RunCheck:
    def __init__(self, job, run, following):
        self.job, self.run, self.following = job, run, following
        self.script, self.faults = run.script, job.faults
        self.find, self.excuse = job.find, job.excuse
        self.is_batch = job.plan.kind != "srun"
        self.allocation = self._allocation()
        self.nodes = self.allocation.nodes
        self.until = following.allocation.time if following else inf
        self.events = [event for event in job.events
                       if self.allocation.time <= event.time <= self.until]
        self.overdue = job.behind_unfinished_requeue(self.allocation.time)
        self.blows = sorted((blow for blow in self._blows() if blow.faults),
                            key=lambda blow: blow.time)

    def _allocation(self):
        """The last one before the run's first process. An srun that never got one has no nodes."""
        processes = self.run.processes()
        first = processes[0] if processes else None
        found = [event for event in self.job.events if event.kind == "allocated"
                 and (not first or event.time <= first.began and first.node in event.nodes)]
        if found:
            return found[-1] if first else found[0]
        return Event(self.script.began, "allocated", sorted({part.node for part in processes}))

    def _blows(self):
        faults, launched = self.faults, self.allocation.time
        for event in self.events:
            if event.kind == "preempted":
                yield Blow(event.time, excuses.PREEMPTED,
                           faults.on("jobs").during(event.time, event.time))
                yield Blow(event.time, excuses.HALF_REQUEUED, self.overdue)  # by job_time_limit
            elif event.kind == "node failed":
                yield Blow(event.time, excuses.NODE_DOWN,
                           faults.behind_down(event.nodes[0], event.time))
            elif event.kind == "unanswered":
                yield Blow(event.time, excuses.UNANSWERED,
                           faults.failing_calls(self.script.node, *CONTROL)
                           .during(launched, event.time))
        over = max((event.time for event in self.events if event.kind in ("requeued", "ended")),
                   default=self.until)
        for reboot in faults.reboots(*self.nodes).striking(launched, over):
            yield Blow(reboot.began, excuses.REBOOTED, Faults([reboot]))
        for death in faults.unsaved(launched):
            yield Blow(death.began, excuses.FORGOTTEN_LAUNCH, Faults([death]))

    def judge(self):
        if self.following:
            self._judge_rerun()
        for place, srun in self.run.sruns.items():
            StepCheck(self, srun, self.run.tasks.get(place, []), self.job.plan.steps[place]).judge()
        for node in self.nodes:
            self._judge_site_scripts(node)

    def _judge_rerun(self):
        detail = (f"a run on {self.script.node} with ending {self.script.ending} was followed by "
                  f"one on {self.following.script.node}")
        for blow in self.blows:
            if self._explains_rerun(blow):
                self.excuse(blow.excuse, blow.faults, detail)
                return
        self.find(TWICE if self.script.ending else CUT, detail)

    def _explains_rerun(self, blow):
        node, ended = self.script.node, self.script.ended
        if blow.excuse is excuses.FORGOTTEN_LAUNCH:  # a second launch on this node gets the result
            return any(event.kind == "allocated" and event.nodes[0] != node
                       or event.kind == "aborted" and (ended or inf) > event.time - 1
                       for event in self.events)
        if not ended:
            return True
        if blow.excuse is excuses.REBOOTED:
            return (blow.faults.on(node).striking(ended, inf)
                    and not self.faults.left_time_to_record(node, ended, blow.time))
        again = [event.time for event in self.events
                 if event.kind == "allocated" and self.allocation.time < event.time < blow.time]
        if again and self.faults.unsaved(self.allocation.time):
            ended = max(ended, again[-1])  # until then, the controller would take no result
        elif blow.excuse is excuses.UNANSWERED:
            # The node knows of a reply that it did not send. It cannot know of one that the
            # controller could not read, and then the same fault must hold back the result too.
            launched = self.allocation.time
            if not blow.faults.on_control().during(launched, launched + 1).during(blow.time, inf):
                return False
        return not self.faults.left_time_to_report(node, ended, blow.time)

    def record(self):
        """sacct's for this run. One whose launch was forgotten shares it with the next, and so
        does one whose requeue was never finished."""
        # A controller that is killed may never send the start, and yet send the steps.
        records = [record for record in self.job.records
                   if record.start or (record.steps and not self.following)]
        is_unfinished = not any(event.kind == "requeued" for event in self.events) and any(
            self.allocation.time < time <= self.until and node in self.nodes
            for time, node in self.job.checker.downs)
        if self.following and is_unfinished:
            return self.following.record()
        if not self.following:
            return ([record for record in records if is_final(record)] or records or [None])[-1]
        earlier = [record for record in records if record.start <= self.script.began]
        return earlier[-1] if earlier else None

    def _judge_site_scripts(self, node):
        """A prolog, then the run's processes on the node, then an epilog, then the next run's."""
        scripts = self.job.evidence.site_scripts.get(self.job.id, {}).get(node, [])
        parts = self.run.processes(node)
        first = parts[0].began if parts else self.allocation.time
        epilogs = [script for script in scripts if script.kind == "epilog" and script.began > first]
        if parts:
            self._judge_prolog(node, first, [script for script in scripts if script.began < first])
            self._judge_epilog(node, parts, epilogs)
        elif not epilogs and self.is_batch:
            if any(first < script.began < self.until and script.ended for script in scripts):
                self.find(SCRIPTS, f"a prolog on {node} had no epilog")
            else:
                self._judge_idle_node(node)

    def _judge_prolog(self, node, first, earlier):
        detail = f"a run began on {node} at {first:.3f} with no prolog of its own"
        if not earlier or earlier[-1].kind != "prolog" or (earlier[-1].ended or inf) > first:
            self.find(SCRIPTS, detail)
        elif earlier[-1].began < self.allocation.time:
            owner = [time for time in self.job.times("allocated") if time < earlier[-1].began][-1:]
            if not self.excuse(excuses.SHARED_SCRIPTS, self.job.unsaved(owner), detail):
                self.find(SCRIPTS, detail)

    def _judge_epilog(self, node, parts, epilogs):
        """If a forgotten run shares the next one's, that is counted with the prolog."""
        following = min((part.began for run in self.job.runs[self.job.runs.index(self) + 1:]
                         for part in run.run.processes(node)), default=inf)
        if following < inf and self.faults.unsaved(self.allocation.time):
            following = inf
        if not any((script.ended or inf) < following for script in epilogs):
            self.find(SCRIPTS, f"the run begun on {node} at {parts[0].began:.3f} had no epilog")
        elif epilogs[0].began < max(part.ended or part.began for part in parts):
            self.find(SCRIPTS, f"an epilog began on {node} while its run went on")

    def _judge_idle_node(self, node):
        """Only a termination tells it of the run. The controller does not repeat that to a node
        that is DOWN, and sends none for a launch that it has forgotten."""
        faults = self.faults.unsaved(self.allocation.time)
        over = max(event.time for event in [self.allocation, *self.events])
        for time, down in self.job.checker.downs:
            if down == node and self.allocation.time < time:
                faults += self.faults.behind_down(node, time).during(self.allocation.time,
                                                                     over + PROMPT)
        if not self.excuse(excuses.NO_TERMINATION, faults, node):
            self.find(SCRIPTS, f"{node} had no epilog for a run that had no process there")
