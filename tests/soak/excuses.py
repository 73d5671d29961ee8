"""What may go wrong though no node is to blame, and how often. See docs/maintainer/soak.md."""
from dataclasses import dataclass

from .plan import SLOTS


@dataclass(frozen=True)
class Excuse:
    text: str
    per_fault: int
    percent: float
    of: str  # "jobs" or "steps"

    def ceiling(self, faults, load):
        """`faults` counts those that overlapped a case of it. A short soak has too little load to
        even out its faults, so it is allowed one fault's worth beyond its share."""
        return min(self.per_fault * faults, self.per_fault + int(load * self.percent / 100))

    def __str__(self):
        return self.text


PREEMPTED = Excuse("a run was preempted", SLOTS, 4, "jobs")
REBOOTED = Excuse("a run lost a node to a reboot", SLOTS, 4, "jobs")
NODE_DOWN = Excuse("a run lost a node that was set DOWN", SLOTS, 3, "jobs")
HALF_REQUEUED = Excuse("a rerun timed out at once, after an unfinished requeue", SLOTS, 1, "jobs")
UNANSWERED = Excuse("a run was requeued for a launch reply that was lost", 4, 0.2, "jobs")
FORGOTTEN_LAUNCH = Excuse("a run was aborted or moved, as its launch was not saved",
                          2 * SLOTS, 3, "jobs")
FORGOTTEN_CANCEL = Excuse("a job FAILED, as its cancel was not saved", 6, 0.4, "jobs")
CANCELLED_IN_REQUEUE = Excuse("a job was cancelled while it was being requeued", 4, 0.3, "jobs")
UNSENT_LAUNCH = Excuse("the controller died before it had sent a launch", SLOTS, 1, "jobs")
UNTOLD_SRUN = Excuse("the controller died before it had told srun to begin", 4, 0.2, "jobs")
SRUN_LEFT = Excuse("the controller missed or forgot that an srun had left", 8, 1.5, "jobs")
UNACCOUNTED = Excuse("the controller died with a record that slurmdbd lacked", SLOTS, 1, "jobs")

FORGOTTEN_STEP = Excuse("sacct lacks the end of a step that was not saved", SLOTS, 5, "steps")
DROPPED_STEP = Excuse("sacct lacks a step's end from a DOWN node", SLOTS // 2, 3, "steps")
UNREPORTED_PART = Excuse("sacct lacks srun's word that a node was out of reach", 4, 1.5, "steps")
NOT_CREATED = Excuse("srun could not get a job or step from the controller", SLOTS, 5, "steps")
NOT_LAUNCHED = Excuse("srun could not reach a node's daemon", SLOTS, 5, "steps")
STILLBORN = Excuse("a shepherd or daemon died as its step was starting", 8, 2, "steps")
BROKEN = Excuse("a stream broke, as shepherd and daemon died while it was set up", 2, 0.1, "steps")
UNTOLD_OF_TASK = Excuse("srun gave 0, as its node had no power until srun gave up", 8, 0.5, "steps")
MISADDRESSED = Excuse("srun obeyed a message for a former owner of its port", 1, 0.1, "steps")

SCRIPT_REPEATED = Excuse("a prolog or epilog was interrupted, and ran again", SLOTS, 8, "jobs")
SHARED_SCRIPTS = Excuse("a forgotten run shared its prolog with the next", 8, 1, "jobs")
REVIVED = Excuse("a run whose end was forgotten had a second prolog and epilog", 8, 0.4, "jobs")
NO_TERMINATION = Excuse("a node that had nothing of a run had no epilog", 8, 1, "jobs")
