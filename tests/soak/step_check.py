"""Compares a step's record, and what its srun said, with what its tasks wrote down."""
import re
from math import inf

from harness import SUCCESS

from . import excuses
from .faults import CONTROL, MESSAGE_TIMEOUT, SLURMD_TIMEOUT, Faults
from .outcomes import CUT, NO_STATUS, SIGNALED, STUCK, WRONG, outcome_of, srun_code_of
from .plan import IMMEDIATE

CANNOT_CREATE = (r"Unable to (create step|confirm allocation|allocate resources)|"
                 r"Job allocation \d+ has been revoked|_accept_msg_connection")
# Slurm 26.05's srun gives up like this after a SIGPIPE, which a dying munged can cause.
INTERRUPTED = "No step_layout given for pending step"
CANNOT_REACH = r"Task launch for .* failed on node (\w+): (.*)"
# The errors of a connection or of MUNGE. Any other is the node's own refusal.
NO_CONTACT = (r"(?i)communication|connection|socket timed out|zero bytes|authentication|"
              r"transport endpoint|header lengths|unexpected missing socket")
# srun does not check which job the controller says is over.
TOLD_TO_ABORT = r"((?!.*error).*\n)*srun: Complete \D*(?P<job>\d+).* received\n" \
                r"(.*\n)*srun: Job step aborted"
NODE_FAILURE = r"Node failure on (\w+)"
TIMED_OUT = "Timed out waiting for job step to complete"
LAUNCHING = r"launching .* on host (\w+), (\d+) tasks"


