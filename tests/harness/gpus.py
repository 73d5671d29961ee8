"""Made-up hardware, which only the case's own sandbox sees."""
import os
import shutil
import stat
import subprocess
from pathlib import Path

from . import sandbox
from .checks import until
from .system import MS_BIND, MS_REC, mount, proc, read, script

NO_DRIVER = 60  # a major for local use: an open that is let through fails with ENXIO
ALL_PARTS = 2**32 - 1
LIBRARIES = {"nvml": "libnvidia-ml.so.1", "rsmi": "librocm_smi64.so"}


def put(path, text):
    """No reader sees a part of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name("draft")
    draft.write_text(str(text))
    draft.rename(path)


def cover(c, path):
    """Returns an empty folder, which takes the place of `path`."""
    folder = c.home / "covers" / path.lstrip("/")
    folder.mkdir(parents=True)
    mount(folder, path, flags=MS_BIND)
    return Path(path)


def add_devices(c, *names):
    """Jobs get a command `opens`, which prints those of them that it may open."""
    dev = c.home / "dev"
    subprocess.run(["cp", "-ax", "/dev/.", dev], check=True)
    for folder in ("pts", "shm"):
        mount(f"/dev/{folder}", dev / folder, flags=MS_BIND)
    for minor, name in enumerate(names):
        (dev / name).parent.mkdir(exist_ok=True)
        (dev / name).unlink(missing_ok=True)
        os.mknod(dev / name, stat.S_IFCHR, os.makedev(NO_DRIVER, minor))
        (dev / name).chmod(0o666)
    mount(dev, "/dev", flags=MS_BIND | MS_REC)
    c.env["PATH"] += f":{c.work}"
    script(c.work / "opens", f"echo $(for name in {' '.join(names)}; do cat /dev/$name 2>&1 | "
                             "grep -q 'not permitted' || echo ${name#*/}; done)")


def gpu_processes():
    return [pid for pid in sandbox.processes() if proc(pid, "comm") == "drover-gpus\n"]


class Gpus:
    """The cards that tests/helpers/libgpus.c finds."""

    def __init__(self, c, count, method="nvml", split=False, gres_conf="", errors=True):
        self.folder = c.home / "gpus"
        self.set(count=count, watts=100)
        if errors:
            self.set(errors="")
        shutil.copy(c.helpers / "libgpus.so", self.folder / LIBRARIES[method])
        c.env |= {"MADE_UP_GPUS": str(self.folder), "LD_LIBRARY_PATH": str(self.folder)}
        (c.home / "gres.conf").write_text(gres_conf or f"AutoDetect={method}\n")
        names = [f"nvidia{n}" if method == "nvml" else f"dri/renderD{128 + n}"
                 for n in range(count)]
        if split:
            self.set(split=1)
            names += [f"nvidia-caps/nvidia-cap{minor}" for minor in (10, 11, 20, 21)]
            put(cover(c, "/proc/driver") / "nvidia-caps/mig-minors", "".join(
                f"gpu0/gi{n}/access {n}0\ngpu0/gi{n}/ci0/access {n}1\n" for n in (1, 2)))
        add_devices(c, *names)

    def set(self, **files):
        for name, text in files.items():
            put(self.folder / name, text)

    def use(self, *users):
        """Each is a card, a pid, GiB and a percentage."""
        self.set(users="".join(f"{card} {pid} {gib << 30} {percent}\n"
                               for card, pid, gib, percent in users))

    def report(self, card, xid, part=ALL_PARTS):
        until((self.folder / "watched").exists, "errors to be watched for")
        with open(self.folder / "errors", "a") as file:
            file.write(f"{card} {xid} {part}\n")

    def clocks(self, card):
        return read(self.folder / f"clocks{card}")
