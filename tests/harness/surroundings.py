"""What a site puts around its jobs. For a cluster with start=False."""
import os
import subprocess
from collections import namedtuple

from .checks import becomes
from .gpus import cover
from .stage import TESTS
from .system import proc, read

Call = namedtuple("Call", "name job step task status uids pid option")
PRIVATE_TMP = "JobContainerType=job_container/tmpfs\nPrologFlags=Contain"
BATCH, EXTERN = "-5", "-4"


class Plugin:
    """plugin.c, required on every node."""

    def __init__(self, c, *flags):
        self.folder, self.path = c.home / "plugin", c.home / "test.so"
        self.folder.mkdir()
        (self.folder / "calls").touch()
        (self.folder / "calls").chmod(0o666)
        year, month = map(int, c.release.split("."))
        subprocess.run(["cc", "-shared", "-fPIC", "-D_GNU_SOURCE",
                        f"-DRELEASE={year << 16 | month << 8}", *flags, "-o", self.path,
                        TESTS / "harness/plugin.c"], check=True)
        (c.home / "plugstack.conf").write_text(f"required {self.path} {self.folder}\n")

    def order(self, **calls):
        for call, order in calls.items():
            (self.folder / call).write_text(order)

    def calls(self, **match):
        calls = (Call(*line.split(" ", 7)) for line in read(self.folder / "calls").splitlines())
        return [call for call in calls
                if all(getattr(call, key) == str(value) for key, value in match.items())]

    def names(self, **match):
        return [call.name for call in self.calls(**match)]


class PrivateTmp:
    """For a cluster with PRIVATE_TMP. The sandbox gets empty shared folders too."""

    def __init__(self, c, settings=""):
        self.cluster, self.top = c, c.home / "base"
        for path in ("/tmp", "/dev/shm"):
            cover(c, path).chmod(0o1777)
        (c.home / "job_container.conf").write_text(
            f"AutoBasePath=true\nBasePath={self.top} {settings}\n")

    def base(self, node="n1"):
        return self.top / node if (self.top / node).exists() else self.top

    def left(self, node="n1"):
        base = self.base(node)
        mounts = [line for line in proc("self", "mounts").splitlines() if f" {base}/" in line]
        return (os.listdir(base) if base.exists() else []) + mounts

    def is_removed(self):
        becomes(self.left, [], "what is left of the namespaces")
