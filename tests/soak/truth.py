"""Reads what the jobs themselves wrote down."""
from collections import defaultdict
from dataclasses import dataclass, field

from harness import read


@dataclass
class Part:
    """A script, an srun or a task."""
    began: float
    id: str  # Slurm's, of the job or the step
    ended: float = None
    ending: tuple = None  # such as ("exit", 3), ("signal", 9) or ("oom", 0)
    waits: bool = False  # to be cancelled
    said: str = ""  # an srun's stderr


@dataclass
class Run:
    script: Part = None
    sruns: dict = field(default_factory=dict)  # by the step's place in the plan
    tasks: dict = field(default_factory=lambda: defaultdict(list))  # likewise


class Truth:
    def __init__(self, folder):
        self.folder, self.file = folder, open(folder / "truth")
        self.jobs, self.parts, self.rest = defaultdict(dict), {}, ""

    def catch_up(self):
        *lines, self.rest = (self.rest + self.file.read()).split("\n")
        for line in lines:
            self._add(*line.split())

    def _add(self, time, name, run, place, verb, *words):
        if verb == "begins":
            self._begin(name, run, place, Part(float(time), words[0]))
            return
        part = self.parts[name, run, place]
        if verb == "waits":
            part.waits = True
            return
        part.ended, part.ending = float(time), (words[0], int(words[1]))
        if place.isdigit():
            part.said = read(self.folder / "said" / f"{name}.{run}.{place}")

    def _begin(self, name, run, place, part):
        self.parts[name, run, place] = part
        run = self.jobs[name].setdefault(run, Run())
        if place == "script":
            run.script = part
        elif place.isdigit():
            run.sruns[int(place)] = part
        else:
            run.tasks[int(place.partition(".")[0])].append(part)

    def runs(self, name):
        return list(self.jobs.get(name, {}).values())
