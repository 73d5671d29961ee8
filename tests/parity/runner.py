"""Runs the same jobs on stock slurmd and on drover, and fails on any unintended difference."""
import argparse
import contextlib
import fnmatch
import os
import pickle
import select
import subprocess
import sys
import time
from collections import namedtuple
from pathlib import Path

from harness import read, release
from harness.checks import SLOW
from harness.cluster import Cluster, Setup
from harness.stage import TESTS, Stage

from . import compare, manual
from .intended import ROWS
from .observe import IN_VAIN, observe
from .sites import SITES, prepare

SIDES = ("stock", "drover")
TIMEOUT = 900
Run = namedtuple("Run", "stage release site probes side")


def _arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("patterns", nargs="*", help="sites or probes, such as scripts or 'endings.cancel*'")
    add("--build", type=Path, default=TESTS.parent / "build", metavar="DIR",
        help="test the programs in DIR/bin")
    add("--root", type=Path, action="append", metavar="DIR",
        help="take Slurm from this root; may be repeated, and / is this machine's")
    add("-j", "--jobs", type=int, default=min(8 * len(os.sched_getaffinity(0)), 16), metavar="N",
        help="how many clusters run at once (%(default)s)")
    add("--all", action="store_true", help="print each difference, and not one of each kind")
    add("--keep", action="store_true", help="keep each cluster's folder, with its logs")
    add("--write-docs", action="store_true", help="only write docs/admin/tables/differences.md")
    args = parser.parse_args()
    if args.jobs < 1:
        parser.error("--jobs must be at least 1")
    for pattern in args.patterns:
        if not any(_is_chosen(site, probe, [pattern]) for site in SITES for probe in site.probes):
            parser.error(f"no probe matches {pattern}")
    return args


def _is_chosen(site, probe, patterns):
    return not patterns or any(pattern == site.name or fnmatch.fnmatchcase(
        f"{site.name}.{probe.name}", pattern) for pattern in patterns)


def build_pose(folder):
    subprocess.run(["cc", "-D_GNU_SOURCE", "-O1", "-o", folder / "pose", TESTS / "parity/pose.c"],
                   check=True, env={"PATH": os.defpath})
    return folder / "pose"


def _plan(stage, patterns):
    version = release.version(stage.root)
    build_pose(stage.folder)
    stage.programs()
    for site in SITES:
        probes = [probe for probe in site.probes if _is_chosen(site, probe, patterns)
                  and max(probe.since, site.since) <= version <= probe.until]
        if probes:
            yield from (Run(stage, version, site, probes, side) for side in SIDES)


def _home(run):
    """Of one length on both sides, since some names are cut short."""
    return run.stage.folder / f"{run.site.name}.{run.side[0]}"


def _start(run):
    def inside():
        c = Cluster(run.stage, _home(run), Setup([run.side] * 2, start=False, **run.site.setup))
        prepare(c)
        c.start_all()
        facts = observe(c, run.probes, run.stage.folder / "pose")
        (c.home / "facts").write_bytes(pickle.dumps(facts))
        return 0
    return run.stage.start(_home(run), inside)


def _run_all(runs, jobs):
    """Returns the runs that broke down."""
    waiting, running, broken = sorted(runs, key=lambda run: SITES.index(run.site)), {}, []
    while waiting or running:
        while waiting and len(running) < jobs:
            run = waiting.pop(0)
            running[_start(run)] = run, time.monotonic() + TIMEOUT * SLOW
        ended, _, _ = select.select(list(running), [], [], 1)
        for sandbox, (run, deadline) in list(running.items()):
            if sandbox in ended or time.monotonic() > deadline:
                del running[sandbox]
                if run.stage.finish(sandbox):
                    broken.append(run)
    return broken


def _compare(stock_run, drover_run):
    """Returns the differences, the count of facts, and the probes that stock did not live up to."""
    stock, drover = (pickle.loads((_home(run) / "facts").read_bytes())
                     for run in (stock_run, drover_run))
    found, idle = [], []
    for probe in stock_run.probes:
        name, facts = f"{stock_run.site.name}.{probe.name}", stock[probe.name]
        found += compare.differences(stock_run.release, name, facts, drover[probe.name])
        if facts["run: processes that posed"] != str(probe.poses) or any(
                key.startswith(IN_VAIN) for key in facts):
            said = [key for key in facts if key.startswith((IN_VAIN, "client's stderr"))]
            idle.append(f"{name} misses its aim under stock {stock_run.release}: {said}")
    return found, sum(map(len, stock.values())), idle


def _judge(version, runs, broken, is_whole):
    """Returns the unintended differences, the other faults, and a line of totals."""
    found, count, faults = [], 0, []
    for pair in zip(runs[::2], runs[1::2]):
        faults += [f"{run.site.name} broke down on {run.side} under {version}. n1 logged:\n"
                   f"{read(_home(run) / 'log/n1.log')[-1500:]}" for run in pair if run in broken]
        if not any(run in broken for run in pair):
            more, facts, idle = _compare(*pair)
            found, count, faults = found + more, count + facts, faults + idle
    if is_whole and not any(run in broken for run in runs):
        faults += [f"no longer differs under {version}: {seen}"
                   for seen in compare.stale(found, ROWS, version)]
    wrong = compare.unintended(found, ROWS)
    return wrong, faults, (
        f"Slurm {version}: {sum(len(run.probes) for run in runs[::2])} probes, {count} facts, "
        f"{len(found) - len(wrong)} differ as intended, {len(wrong)} otherwise; "
        f"{len(faults)} other faults")


def main():
    args = _arguments()
    if args.write_docs:
        manual.PAGE.write_text(manual.updated())
        return 0
    if len(os.sched_getaffinity(0)) < 2:
        sys.exit("the probes need two CPUs")
    with contextlib.ExitStack() as stack:
        stages = [stack.enter_context(Stage(args.build, args.keep, root != Path("/") and root))
                  for root in args.root or [Path("/")]]
        plans = [list(_plan(stage, args.patterns)) for stage in stages]
        broken = _run_all(sum(plans, []), args.jobs)
        verdicts = [_judge(plan[0].release, plan, broken, not args.patterns)
                    for plan in plans if plan]
    if not verdicts:
        sys.exit("no chosen probe is for these releases")
    wrong, faults, totals = zip(*verdicts)
    wrong, faults = sum(wrong, []), sum(faults, [])
    if manual.updated() != manual.PAGE.read_text():
        faults.append("docs/admin/tables/differences.md is stale: use --write-docs")
    lines = [" | ".join(one) for one in wrong] if args.all else compare.report(wrong)
    print(*lines, *faults, *totals, sep="\n")
    return 1 if wrong or faults else 0
