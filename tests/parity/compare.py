"""Finds the differences between two sides' facts, and holds them against the intended ones."""
import math
import re
from collections import defaultdict, namedtuple
from dataclasses import dataclass

ABSENT = "(none)"
RELEASES = "22.05 24.11 26.05"
Difference = namedtuple("Difference", "release probe who what stock drover")


class About(float):
    """A measured figure."""
    TOLERANCE = 0.15


def _same(one, other):
    if isinstance(one, About) and isinstance(other, About):
        return math.isclose(one, other, rel_tol=About.TOLERANCE)
    return one == other


def _by_subject(facts):
    subjects = defaultdict(dict)
    for key, fact in facts.items():
        who, what = key.split(": ", 1)
        subjects[who][what] = fact
    return subjects


def differences(release, probe, stock, drover):
    sides, found = (_by_subject(stock), _by_subject(drover)), []
    for who in sorted(sides[0].keys() | sides[1].keys()):
        one, other = (side[who] for side in sides)
        if not (one and other) and any(what.startswith("variable") for what in one | other):
            one, other = ({"has run": bool(facts)} for facts in (one, other))
        found += [Difference(release, probe, who, what, str(one.get(what, ABSENT)),
                             str(other.get(what, ABSENT)))
                  for what in sorted(one | other) if not _same(one.get(what), other.get(what))]
    return found


@dataclass(frozen=True)
class Seen:
    """How an intended difference shows. The patterns must match whole."""
    what: str
    stock: str = ".*"
    drover: str = ".*"
    probe: str = ".*"
    who: str = ".*"
    releases: str = RELEASES

    def covers(self, difference):
        return difference.release in self.releases and all(
            re.fullmatch(getattr(self, part), getattr(difference, part), re.DOTALL)
            for part in ("what", "stock", "drover", "probe", "who"))


class Row:
    """An intended difference, in the words of docs/admin/tables/differences.md."""

    def __init__(self, stock, drover, reason, *seen):
        self.stock, self.drover, self.reason, self.seen = stock, drover, reason, seen


def unintended(found, rows):
    return [difference for difference in found
            if not any(seen.covers(difference) for row in rows for seen in row.seen)]


def stale(found, rows, release):
    """What the rows claim of a release, but a whole run of it did not show."""
    return [seen for row in rows for seen in row.seen if release in seen.releases
            and not any(seen.covers(one) for one in found if one.release == release)]


def report(found):
    """One difference often shows in many probes, and is told once."""
    places = defaultdict(list)
    for difference in found:
        places[re.sub(r"\d+", "N", difference.what) if difference.what.startswith("line")
               else difference.what, ABSENT == difference.stock, ABSENT == difference.drover
               ].append(difference)
    for first, *others in places.values():
        yield f"{first.probe} under {first.release}, {first.who}: {first.what}"
        yield f"    stock:  {first.stock}\n    drover: {first.drover}"
        if others:
            probes = list(dict.fromkeys(one.probe for one in others))
            releases = " ".join(sorted({one.release for one in others}))
            yield (f"    and {len(others)} more under {releases}, in {' '.join(probes[:4])}"
                   + f" and {len(probes) - 4} others" * (len(probes) > 4))
