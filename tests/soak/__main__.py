"""Runs a soak on a private cluster."""
import argparse
import select
import sys
from pathlib import Path

from harness import Failure, Skip
from harness.cluster import Cluster, Setup
from harness.stage import TESTS, Stage

from .soak import SETUP, Soak


def _positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def _arguments():
    parser = argparse.ArgumentParser(prog="soak", description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=1)
    add("--jobs", type=_positive, default=3000, help="at least this many (%(default)s)")
    add("--faults", type=_positive, default=300, help="at least this many (%(default)s)")
    add("--seconds", type=_positive, default=420,
        help="start no job or fault after this long (%(default)s)")
    add("--build", type=Path, default=TESTS.parent / "build", metavar="DIR",
        help="test the programs in DIR/bin")
    add("--stock", action="store_true", help="test Slurm's own slurmd instead")
    add("--root", type=Path, metavar="DIR", help="take Slurm from this root; see tests/make-root")
    add("--auth", choices=["munge", "slurm"], default="munge",
        help="the AuthType of every cluster; slurm needs a --root")
    add("--keep", action="store_true", help="keep the cluster's folder, with its logs")
    return parser.parse_args()


def _inside(stage, home, args):
    try:
        cluster = Cluster(stage, home, Setup(**SETUP))
        with cluster.checked_for_crashes():
            return min(Soak(cluster, args.seed, args.jobs, args.faults, args.seconds).run(), 1)
    except (Failure, Skip) as problem:
        print(f"seed {args.seed}: the soak could not go on: {problem}")
        return 1


def main():
    args = _arguments()
    with Stage(None if args.stock else args.build, args.keep, args.root, traced=True,
               tokens=args.auth == "slurm") as stage:
        if stage.build:
            stage.programs()
        home = stage.folder / "soak"
        sandbox = stage.start(home, lambda: _inside(stage, home, args))
        select.select([sandbox], [], [])
        has_failed = stage.finish(sandbox) != 0
        stage.keep |= has_failed  # the seed does not decide the timing, so only the logs can tell
        return has_failed


sys.exit(main())
