"""`make install`, the tarball, and the packages that `make check-package` builds."""
import json
import os
import re
import signal
import subprocess
from pathlib import Path

from harness import (OOM, ROOT, alive, becomes, case, contains, expect, lacks, nothing_left, read,
                     skip_unless, until)
from harness.stage import TESTS
from harness.system import bind, mount, parent

PACKAGE = {"tags": ["package"], "drover_only": True, "start": False, "timeout": 1800}
INSTALLED = """bin/drover bin/drover-host bin/drover-slurmd bin/drover-stepd etc/default/drover
    etc/logrotate.d/drover lib/systemd/system/drover.service
    share/bash-completion/completions/drover share/man/man1/drover.1 share/man/man5/drover.conf.5
    share/man/man7/drover-jobs.7 share/man/man7/drover-limits.7 share/man/man7/drover-socket.7
    share/man/man8/drover-host.8 share/man/man8/drover-slurmd.8
    share/man/man8/drover-stepd.8""".split()


def files(top):
    return sorted(str(path.relative_to(top)) for path in top.rglob("*") if not path.is_dir())


def built(pattern):
    folder = os.environ.get("DROVER_TEST_PACKAGES")
    skip_unless(folder, "this needs `make check-package`")
    found = sorted(Path(folder).glob(pattern), key=os.path.getmtime)
    expect(bool(found), True, f"whether {folder} has {pattern}")
    return found[-1]


def serve_from(c, folder):
    c.programs = lambda node="n1": folder
    c.start_all()


def disposable_root(c):
    """This machine's files, with all changes kept in memory."""
    root, changes = c.home / "root", c.home / "changes"
    root.mkdir()
    changes.mkdir()
    mount("tmpfs", changes, "tmpfs")
    for name in "upper", "scratch":
        (changes / name).mkdir()
    mount("overlay", root, "overlay",
          options=f"lowerdir=/,upperdir={changes}/upper,workdir={changes}/scratch")
    for name in "dev", "proc", "run":
        bind(f"/{name}", root / name)
    return root


@case(drover_only=True, start=False)
def a_user_installs_and_uninstalls(c):
    """nobody can write neither to the checkout nor to the machine, so a stray write would fail."""
    checkout, top = c.home / "checkout", c.work / "a folder/opt/drover"
    checkout.mkdir()
    bind(TESTS.parent, checkout)
    skip_unless(c.run("test", "-r", checkout / "Makefile").returncode == 0,
                "only its owner can read the checkout")
    (c.home / "bin").symlink_to(c.programs())
    make = ["make", "-C", checkout, "--old-file=all", f"BUILD={c.home}", "PREFIX=/opt/drover",
            f"DESTDIR={c.work}/a folder"]
    c.output(*make, "install")
    expect(files(c.work), [f"a folder/opt/drover/{path}" for path in INSTALLED], "the files")
    unit = read(top / "lib/systemd/system/drover.service")
    contains(unit, "\nExecStart=/opt/drover/bin/drover-slurmd ", "the unit")
    contains(unit, "\nEnvironmentFile=-/opt/drover/etc/default/drover\n", "the unit")

    (top / "etc/default/drover").write_text("DROVER_OPTIONS=-v\n")
    c.output(*make, "install")
    c.output(*make, "uninstall")
    expect(files(top), ["etc/default/drover"], "the files left")
    expect(read(top / "etc/default/drover"), "DROVER_OPTIONS=-v\n", "the edited options")


@case(each={"tarball": "tarball", "clone": "clone"}, **PACKAGE)
def builds_outside_the_checkout(c, origin):
    def run(*argv):
        subprocess.run(argv, check=True, stdout=subprocess.DEVNULL)
    tree = c.home / "tree"
    if origin == "tarball":
        tree.mkdir()
        run("tar", "-xf", built("drover-*.tar.gz"), "--strip-components=1", "-C", tree)
    else:
        skip_unless((TESTS.parent / ".git").exists(), "this is not a git checkout")
        run("git", "clone", "--quiet", f"file://{TESTS.parent}", tree)
    run("env", "-u", "MAKEFLAGS", "make", "-C", tree, f"-j{os.cpu_count()}", "BUILD=build",
        "dist", "install", f"PREFIX={c.home}/prefix")
    run("rm", "-rf", tree)
    expect(files(c.home / "prefix"), INSTALLED, "the files")
    serve_from(c, c.home / "prefix/bin")
    c.sbatch("exit 3").ends_once("FAILED 3:0")


