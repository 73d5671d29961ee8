"""drover doctor: each fault is made for real, and must be named with a remedy."""
import json
import os
import signal
import socket
from pathlib import Path

from harness import NOBODY, ROOT, case, cgroups, contains, expect, lacks, read, sandbox, until
from harness.checks import WAIT_TIMEOUT, SLOW
from harness.system import mount, unmount

CHECKS = ["configuration", "settings", "hardware", "gpus", "energy", "plugins", "munge",
          "controller", "clock", "hash", "registration", "kernel", "cgroup", "cgrules", "bpf",
          "spool", "port", "daemon"]
MS_RDONLY, MS_NOEXEC, MS_REMOUNT_BIND = 0x1, 0x8, 0x1020


def doctor(c, *words, through=(), user=ROOT, env=None, timeout=WAIT_TIMEOUT):
    """The checks by name, once it is seen that the exit code and the remedies go with them."""
    command = [c.programs() / "drover", "doctor", "--json", f"--timeout={timeout * SLOW:.0f}",
               *(words or ["-N", "n1"])]
    done = c.run(*through, *command, user=user, env=env)
    checks = {check["name"]: check for check in json.loads(done.stdout)["checks"]}
    expect(list(checks), CHECKS, "the checks")
    expect(done.returncode, int(bool(having(checks, "failed"))), "the exit code")
    for name, check in checks.items():
        expect(check["ok"], check["status"] in ("ok", "warning"), f"ok of {name}")
        if check["status"] in ("failed", "warning"):
            expect(bool(check["remedy"]), True, f"whether {name} has a remedy")
    return checks


def having(checks, status):
    return [name for name, check in checks.items() if check["status"] == status]


def only_failure(checks, name, pattern):
    expect(having(checks, "failed"), [name], f"the failed checks of {checks}")
    contains(checks[name]["detail"], pattern, f"the detail of {name}")


def all_well(checks):
    expect(having(checks, "failed") + having(checks, "skipped"), [], f"faults in {checks}")


def start_cluster_but_no_node(c):
    c.start_munged()
    c.start_controller()


def node_of(checks):
    return contains(checks["configuration"]["detail"], r"^node (\S+) ", "the node")[1]


@case(drover_only=True)
def healthy_node(c):
    checks = doctor(c)
    all_well(checks)
    expect(checks["daemon"]["status"], "ok", "the daemon's check")
    release = contains(c.output("scontrol", "--version"), r"\d+\.\d+", "Slurm's release")[0]
    contains(checks["controller"]["detail"], f"runs Slurm {release}", "the controller")
    expect(having(doctor(c, user=NOBODY), "failed"), [], "the failures that a user sees")
    text = c.output(*c.cli("doctor", f"--timeout={WAIT_TIMEOUT * SLOW:.0f}"), user=ROOT)
    contains(text, r"(?m)^ok +munge ", "the text")
    lacks(text, "\033", "text that goes to a pipe")


@case(drover_only=True, start=False)
def before_a_first_start_it_changes_nothing(c):
    start_cluster_but_no_node(c)
    c.spool().rmdir()

    def everything():
        tops = (c.home / "spool", Path("/run"), sandbox.BPFFS)
        return [sorted(top.rglob("*")) for top in tops], sorted(cgroups.subtree(cgroups.ROOT))
    before = everything()
    checks = doctor(c)
    all_well(checks)
    contains(checks["daemon"]["detail"], "not running", "the daemon")
    contains(checks["port"]["detail"], "is free", "the port")
    expect(everything(), before, "files, pins and cgroups")


@case(drover_only=True, nodes=2)
def finds_its_node(c):
    by_socket = ["--socket", c.spool("n2") / "drover.sock"]
    expect(node_of(doctor(c, *by_socket, env={"SLURM_CONF": "/none"})), "n2", "by the daemon")
    expect(node_of(doctor(c, "--json", env={"SLURMD_NODENAME": "n2"})), "n2", "by the variable")
    c.stop("n2", signal.SIGTERM)
    expect(node_of(doctor(c, *by_socket)), "n2", "by the spool's path")
    expect(node_of(doctor(c, "--socket", "/run/drover/n2.sock")), "n2", "by the link's path")
    only_failure(doctor(c, "-N", "n\033[2J"), "configuration", r"no node called n\\x1b")


@case(drover_only=True, each={
    "munged_down": ("munged", signal.SIGKILL, "munge", "did not sign"),
    "munged_hung": ("munged", signal.SIGSTOP, "munge", "did not (sign|answer)"),
    "controller_down": ("slurmctld", signal.SIGKILL, "controller", "Connection refused"),
    "controller_hung": ("slurmctld", signal.SIGSTOP, "controller", "no answer within"),
    "daemon_hung": ("n1", signal.SIGSTOP, "daemon", "stopped or stuck")})
def names(c, daemon, number, check, pattern):
    if number == signal.SIGKILL:
        c.stop(daemon)
    else:
        c.daemons[daemon].send_signal(number)
        c.deaths.allow("doctor", signal.SIGALRM)  # the time limit of the check that hangs
    checks = doctor(c, "--socket", c.spool() / "drover.sock", timeout=5)
    expect(checks[check]["status"], "failed", f"the status of {check}")
    contains(checks[check]["detail"], pattern, f"the detail of {check}")


@case(drover_only=True, backup=True)
def a_backup_controller_is_a_warning(c):
    c.stop("slurmctld")
    check = doctor(c)["controller"]
    expect(check["status"], "warning", f"the status of {check}")
    contains(check["detail"], r"backup answers.*\nprimary .*refused", "the detail")


