"""What the clusters of one run share: a temporary folder, the programs, and room for cgroups."""
import contextlib
import functools
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from . import cgroups
from .sandbox import INTERRUPTS, PATH, Sandbox
from .tracer import Tracer

TESTS = Path(__file__).resolve().parent.parent
PROGRAMS = ("drover-slurmd", "drover-stepd", "drover")


@contextlib.contextmanager
def uninterrupted():
    """Puts off Ctrl-C and its kin, so that no sandbox is left half made or half removed."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, INTERRUPTS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class Stage:
    """A context manager. Jobs run as nobody, who may be unable to enter the checkout, so all that
    they need is copied here. With no `build` folder, every node runs stock slurmd.
    Only a `traced` stage can check for crashes; the tracer would skew a benchmark."""

    def __init__(self, build, keep=False, root=None, traced=False, tokens=False):
        self.build, self.keep = build and Path(build).resolve(), keep
        self.root = root and Path(root).resolve()  # to take Slurm from
        self.traced, self.tracer = traced, None
        self.tokens = tokens  # every cluster has auth/slurm
        self.sandboxes = set()

    def __enter__(self):
        if os.geteuid() != 0:
            sys.exit("a private cluster needs root, for its namespaces and cgroups")
        if not shutil.which("slurmctld", path=PATH):
            sys.exit("Slurm is not installed: run scripts/install-deps check")
        self.bases = cgroups.claim()
        os.umask(0o022)
        for number in INTERRUPTS:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
        with contextlib.ExitStack() as stack, uninterrupted():
            self.folder = Path(tempfile.mkdtemp(
                prefix="drover-", dir=os.environ.get("DROVER_TEST_TMP", "/var/tmp")))
            stack.push(self)
            self.folder.chmod(0o755)
            self._build_helpers()
            if self.traced:
                self.tracer = Tracer()
            self.hardware = _hardware()
            stack.pop_all()
        return self

    def __exit__(self, *_):
        with uninterrupted():
            for sandbox in list(self.sandboxes):
                self.finish(sandbox)
            if self.keep:
                print(f"kept {self.folder}")
            else:
                shutil.rmtree(self.folder)

    def _build_helpers(self):
        self.helpers = self.folder / "helpers"
        self.helpers.mkdir()
        for source in TESTS.glob("helpers/*.c"):
            is_library = source.stem.startswith("lib")  # for LD_PRELOAD
            target = self.helpers / (source.stem + ".so" * is_library)
            subprocess.run(["cc", "-D_GNU_SOURCE", "-O1", "-pthread", "-o", target, source,
                            *["-shared", "-fPIC"] * is_library], check=True)

    @functools.cached_property
    def is_sanitized(self):
        return bool(self.build) and b"__asan_init" in (self.programs() / "drover").read_bytes()

    def has(self, variant):
        return self.build and (self.build / variant / "bin").exists()

    def programs(self, variant=""):
        """A copy of <build>/<variant>/bin, made once, so that a rebuild disturbs no run."""
        copy, source = self.folder / f"bin-{variant}", self.build / variant / "bin"
        if not copy.exists():
            for name in PROGRAMS:
                if not (source / name).exists():
                    sys.exit(f"{source / name} is missing: build it first")
            shutil.copytree(source, copy)
            for path in (copy, *copy.iterdir()):
                path.chmod(0o755)
        return copy

    def start(self, home, function):
        """Runs function() in a new sandbox, in the new folder `home`."""
        def at_home():
            os.chdir(home)
            return function()
        home.mkdir()
        with uninterrupted():
            sandbox = Sandbox(self.bases, f"{self.folder.name}-{home.name}")
            self.sandboxes.add(sandbox)
            sandbox.start(at_home)
        return sandbox

    def finish(self, sandbox):
        with uninterrupted():
            self.sandboxes.remove(sandbox)
            return sandbox.close()


def _hardware():
    """This machine as Slurm sees it, in slurm.conf's words, but without its real GPUs."""
    report = subprocess.check_output(["slurmd", "-C"], text=True, env={"PATH": PATH})
    return " ".join(word for word in report.splitlines()[0].split()[1:]
                    if not word.startswith("Gres="))