def through_a_packages_life(c, root, options, install, upgrade, erase):
    def administer(*argv):
        c.output("chroot", root, *argv, user=ROOT, seconds=300)

    def traces():
        changes = c.home / "changes/upper"
        return [path for path in files(changes) if "drover" in path and not path.startswith("var/")
                and not (changes / path).is_char_device()]  # that marks a removed file

    administer(*install)
    lacks(" ".join(traces()), r"\.wants/", "what an installation enables")
    unit = read(next(root / path for path in traces() if path.endswith("/drover.service")))
    contains(unit, "\nExecStart=/usr/bin/drover-slurmd ", "the unit")
    contains(unit, f"\nEnvironmentFile=-/{re.escape(options)}\n", "the unit")
    (root / options).write_text("DROVER_OPTIONS=-v\n")
    serve_from(c, root / "usr/bin")
    c.sbatch("srun true").ends_once()

    job = c.sbatch("gate; srun echo after; exit 3")
    job.started()
    [shepherd] = c.shepherds()
    administer(*upgrade)
    contains(os.readlink(f"/proc/{shepherd}/exe"), r"\(deleted\)$", "the old shepherd's program")
    expect(read(root / options), "DROVER_OPTIONS=-v\n", "the edited options")
    expect(c.stop("n1", signal.SIGTERM), 0, "the old daemon's exit code")  # as systemd would
    c.start_node()
    expect(alive(shepherd), True, "whether the old shepherd lives")
    job.go()
    expect(job.ends_once("FAILED 3:0"), ["after"], "the job's output")
    expect(job.why()["exit_code"], 3, "the exit code that the new daemon knows")

    c.stop("n1", signal.SIGTERM)
    administer(*erase)
    return traces()


@case(**PACKAGE)
def rpm_installs_upgrades_and_erases(c):
    root = disposable_root(c)
    for name, folder in ("old", "rpm"), ("new", "rpm-next"):
        package = built(f"{folder}/RPMS/*/drover-[0-9]*.rpm")
        (root / f"{name}.rpm").write_bytes(package.read_bytes())
    rpm = ["rpm", "--dbpath=/var/lib/rpm", "--nodeps"]  # Debian's packages are unknown to rpm
    left = through_a_packages_life(c, root, "etc/sysconfig/drover", [*rpm, "--install", "/old.rpm"],
                                   [*rpm, "--upgrade", "/new.rpm"], [*rpm, "--erase", "drover"])
    expect(left, ["etc/sysconfig/drover.rpmsave"], "the files left")


@case(**PACKAGE)
def the_last_release_upgrades_under_jobs_and_undelivered_results(c):
    def install(verb, pattern):
        (root / "the.rpm").write_bytes(built(f"{pattern}/RPMS/*/drover-[0-9]*.rpm").read_bytes())
        c.output("chroot", root, "rpm", "--dbpath=/var/lib/rpm", "--nodeps", verb, "/the.rpm",
                 user=ROOT, seconds=300)

    def memories():
        events = c.output(*c.cli("events", "--json", "--job", past.id), user=ROOT).splitlines()
        return ([(event["seq"], event["type"]) for event in map(json.loads, events)],
                [[step[key] for key in ("step", "verdict", "exit_code", "oom_kills", "ended")]
                 for step in c.ask("why", past.id)["steps"]])

    root = disposable_root(c)
    install("--install", "released/build/rpm")
    serve_from(c, root / "usr/bin")
    past = c.sbatch("srun workload anon 100; exit 3", "--mem=32")
    past.outcome()
    before = memories()
    jobs = {"FAILED 5:0": c.sbatch("srun bash -c 'echo one; gate; echo two; exit 5'"),
            "FAILED 6:0": c.sbatch("gate; srun true; exit 6"),
            OOM: c.sbatch("gate; exec workload anon 100", "--mem=32"),
            "FAILED 7:0": c.sbatch("gate; exit 7")}
    streaming, bereft, _, undelivered = jobs.values()
    for job in jobs.values():
        job.started()
    becomes(streaming.read, "one\n", "the step's output")

    install("--upgrade", "rpm-next")
    jobs["FAILED 8:0"] = mixed = c.sbatch("srun true && gate; exit 8")  # old daemon, new shepherds
    task = until(lambda: (c.spool() / "history" / f"{mixed.id}_0.0").exists() and mixed.started(),
                 "a step to end under the old daemon")
    expect(os.getsid(c.confined(parent(task))) != os.getsid(task), True,
           "whether the new shepherd has left its task's session")
    c.stop("slurmctld", signal.SIGTERM)
    undelivered.finish_script()
    expect(c.stop("n1", signal.SIGTERM), 0, "the old daemon's exit code")
    c.start_node(wait=False)
    c.start_controller()
    c.wait_for_node()
    c.kill_shepherd(bereft.started())
    for outcome, job in jobs.items():
        job.go()
        job.ends_once(outcome)
    expect(streaming.read().splitlines()[:2], ["one", "two"], "the step's output")
    expect(memories(), before, "the events and the account of an earlier job")
    nothing_left(c)


@case(**PACKAGE)
def deb_installs_reinstalls_and_purges(c):
    root = disposable_root(c)
    (root / "the.deb").write_bytes(built("deb/drover_*.deb").read_bytes())
    install = ["dpkg", "--no-triggers", "--install", "/the.deb"]
    left = through_a_packages_life(c, root, "etc/default/drover", install, install,
                                   ["dpkg", "--no-triggers", "--purge", "drover"])
    expect(left, [], "the files left")