def own_munged(c, key, through=()):
    """Starts a second munged, and returns the options that make the doctor use it."""
    folder = c.home / "munge2"
    folder.mkdir()
    (folder / "key").touch(0o600)
    (folder / "key").write_bytes(key)
    c.start("munged2", *through, "munged", "--foreground", "--force", f"--socket={folder}/socket",
            f"--key-file={folder}/key", f"--pid-file={folder}/pid", f"--seed-file={folder}/seed")
    until((folder / "pid").exists, "the second munged to start")
    (folder / "slurm.conf").write_text(read(c.conf).replace("/munge/", "/munge2/"))
    return "-N", "n1", "-f", folder / "slurm.conf"


@case(drover_only=True, start=False)
def another_key(c):
    start_cluster_but_no_node(c)
    checks = doctor(c, *own_munged(c, os.urandom(128)))
    only_failure(checks, "controller", "refuses")
    contains(checks["controller"]["remedy"], "munge.key", "the remedy")


@case(drover_only=True, start=False, conf="DebugFlags=NO_CONF_HASH",
      each={"ahead": ("+1000", "ahead of"), "behind": ("-1000", "behind")})
def wrong_clock(c, offset, direction):
    start_cluster_but_no_node(c)
    faked = ["faketime", "-m", "-f", offset]
    options = own_munged(c, (c.home / "munge/key").read_bytes(), faked)
    checks = doctor(c, *options, through=faked)
    only_failure(checks, "clock", rf"is (99\d|100\d) s {direction} the controller's")
    contains(checks["hash"]["detail"], "NO_CONF_HASH allows", "a difference that is allowed")


@case(drover_only=True)
def edited_configuration(c):
    c.conf.write_text(read(c.conf) + "# only here\n")
    checks = doctor(c)
    all_well(checks)
    expect(checks["hash"]["status"], "warning", "the hash")
    contains(checks["hash"]["detail"], "differs from the controller's", "the hash")
    contains(checks["daemon"]["detail"], "has changed since", "the daemon")


@case(drover_only=True, start=False)
def a_node_that_the_controller_rejects(c):
    c.conf.write_text(read(c.conf).replace("NodeAddr=", "Gres=gpu:8 NodeAddr=") + "GresTypes=gpu\n")
    (c.home / "gres.conf").write_text("Name=gpu File=/dev/null\n")
    start_cluster_but_no_node(c)
    c.start_node()
    until(lambda: "inval" in c.output("sinfo", "-h", "-o", "%t"), "the rejection")
    only_failure(doctor(c), "registration", "rejects this node: gres/gpu count")


@case(drover_only=True)
def a_drained_node_passes(c):
    c.admin("update", "NodeName=n1", "State=DRAIN", "Reason=new fans")
    checks = doctor(c)
    all_well(checks)
    contains(checks["registration"]["detail"], "out of service: new fans", "the registration")


@case(drover_only=True, nodes=["drover", "stock"])
def beside_a_running_slurmd(c):
    checks = doctor(c, "-N", "n2")
    all_well(checks)
    contains(checks["port"]["detail"], "slurmd runs", "the port")


@case(drover_only=True, start=False)
def faulty_configuration(c):
    good = read(c.conf)

    def checked(text, name, status, pattern):
        c.conf.write_text(text)
        check = doctor(c)[name]
        expect(check["status"], status, f"the status of {check}")
        contains(check["detail"], pattern, name)
    checked(good + "KillWait=soon\n", "configuration", "failed", r"slurm.conf:\d+.*KillWait")
    checked(good + "NoSuchKey=\033[2J\n", "settings", "warning", r"NoSuchKey=\\x1b")
    checked(good + "AuthType=auth/jwt\n", "settings", "failed", "AuthType=auth/jwt")
    checked(good.replace("NodeAddr=", "TmpDisk=4000000000 NodeAddr="), "hardware", "failed",
            "TmpDisk=4000000000, but")
    checked(good.replace(" RealMemory=", " RealMemory=99999"), "hardware", "failed",
            r"RealMemory=99999\d+, but")


@case(drover_only=True, start=False)
def faulty_machine(c):
    start_cluster_but_no_node(c)
    with socket.create_server(("127.0.0.1", c.port())):
        only_failure(doctor(c), "port", "another program listens")

    for flags, options, pattern in [(MS_RDONLY, "", "read-only"), (MS_NOEXEC, "", "noexec"),
                                    (0, "size=64k", "disk is full")]:
        mount("tmpfs", c.spool(), "tmpfs", flags, options)
        only_failure(doctor(c), "spool", pattern)
        unmount(c.spool())
    (c.spool() / "journal").mkdir()
    (c.spool() / "journal").chmod(0o777)
    only_failure(doctor(c), "spool", "others than root")
    (c.spool() / "journal").rmdir()

    unmount(sandbox.BPFFS)
    checks = doctor(c)
    all_well(checks)
    contains(checks["bpf"]["detail"], "no BPF file system", "the witness")

    mount("none", cgroups.memory_hierarchy().point, flags=MS_REMOUNT_BIND | MS_RDONLY)
    only_failure(doctor(c), "cgroup", "read-only")


@case(drover_only=True, start=False)
def wrong_option(c):
    done = c.run(c.programs() / "drover", "doctor", "--cure")
    expect((done.returncode, done.stdout), (2, ""), "exit code and output")
    contains(done.stderr, "--cure", "the complaint")