class StepCheck:
    def __init__(self, run, srun, tasks, plan):
        self.run, self.job, self.srun, self.tasks = run, run.job, srun, tasks
        self.faults, self.find, self.excuse = run.faults, run.find, run.excuse
        self.id = tasks[0].id if tasks else None
        self.nodes = sorted({task.node for task in tasks})
        self.began = max(srun.began, run.allocation.time)
        endings = [task.ending for task in tasks if task.ending]
        is_whole = len(endings) == len(plan.acts) == len(tasks)
        self.ending = max(endings, key=srun_code_of) if is_whole else None
        self.ended = max(task.ended for task in tasks) if is_whole else inf
        self.blows = [blow for blow in run.blows if blow.time <= (srun.ended or inf)]

    def judge(self):
        self._judge_srun()
        if self.tasks:
            self._judge_record()

    def _judge_srun(self):
        code = self.srun.ending and self.srun.ending[1]
        if self.ending and code == srun_code_of(self.ending):
            return
        detail = f"srun of {self.id} gave {code} for {self.ending}: {self.srun.said[-400:]!r}"
        if (self.run.following or self.run is not self.job.deciding_run) and self.blows:
            return  # the run is void, and is counted as such
        if code and not self.tasks and self.job.help is excuses.UNTOLD_SRUN:
            return  # the soak ended it, which needs an excuse of its own
        if code is None:
            self.find(STUCK, f"the srun of {self.id} never ended")
        elif code == 0:
            if not self.excuse(excuses.UNTOLD_OF_TASK, self._behind_silence(), detail):
                self.find(WRONG, detail)
        elif not any(self.excuse(*reason, detail) for reason in self._reasons_to_fail()):
            self.find(WRONG if self.ending else CUT, detail)

    def _behind_silence(self):
        """The losses of power that left nothing on a node to speak before srun gave it up."""
        said, ended = self.srun.said, self.srun.ended
        nodes = re.findall(NODE_FAILURE, said)
        if TIMED_OUT in said:
            nodes += [task.node for task in self.tasks if not task.ending]
        return [reboot for node in nodes
                for reboot in self.faults.reboots(node).striking(self.began, ended)
                if not self.faults.left_time_to_report(node, reboot.began, ended)]

    def _reasons_to_fail(self):
        """Each excuse that fits what srun said, with the faults that could be behind it."""
        said, ended = self.srun.said, self.srun.ended
        faults = self.faults.during(self.began, ended)
        for blow in self.blows:
            if not self.run.is_batch or blow.excuse is excuses.FORGOTTEN_LAUNCH:
                yield blow.excuse, blow.faults
            elif blow.excuse is excuses.REBOOTED:
                yield blow.excuse, faults.reboots(*self.nodes)
        if self.ending:
            return
        if re.search(CANNOT_CREATE, said):
            if "already completing or completed" in said:
                yield excuses.HALF_REQUEUED, self.run.overdue
            yield excuses.NOT_CREATED, self._behind_refusal()
        elif INTERRUPTED in said and not self.tasks:
            yield excuses.NOT_CREATED, faults.ending("munged").striking(self.began, ended)
        elif refusals := re.findall(CANNOT_REACH, said):
            for node, error in refusals:
                if re.search(NO_CONTACT, error):
                    yield excuses.NOT_LAUNCHED, faults.failing_calls(node, "munged")
                elif error == "Invalid job credential":
                    yield excuses.NOT_LAUNCHED, faults.failing_calls("munged")
        elif (told := re.match(TOLD_TO_ABORT, said)) and told["job"] != self.job.id:
            yield excuses.MISADDRESSED, self.faults.inflicted().during(
                self.began - SLURMD_TIMEOUT, ended)
        else:
            blows, short = faults.striking(self.began, ended), self._nodes_short_of_tasks()
            yield excuses.STILLBORN, blows.on_shepherds(*short) + blows.ending(*short)
            yield excuses.STILLBORN, [fault for fault in faults.on(*short)
                                      if fault.ended - fault.began >= SLURMD_TIMEOUT / 3]
            yield excuses.BROKEN, [
                fault for fault in blows.on_shepherds(*self.nodes)
                if self.faults.ending(fault.node).during(fault.began - 1, fault.ended + 1)]

    def _behind_refusal(self):
        """The controller calls a node busy from a missed call until the next ping that it answers.
        Then, as after a call that has timed out, srun sleeps out its --immediate."""
        ended = self.srun.ended
        if "Requested nodes are busy" in self.srun.said:
            faults = self.faults.failing_calls(*CONTROL, *self.run.nodes)
            return faults.during(self.began - SLURMD_TIMEOUT / 2, ended)
        return self.faults.failing_calls(*CONTROL).during(
            max(self.began, ended - IMMEDIATE - MESSAGE_TIMEOUT), ended)

    def _nodes_short_of_tasks(self):
        return [node for node, count in re.findall(LAUNCHING, self.srun.said)
                if sum(task.node == node for task in self.tasks) < int(count)]

    def _judge_record(self):
        run_record = self.run.record()
        record = run_record and run_record.steps.get(self.id)
        want = outcome_of(self.ending, "CANCELLED") if self.ending else "a failure"
        detail = f"step {self.id} is {record}, not {want}"
        created = [event.time for event in self.job.events
                   if event.kind == "step created" and event.step == self.id]
        own = [time for time in created if time <= self.tasks[0].began][-1:]
        if not record or not record.is_reported:
            if not any(self.excuse(*reason, detail) for reason in self._reasons_for_no_end(own)):
                self.find(WRONG, detail)
        elif not self._is_right(record, want):
            reasons = [*self._reasons_for_missing_part(record)]
            if own and own[0] < created[-1]:  # the step that took its number has overwritten it
                reasons.append((excuses.FORGOTTEN_STEP, self.job.unsaved(own + created[-1:])))
            if own and created[0] < own[0]:  # the record is that of the run before
                reasons.append((excuses.FORGOTTEN_STEP, self._behind_forgotten_rerun(own[0])))
            if record.outcome == NO_STATUS:
                reasons.append((excuses.REBOOTED, self._behind_lost_status()))
            if not any(self.excuse(*reason, detail) for reason in reasons):
                self.find(WRONG, detail)

    def _behind_forgotten_rerun(self, created):
        """The deaths that undid both the step's creation and the requeue before it."""
        requeues = [time for time in self.job.times("requeued") if time < created]
        return self.job.unsaved(requeues[-1:]).unsaved(created)

    def _behind_lost_status(self):
        """The reboots that fell between a task's writing down its ending and the journal's."""
        return [reboot for task in self.tasks if task.ended
                for reboot in self.faults.reboots(task.node).striking(task.ended, self.run.until)
                if not self.faults.left_time_to_record(task.node, task.ended, reboot.began)]

    def _is_right(self, record, want):
        """A task writes down its ending just before it ends, and a signal may come between."""
        if not self.ending:
            return record.outcome != SUCCESS
        if record.outcome == want:
            return record.has_usage
        return record.outcome in SIGNALED and any(blow.time < self.ended + 1 for blow in self.blows)

    def _reasons_for_no_end(self, created):
        """A node repeats an end that the controller had not saved, so that is no reason."""
        yield excuses.FORGOTTEN_STEP, self.job.unsaved(created)
        ends = [event.time for event in self.run.events
                if event.kind == "step ended" and event.step == self.id]
        yield excuses.UNACCOUNTED, self.job.unaccounted(created + ends[-1:])
        for node in self.nodes:
            yield excuses.DROPPED_STEP, self._behind_drop(node)

    def _reasons_for_missing_part(self, record):
        """When a job is over, the controller closes its steps with what it has of them. So the
        record must be just what the other node has reported."""
        for node in self.run.nodes:
            others = [task.ending for task in self.tasks if task.node != node]
            if not others or not all(others) or \
                    record.outcome != outcome_of(max(others, key=srun_code_of), "CANCELLED"):
                continue
            yield excuses.DROPPED_STEP, self._behind_drop(node)
            ended = self.srun.ended or self.run.until
            if node not in self.nodes and self.faults.on(node, "munged").during(self.began, ended):
                # Only srun knows that the launch failed there, and it says so once.
                yield excuses.UNREPORTED_PART, sum(
                    (blow.faults for blow in self.blows),
                    self.faults.unsaved(ended) + self.faults.on_control().during(ended - 1, ended))

    def _behind_drop(self, node):
        """The faults that had the node set DOWN before it could report its part."""
        ended = min(self.srun.ended or inf,
                    max((task.ended or inf for task in self.tasks if task.node == node),
                        default=inf))
        return sum((self.faults.behind_down(node, time) for time, down in self.job.checker.downs
                    if down == node and self.began < time <= self.run.until
                    and not self.faults.left_time_to_report(node, ended, time)), Faults())
