"""Runs each benchmark on clusters of its own, stock and drover turn about, and prints medians."""
import argparse
import importlib
import json
import os
import select
import statistics
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from harness import cgroups, read, release
from harness.cluster import Cluster, Setup
from harness.stage import TESTS, Stage

from . import meter

Figures = dict[str, float]
Medians = dict[str, list[float]]  # a value for each side
Function = Callable[..., Figures]
Side = str | int


class Benchmark(NamedTuple):
    function: Function
    sides: tuple[Side, ...]
    takes_side: bool
    once: bool
    ratio: bool
    prepare: Callable[[Cluster], object] | None
    derive: Callable[[Medians], Medians] | None
    setup: dict[str, Any]


BENCHMARKS: dict[str, Benchmark] = {}
STOCK_SIDES = ("stock", "no_node")  # the second stops its daemon, and stock's leaves nothing behind
TIMEOUT = 1200


def benchmark(stock: bool = False, sides: tuple[Side, ...] = (), auth: bool = False,
              once: bool = False, ratio: bool = True,
              prepare: Callable[[Cluster], object] | None = None,
              derive: Callable[[Medians], Medians] | None = None,
              **setup: Any) -> Callable[[Function], Function]:
    """Declares function(cluster), which returns {figure: value}. It runs on drover, or also on
    `stock`, or with `auth` on drover under each AuthType. If it names `sides` of its own, such as
    sizes, it takes one as an argument. The `ratio` is that of the last two. One that is steady, or
    takes medians itself, runs `once`. prepare(cluster) comes before the daemons start, and
    derive(medians) gives the figures that need more than one side."""
    def declare(function: Function) -> Function:
        usual = ("munge", "tokens") if auth else ("stock", "drover")[not stock:]
        BENCHMARKS[function.__name__] = Benchmark(function, sides or usual, bool(sides), once,
                                                  ratio, prepare, derive, setup)
        return function
    return declare


def _arguments() -> argparse.Namespace:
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


def _run_once(stage: Stage, name: str, side: Side, number: int) -> Figures:
    function, _, takes_side, _, _, prepare, _, setup = BENCHMARKS[name]
    home = stage.folder / str(number)

    def inside() -> int:
        nodes = ["stock" if side in STOCK_SIDES else "drover"] * setup.get("nodes", 1)
        own: dict[str, Any] = {"nodes": nodes, "tokens": side == "tokens"}
        own |= {"start": False} if prepare else {}
        c = Cluster(stage, home, Setup(**setup | own))
        if prepare:
            prepare(c)
            c.start_all()
        meter.keep_accounts(c)
        figures = function(c, side) if takes_side else function(c)
        (home / "figures").write_text(json.dumps(figures))
        return 0

    sandbox = stage.start(home, inside)
    select.select([sandbox], [], [], TIMEOUT)
    if stage.finish(sandbox):
        sys.exit(f"{name} failed on {side}. The node's log ends:\n"
                 f"{read(home / 'log/n1.log')[-2000:]}")
    os.sync()  # so that the next run does not pay for this one's files
    return json.loads(read(home / "figures"))


def _print(name: str, measured: Medians, derived: Medians) -> None:
    sides = BENCHMARKS[name].sides
    has_ratio = BENCHMARKS[name].ratio and len(sides) > 1
    print(f"\n{name:28}", *(f"{side:>10}" for side in sides), "     ratio" * has_ratio)
    for figure, values in (measured | derived).items():
        low, high = min(values[-2:]), max(values[-2:])
        ratio = f"{high / low:9.1f}x" if has_ratio and figure in measured and low > 0 else ""
        print(f"  {figure:26}", *(f"{value:10.{1 + (value < 10)}f}" for value in values), ratio,
              flush=True)


def main() -> None:
    for module in ("costs", "floor", "calls", "jitter", "reactions", "scale"):
        importlib.import_module(f"bench.{module}")
    args = _arguments()
    results, number = {}, 0
    with Stage(args.build, root=args.root) as stage:
        version = release.version(stage.root)
        print(f"Slurm {version}, Linux {os.uname().release}, cgroup v{1 + cgroups.is_v2()}, "
              f"{os.cpu_count()} CPUs")
        for name in args.names or BENCHMARKS:
            if "tokens" in BENCHMARKS[name].sides and version < "23.11":
                print(f"\n{name} is skipped: auth/slurm needs a --root with a newer Slurm")
                continue
            samples: dict[str, dict[Side, list[float]]] = defaultdict(lambda: defaultdict(list))
            for side in BENCHMARKS[name].sides * (1 if BENCHMARKS[name].once else args.rounds):
                number += 1
                for figure, value in _run_once(stage, name, side, number).items():
                    samples[figure][side].append(value)
            medians = {figure: [statistics.median(values) for values in sides.values()]
                       for figure, sides in samples.items()}
            derived = derive(medians) if (derive := BENCHMARKS[name].derive) else {}
            results[name] = medians | derived
            _print(name, medians, derived)
    if args.save:
        args.save.mkdir(parents=True, exist_ok=True)
        file = args.save / f"{version}.json"
        file.write_text(json.dumps(json.loads(read(file) or "{}") | results))
