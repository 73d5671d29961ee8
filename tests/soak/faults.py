"""The mix of faults, and what the checker asks about those that were inflicted."""
import random
from dataclasses import dataclass

from harness.checks import SLOW

from .plan import pick

SURVIVOR = "n1"  # its daemon is stopped but never killed, so that a leak can add up
SLURMD_TIMEOUT, MESSAGE_TIMEOUT = 20, 5
CONTROL = "slurmctld", "munged"
FAULTS = {
    "kill shepherds": 20, "stop shepherds": 10, "kill daemon": 12, "stop daemon": 10,
    "restart daemon": 3, "kill daemon, kill shepherds": 10, "stop daemon, kill shepherds": 6,
    "kill daemon, stop shepherds": 4, "kill munged": 4, "stop munged": 4, "stop slurmctld": 5,
    "restart slurmctld": 2, "kill slurmctld": 2, "kill munged, kill daemon": 2,
    "stop slurmctld, kill daemon, kill shepherds": 3,
    "kill slurmctld, kill munged, kill daemon, kill shepherds": 1,
    "reboot node": 3, "shutdown node": 3, "preempt jobs": 8,
    "slow spool": 4, "hang spool": 4, "exhaust pids": 4,
}
# To the checker, each is a stop of the node's daemon and shepherds: they are there, and held up.
STRAINS = "slow spool", "hang spool", "exhaust pids"
POWER_OFFS = "reboot node", "shutdown node"
MILD_FAULTS = {kind: weight for kind, weight in FAULTS.items()
               if "kill slurmctld" not in kind and kind not in STRAINS}
# Seconds: most are brief, some outlast a shepherd's grace, and a few outlast MessageTimeout.
LENGTHS = {(0, 0.2): 45, (0.2, 1.5): 45, (2, 4): 8, (6, 8): 2}
# An outage lasts until the controller has set the node DOWN, and then for 0 to 8 s more. Outages
# come at fixed places, so that a short soak has one and a long soak is not made of them.
OUTAGES = {"stop daemon": 2, "kill daemon": 1, "kill daemon, kill shepherds": 1, "reboot node": 1}
FIRST_OUTAGE, OUTAGE_EVERY = 15, 60

PROMPT = 3 * SLOW  # seconds in which a node that nothing hinders records and reports an end
BRIEF = 1  # second
LONGEST_BACK_OFF = 10  # seconds between a node's tries to reach the controller


@dataclass(eq=False)
class Fault:
    kind: str
    node: str = None
    began: float = None
    ended: float = None
    struck: float = None  # by then every blow had fallen
    seconds: float = 0
    is_outage: bool = False
    dice: random.Random = None
    # If it ended the controller, the spans of time whose news may be missing...
    unsaved: tuple = None  # ...from StateSaveLocation
    unaccounted: tuple = None  # ...from slurmdbd, though StateSaveLocation has it

    @property
    def blows(self):
        """Each victim, as the cluster names it, and what is done to it."""
        if self.kind in STRAINS:
            return {self.node: "stop", "shepherds": "stop"}
        words = [blow.split() for blow in self.kind.split(", ")]
        return {self.node if victim in ("daemon", "node") else victim: action
                for action, victim in words}

    def __str__(self):
        return self.kind + " past SlurmdTimeout" * self.is_outage


def fault(seed, number, nodes, is_mild):
    """Under mild faults the controller loses neither its state nor a node."""
    dice = random.Random(f"{seed} fault {number}")
    is_outage = not is_mild and number % OUTAGE_EVERY == FIRST_OUTAGE
    kind = pick(dice, OUTAGES if is_outage else MILD_FAULTS if is_mild else FAULTS)
    ends_daemon = any(blow in kind for blow in ("kill daemon", "restart daemon", *POWER_OFFS))
    node = dice.choice([node for node in nodes if node != SURVIVOR or not ends_daemon])
    seconds = dice.uniform(*(0, 8) if is_outage else pick(dice, LENGTHS))
    if kind in ("kill shepherds", "preempt jobs"):  # there is nothing to bring back
        seconds = 0
    return Fault(kind, node, seconds=seconds, is_outage=is_outage, dice=dice)


class Faults(list):
    """Each question narrows the list, so that they can be chained. `+` joins two answers."""

    def __add__(self, other):
        return Faults(dict.fromkeys([*self, *other]))

    def _where(self, test):
        return Faults(filter(test, self))

    def during(self, first, last):
        return self._where(lambda fault: fault.began <= last and first <= fault.ended)

    def striking(self, first, last):
        """A blow touches only the processes that are there when it falls."""
        return self._where(lambda fault: fault.began <= last
                           and first <= (fault.struck or fault.ended))

    def on(self, *victims):
        """A node's name stands for its daemon."""
        return self._where(lambda fault: fault.blows.keys() & victims)

    def on_control(self):
        """Those that keep everybody from the controller."""
        return self.on(*CONTROL)

    def inflicted(self):
        """Slow answers are only observed, and are no excuse by themselves."""
        return self._where(lambda fault: "answers" not in fault.blows)

    def on_shepherds(self, *nodes):
        """These hit the hooks of prologs and epilogs too."""
        return self.on("shepherds")._where(lambda fault: fault.node in nodes)

    def ending(self, *victims):
        return self._where(lambda fault: any(fault.blows.get(victim, "stop") != "stop"
                                             for victim in victims))

    def failing_calls(self, *victims):
        """A brief stop only delays a call."""
        return self.ending(*victims) + self.on(*victims)._where(
            lambda fault: fault.ended - fault.began >= BRIEF)

    def reboots(self, *nodes):
        return self._where(lambda fault: fault.kind in POWER_OFFS and fault.node in nodes)

    def unsaved(self, time):
        """The controller's deaths that may have undone what it did at that time."""
        return self._where(lambda fault: _within(fault.unsaved, time))

    def unaccounted(self, time):
        """Those that may have kept it from slurmdbd, with no way for a node to tell it again."""
        return self._where(lambda fault: _within(fault.unaccounted, time))

    def behind_down(self, node, time):
        """Those that explain why the controller set a node DOWN. It pings every third of
        SlurmdTimeout, and skips a node that it has heard within the last third. So the node must
        have been out of reach for the third that is left."""
        found = (self.on(node) + self.on_control()).during(time - 2 * SLURMD_TIMEOUT, time)
        silence = sum(fault.ended - fault.began for fault in found)
        return found if silence >= SLURMD_TIMEOUT / 3 else Faults()

    def left_time_to_report(self, node, first, last):
        """Whether the node had PROMPT seconds on end, in that span, to reach a controller that
        kept up."""
        hindrances = self.on(node, "answers") + self.on_shepherds(node) + self.on_control()
        return _has_gap(hindrances, first, last)

    def left_time_to_record(self, node, first, last):
        """Likewise, to journal the end of a task."""
        return _has_gap(self.on_shepherds(node), first, last)


def _within(span, time):
    return span and span[0] <= time <= span[1]


def _has_gap(faults, first, last):
    """After a fault a node may back off for as long again."""
    free_from = first
    for fault in sorted(faults.during(first - LONGEST_BACK_OFF, last), key=lambda hit: hit.began):
        if fault.began - free_from >= PROMPT:
            return True
        free_from = max(free_from, fault.ended + min(fault.ended - fault.began, LONGEST_BACK_OFF))
    return last - free_from >= PROMPT
