"""Runs each benchmark on clusters of its own, stock and drover turn about, and prints medians."""
import argparse
import importlib
import json
import os
import select
import statistics
import sys
from collections import defaultdict, namedtuple
from pathlib import Path

from harness import read, release
from harness.cluster import Cluster, Setup
from harness.stage import TESTS, Stage

from . import meter

Benchmark = namedtuple("Benchmark", "function sides once prepare setup")
BENCHMARKS = {}
TIMEOUT = 1200


def benchmark(stock=False, sizes=(), auth=False, once=False, prepare=None, **setup):
    """Declares function(cluster), which returns {figure: value}. Its two sides are stock and
    drover, or drover at two sizes, which it then takes as an argument. With `auth` they are drover
    under each AuthType. One that is steady, or takes medians itself, runs `once`.
    prepare(cluster) comes before the daemons start."""
    def declare(function):
        sides = ("munge", "tokens") if auth else sizes or ("stock", "drover")[not stock:]
        BENCHMARKS[function.__name__] = Benchmark(function, sides, once, prepare, setup)
        return function
    return declare


def _arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help=f"some of: {', '.join(BENCHMARKS)}")
    add("--build", type=Path, default=TESTS.parent / "build", metavar="DIR",
        help="measure the programs in DIR/bin")
    add("--root", type=Path, metavar="DIR", help="take Slurm from this root; see tests/make-root")
    add("--rounds", type=int, default=3, metavar="N", help="runs of each side (%(default)s)")
    add("--save", type=Path, metavar="DIR", help="keep the medians there, for tests/bench/chart")
    args = parser.parse_args()
    if unknown := set(args.names) - set(BENCHMARKS):
        parser.error(f"no such benchmark: {', '.join(unknown)}")
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    return args


def _run_once(stage, name, side, number):
    function, _, _, prepare, setup = BENCHMARKS[name]
    home = stage.folder / str(number)

    def inside():
        nodes = ["stock" if side == "stock" else "drover"] * setup.get("nodes", 1)
        own = {"nodes": nodes, "tokens": side == "tokens"} | ({"start": False} if prepare else {})
        c = Cluster(stage, home, Setup(**setup | own))
        if prepare:
            prepare(c)
            c.start_all()
        meter.keep_accounts(c)
        figures = function(c) if isinstance(side, str) else function(c, side)
        (home / "figures").write_text(json.dumps(figures))
        return 0

    sandbox = stage.start(home, inside)
    select.select([sandbox], [], [], TIMEOUT)
    if stage.finish(sandbox):
        sys.exit(f"{name} failed on {side}. The node's log ends:\n"
                 f"{read(home / 'log/n1.log')[-2000:]}")
    os.sync()  # so that the next run does not pay for this one's files
    return json.loads(read(home / "figures"))


def _print(name, medians):
    sides = BENCHMARKS[name].sides
    print(f"\n{name:28}", *(f"{side:>10}" for side in sides), "     ratio" * (len(sides) - 1))
    for figure, values in medians.items():
        ratio = f"{max(values) / min(values):9.1f}x" if len(values) > 1 and min(values) > 0 else ""
        print(f"  {figure:26}", *(f"{value:10.1f}" for value in values), ratio, flush=True)


def main():
    for module in ("costs", "reactions", "scale"):
        importlib.import_module(f"bench.{module}")
    args = _arguments()
    results, number = {}, 0
    with Stage(args.build, root=args.root) as stage:
        version = release.version(stage.root)
        print(f"Slurm {version}, Linux {os.uname().release}, {os.cpu_count()} CPUs")
        for name in args.names or BENCHMARKS:
            if "tokens" in BENCHMARKS[name].sides and version < "23.11":
                print(f"\n{name} is skipped: auth/slurm needs a --root with a newer Slurm")
                continue
            samples = defaultdict(lambda: defaultdict(list))
            for side in BENCHMARKS[name].sides * (1 if BENCHMARKS[name].once else args.rounds):
                number += 1
                for figure, value in _run_once(stage, name, side, number).items():
                    samples[figure][side].append(value)
            results[name] = {figure: [statistics.median(values) for values in sides.values()]
                             for figure, sides in samples.items()}
            _print(name, results[name])
    if args.save:
        args.save.mkdir(parents=True, exist_ok=True)
        file = args.save / f"{version}.json"
        file.write_text(json.dumps(json.loads(read(file) or "{}") | results))
