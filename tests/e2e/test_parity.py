"""`make check-parity` must be able to fail."""
from harness import case, expect
from parity import manual
from parity.compare import About, Row, Seen, differences, stale, unintended
from parity.observe import Act, Probe, observe
from parity.runner import build_pose


@case
def every_kind_of_difference_is_found(c):
    pose = build_pose(c.home)
    acts = [Act("scancel -s $(cat signal) $JOB.0", "noticed")]
    facts = observe(c, [
        Probe("same", "echo USR1 >signal; srun --mem=64 -o a ./pose", 1, acts),
        Probe("other", "echo USR2 >signal; ulimit -S -n 99; umask 077; echo hello\n"
                       "ADDED=1 srun --mem=80 -o b ./pose; exit 3", 1, acts)], pose)
    found = {f"{one.who}: {one.what}" for one in differences("", "", *facts.values())}
    expect({"task 0: variable ADDED", "task 0: limit open files", "task 0: Umask", "b: file",
            "task 0: signals", "client's stdout: line hello", "client: exit code",
            "job 2: JobState"} - found, set(), "the differences that were missed")
    expect(any("of own cgroup" in key or "of job cgroup" in key for key in found), True,
           "whether the memory limit differs")
    expect({"task 0: Groups", "task 0: session", "n1: state"} & found, set(), "false differences")


@case(start=False)
def rows_excuse_only_what_they_name(c):
    found = differences("22.05", "probe", {"a: x": "1", "a: y": "1", "a: z": About(100)},
                        {"a: x": "2", "a: y": "2", "a: z": About(101)})
    fits, too_narrow, elsewhen = Seen("x"), Seen("y", drover="3"), Seen("y", releases="26.05")
    rows = [Row("", "", "", fits, too_narrow, elsewhen)]
    expect([one.what for one in unintended(found, rows)], ["y"], "the unintended differences")
    expect(stale(found, rows, "22.05"), [too_narrow], "what no longer differs")
    expect(manual.updated(), manual.PAGE.read_text(), "docs/admin/tables/differences.md")
