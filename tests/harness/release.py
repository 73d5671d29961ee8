"""Swaps a sandbox's Slurm for that of another Debian release, as made by tests/make-root."""
import os
import subprocess
from pathlib import Path

from .system import bind, script

DAEMONS = ("slurmctld", "slurmd", "slurmdbd")
CLIENTS = ("sacct", "sacctmgr", "salloc", "sattach", "sbatch", "sbcast", "scancel", "scontrol",
           "sdiag", "sinfo", "squeue", "srun", "sstat")
SHARED = "/proc /sys /dev /run /etc/hosts /etc/passwd /etc/group"

# Daemons start themselves anew and start one another, so they need the whole root.
DAEMON = """exec unshare --mount sh -ec '
for path in {shared}; do mount -n --rbind "$path" "{root}$path"; done
exec chroot {root} env -C "$PWD" /usr/sbin/{name} "$@"' - "$@"
"""
# Clients must see the files of the job that runs them, so they take only their libraries from it.
CLIENT = 'exec {loader} --library-path {libraries} --argv0 {name} {root}/usr/bin/{name} "$@"'


def version(root):
    """Such as "24.11". With no root, that of this machine's Slurm."""
    command = [*(["chroot", root] if root else []), "/usr/sbin/slurmctld", "-V"]
    return subprocess.check_output(command, text=True).split()[1][:5]


def switch(root, home):
    """Inside a sandbox: Slurm's programs, at their usual paths, are those of `root` from now on."""
    root, temporary = Path(root).resolve(), home.parent.parent
    plugins, = root.glob("usr/lib/*/slurm-wlm")
    loader, = plugins.parent.glob("ld-linux*")
    folder = home / f"slurm-{root.name}"
    folder.mkdir(exist_ok=True)
    os.makedirs(f"{root}{temporary}", exist_ok=True)
    (root / "etc/hosts").touch()
    bind(plugins, Path("/") / plugins.relative_to(root))
    for name in DAEMONS:
        text = DAEMON.format(shared=f"{SHARED} {temporary}", root=root, name=name)
        bind(script(folder / name, text), f"/usr/sbin/{name}")
    for name in CLIENTS:
        text = CLIENT.format(loader=loader, libraries=plugins.parent, root=root, name=name)
        bind(script(folder / name, text), f"/usr/bin/{name}")
