"""A private, real Slurm cluster for tests and the demo. See docs/maintainer/testing.md."""
from .cases import case
from .checks import Failure, Skip, becomes, contains, expect, lacks, skip_unless, until
from .cluster import NOBODY, OTHER_USER, ROOT
from .job import OOM, SUCCESS, Job
from .leftovers import nothing_left
from .system import alive, kill, proc, read, script

__all__ = ["Failure", "Job", "NOBODY", "OOM", "OTHER_USER", "ROOT", "SUCCESS", "Skip", "alive",
           "becomes", "case", "contains", "expect", "kill", "lacks", "nothing_left", "proc",
           "read", "script", "skip_unless", "until"]
