"""A short soak, and proof that its checker can fail."""
import os
import sys
from subprocess import PIPE

from harness import OOM, SUCCESS, case, expect, until
from soak import checker, gauges
from soak.checker import ABORTED, CUT, FORGOTTEN, LOST, STUCK, TWICE, UNANSWERED, WRONG
from soak.plan import Plan, Step
from soak.records import Record
from soak.soak import SETUP, Soak
from soak.truth import Part, Run


@case(**SETUP, drover_only=True, timeout=600)
def a_minute(c):
    soak = Soak(c, int(os.environ.get("DROVER_TEST_SEED", 1)), jobs=300, faults=40, seconds=35)
    expect(soak.run(with_memory=False), 0, "violations")


def script(ending, began=0):
    return Run(Part(began, "7", ending and began + 1, ending))


def with_step(ending, code, said=""):
    """A script that succeeds after one step of one task."""
    run = script(("exit", 0))
    run.sruns[0] = Part(0, "srun", 1, ("exit", code), said=said)
    run.tasks[0].append(Part(0, "7.0", 1, ending))
    return run


@case(start=False)
def the_checker_tells_wrong_from_right(c):
    def finds(want, runs, outcome, step=None, **evidence):
        plan = Plan("j", "steps", "", [Step(1, ["an act"])], ["n1"])
        records = {"j": Record("7", outcome, {"7.0": step})} if outcome else {}
        found = checker.Checker(checker.Evidence({"j": plan}, {"j": runs}, records, **evidence))
        expect(list(found.findings), want, f"findings on {runs}, {outcome}, {step}, {evidence}")

    finds([], [script(("exit", 3))], "FAILED 3:0")
    finds([], [script(("oom", 0))], OOM)
    finds([WRONG], [script(("exit", 3))], SUCCESS)
    finds([WRONG], [script(("exit", 137))], OOM)
    finds([WRONG], [script(("oom", 0))], "FAILED 0:9")
    finds([CUT], [script(None)], SUCCESS)
    finds([LOST], [], SUCCESS)
    finds([LOST], [], None, accepted={"j"})
    finds([LOST], [script(("exit", 0))], "RUNNING 0:0")
    finds([STUCK], [script(("exit", 0))], SUCCESS, queued={"j"})

    twice = [script(("exit", 0)), script(("exit", 0), began=10)]
    finds([TWICE], twice, SUCCESS)
    finds([UNANSWERED], twice, SUCCESS, deeds={"7": [(5, "unanswered")]})
    finds([TWICE], twice, SUCCESS, deeds={"7": [(-30, "unanswered")]})
    finds([TWICE], twice, SUCCESS, deeds={"7": [(5, "aborted")]})
    finds([ABORTED], [script(None), twice[1]], SUCCESS, deeds={"7": [(5, "aborted")]})

    finds([], [with_step(("signal", 9), 137)], SUCCESS, "CANCELLED 0:9")
    finds([WRONG], [with_step(("exit", 3), 0)], SUCCESS, "FAILED 3:0")
    finds([WRONG], [with_step(("exit", 3), 3)], SUCCESS, SUCCESS)
    finds([FORGOTTEN], [with_step(("exit", 3), 3)], SUCCESS, None, forgotten={"7.0"})
    finds([WRONG], [with_step(None, 0)], SUCCESS, "CANCELLED 0:9", double_deaths=[("n1", 0, 1)])
    finds([CUT], [with_step(None, 137)], SUCCESS, "CANCELLED 0:9", double_deaths=[("n2", 0, 1)])


@case(start=False)
def the_gauge_sees_a_leak_and_only_a_leak(c):
    """Each line that the child reads makes it allocate 1,000 blocks, and keep or free them."""
    child = c.popen(sys.executable, "-uc", """if True:
        import ctypes, sys
        libc = ctypes.CDLL(None)
        libc.malloc.restype = ctypes.c_void_p
        for line in sys.stdin:
            for block in [libc.malloc(40) for _ in range(1000)]:
                line == "keep\\n" or libc.free(ctypes.c_void_p(block))
            print()""", stdin=PIPE, env=gauges.PLAIN_HEAP)

    def after(word):
        print(word, file=child.stdin, flush=True)
        child.stdout.readline()
        return until(lambda: gauges.heap_in_use(child.pid), "a readable heap")
    before = after("free")
    expect([after(word) > before + gauges.MEMORY_SLACK for word in ("free", "keep")],
           [False, True], "whether the heap grew")
