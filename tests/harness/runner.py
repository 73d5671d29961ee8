"""Runs the end-to-end cases, several at a time, each on a cluster of its own."""
import argparse
import fnmatch
import os
import re
import select
import shutil
import subprocess
import sys
import textwrap
import time
import traceback
from collections import Counter
from pathlib import Path

from . import release
from .cases import TAGS, collect
from .checks import SLOW, Failure, Skip, skip_unless
from .cluster import Cluster
from .stage import TESTS, Stage
from .system import read

SKIPPED = 77
IN_GUEST = Path("/run/guest/run").exists()
LOG_LINES = 15
MAX_NODE_LOGS = 8
CHATTY = ("slurmctld", "backup")  # their standard error repeats their log file


def _arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    tags = "; ".join(f"{tag}: {meaning}" for tag, meaning in TAGS.items())
    add = parser.add_argument
    add("patterns", nargs="*", help="such as oom, oom.real_kill or '*cancel*'; by default all")
    add("--build", type=Path, default=TESTS.parent / "build", metavar="DIR",
        help="test the programs in DIR/bin")
    add("--stock", action="store_true", help="test Slurm's own slurmd instead")
    add("--root", type=Path, metavar="DIR", help="take Slurm from this root; see tests/make-root")
    add("--auth", choices=["munge", "slurm"], default="munge",
        help="the AuthType of every cluster; slurm needs a --root")
    add("--also", action="append", default=[], choices=TAGS, help=f"add tagged cases ({tags})")
    add("--only", choices=TAGS, help="run only the cases with this tag")
    add("-j", "--jobs", type=int, default=min(3 * len(os.sched_getaffinity(0)), 12), metavar="N",
        help="how many cases run at once (%(default)s)")
    add("--keep", action="store_true", help="keep each case's folder, with its logs")
    add("--list", action="store_true", help="only print the cases' names")
    args = parser.parse_args()
    if args.jobs < 1:
        parser.error("--jobs must be at least 1")
    return args


def _matches(case, pattern):
    return any(fnmatch.fnmatchcase(case.name, pattern + end) for end in ("", ".*", ":*"))


def _select(args):
    cases = [case for case in collect() if case.tags <= {*args.also, args.only}
             and (not args.only or args.only in case.tags)]
    patterns = args.patterns or ["*"]
    for pattern in patterns:
        if not any(_matches(case, pattern) for case in cases):
            sys.exit(f"no case matches {pattern}; tagged cases need --also or --only")
    chosen = [case for case in cases if any(_matches(case, pattern) for pattern in patterns)]
    return sorted(chosen, key=lambda case: (case.alone, -case.timeout))  # the long ones first


class Run:
    """One case in its sandbox."""

    def __init__(self, stage, case, number, may_skip):
        self.stage, self.case, self.may_skip = stage, case, may_skip
        self.home = stage.folder / str(number)  # short, as sockets are made beneath it
        self.began = time.monotonic()
        self.deadline = self.began + case.timeout * SLOW
        self.sandbox = stage.start(self.home, self._inside)

    def fileno(self):
        return self.sandbox.fileno()

    def _inside(self):
        with open(self.home / "report", "w") as report:
            os.dup2(report.fileno(), 1)
            os.dup2(report.fileno(), 2)
        if self.case.drover_only and not self.stage.build:
            print("stock slurmd does not promise this")
            return SKIPPED
        try:
            code = self._try()
        except Failure as failure:
            if self.case.must_fail and re.search(self.case.must_fail, str(failure), re.DOTALL):
                return 0
            for frame in traceback.extract_tb(failure.__traceback__):
                if Path(frame.filename).parent.name == "e2e":
                    print(f"tests/e2e/{Path(frame.filename).name}:{frame.lineno}: {frame.line}")
            print(failure)
            return 1
        if self.case.must_fail:
            print(f"the case should have failed with {self.case.must_fail!r}")
            return 1
        return code

    def _try(self):
        try:
            is_guest_case, variant = "guest" in self.case.tags, self.case.setup.variant
            skip_unless(IN_GUEST or not is_guest_case, "this is safe only under tests/guest")
            skip_unless(not variant or self.stage.has(variant),
                        f"this needs `make {variant}-build`")
            cluster = Cluster(self.stage, self.home, self.case.setup)
            if is_guest_case and self.case.alone:
                cluster.deaths.watch_the_machine()
            with cluster.checked_for_crashes():
                self.case.function(cluster, *self.case.arguments)
        except Skip as reason:
            if not self.may_skip:
                raise Failure(f"a skip that tests/expected-skips does not allow here: {reason}"
                              ).with_traceback(reason.__traceback__) from None
            print(reason)
            return SKIPPED
        return 0

    def finish(self):
        """Cleans up, prints the result, and returns "passed", "failed" or "skipped"."""
        seconds = time.monotonic() - self.began
        code = self.stage.finish(self.sandbox)
        report = read(self.home / "report").rstrip()
        place = f" in {self.home}" if self.stage.keep else ""
        if code == SKIPPED:
            print(f"skip {self.case.name}: {report}")
        else:
            print(f"{'FAIL' if code else 'ok  '} {self.case.name} ({seconds:.1f} s){place}")
        if code not in (0, SKIPPED):
            self._explain(report, code)
        elif code == 0 and report:
            print(textwrap.indent(report, "     "))
        if not self.stage.keep:
            shutil.rmtree(self.home)
        return {0: "passed", SKIPPED: "skipped"}.get(code, "failed")

    def _explain(self, report, code):
        lines = report.splitlines()
        if code < 0:
            late = time.monotonic() > self.deadline
            lines.append("the case ran out of time" if late else f"killed by signal {-code}")
        shown = []
        for log in [*sorted(self.home.glob("log/*.log")), *sorted(self.home.glob("log/*.out"))]:
            tail = read(log).splitlines()[-LOG_LINES:]
            repeats = tail in shown or (log.suffix == ".out" and log.stem in CHATTY
                                        and read(log.with_suffix(".log")))
            in_crowd = len(self.case.setup.kinds) > MAX_NODE_LOGS and log.stem[1:].isdigit()
            if tail and not repeats and not in_crowd and log.stem != "munged":
                lines += [f"--- the end of {log.name}", *tail]
                shown.append(tail)
        print("".join(f"     {line[:1000]}\n" for line in lines))


def _expected_skips(stage):
    traits = [f"slurm-{release.version(stage.root)}", *["other-slurm"] * bool(stage.root),
              *["stock"] * (not stage.build), *["sanitized"] * stage.is_sanitized]
    return subprocess.check_output([TESTS / "list-skips", *traits], text=True).split()


def _run_all(stage, cases, jobs):
    waiting, running, tally = list(enumerate(cases, 1)), [], Counter()
    expected_skips = _expected_skips(stage)
    while waiting or running:
        while waiting and len(running) < (1 if waiting[0][1].alone else jobs):
            number, case = waiting.pop(0)
            may_skip = any(_matches(case, pattern) for pattern in expected_skips)
            running.append(Run(stage, case, number, may_skip))
        timeout = min(run.deadline for run in running) - time.monotonic()
        ended, _, _ = select.select(running, [], [], max(timeout, 0))
        for run in [run for run in running if run in ended or time.monotonic() > run.deadline]:
            running.remove(run)
            tally[run.finish()] += 1
    return tally


def main():
    args = _arguments()
    cases = _select(args)
    sys.stdout.reconfigure(line_buffering=True)
    if args.list:
        print("\n".join(sorted(case.name for case in cases)))
        return 0
    with Stage(None if args.stock else args.build, args.keep, args.root, traced=True,
               tokens=args.auth == "slurm") as stage:
        if stage.build:
            for variant in {case.setup.variant for case in cases}:
                if not variant or stage.has(variant):
                    stage.programs(variant)
        tally = _run_all(stage, cases, args.jobs)
    print(f"{tally['passed']} passed, {tally['failed']} failed, {tally['skipped']} skipped")
    return 1 if tally["failed"] else 0
