"""drover.service as `make install` leaves it, under a real systemd. These change the machine."""
import contextlib
import os
import shutil
import signal
import subprocess
from pathlib import Path

from harness import (OOM, ROOT, alive, becomes, case, cgroups, contains, expect, kill, lacks, proc,
                     read, script, skip_unless, until)
from harness.stage import TESTS
from harness.system import libc

from .test_witness import names_a_victim

UNIT = "drover.service"
SCOPE = "n1_slurmstepd.scope" if cgroups.is_v2() else "drover-n1.scope"
RUNTIME_UNITS = Path("/run/systemd/system")
INSTALLED = Path("/usr/local")
LOG = Path("/var/log/drover/slurmd.log")
IN_GUEST = {"tags": ["guest"], "drover_only": True, "alone": True, "start": False, "timeout": 300}


def leave_the_sandbox():
    """systemd starts the daemon in the machine's namespaces, so the cluster has to be there too."""
    for kind in ("net", "cgroup", "mnt"):
        with open(f"/proc/1/ns/{kind}") as namespace:
            libc("setns", namespace.fileno(), 0)
    subprocess.run(["ip", "address", "replace", "127.0.0.2/8", "dev", "lo"], check=True)


class Service:
    def __init__(self, c):
        self.c = c

    def __call__(self, *words):
        return self.c.output("systemctl", *words, user=ROOT)

    def show(self, name, unit=UNIT):
        return self("show", "--value", "--property", name, unit).strip()

    def pid(self):
        return int(self.show("MainPID"))

    def comes_back(self, former):
        until(lambda: self.pid() not in (0, former), "systemd to start another daemon")
        becomes(lambda: self.show("ActiveState"), "active", "the service")

    def install(self, options):
        c = self.c
        (c.home / "bin").symlink_to(c.programs())
        c.output("make", "-C", TESTS.parent, "--old-file=all", f"BUILD={c.home}", "install",
                 user=ROOT)
        c.programs = lambda node="n1": INSTALLED / "bin"
        with open(INSTALLED / "etc/default/drover", "w") as file:
            file.write(read(TESTS.parent / "packaging/drover.options").replace(
                '="', f'="-N n1 {options} '))

    def remove(self):
        if LOG.exists():
            shutil.move(LOG, self.c.home / "log/n1.log")
        for role in "daemon", "shepherd", "hook":
            self.c.deaths.allow(role, signal.SIGKILL, sender="systemd")
        for unit in (UNIT, SCOPE, "slurmd.service"):
            self.c.run("systemctl", "kill", "--signal=KILL", unit, user=ROOT)
            self.c.run("systemctl", "stop", unit, user=ROOT)
        for folder in RUNTIME_UNITS / f"{UNIT}.d", "/run/drover", "/sys/fs/bpf/drover":
            shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def installed(c, options=None):
    leave_the_sandbox()
    skip_unless(RUNTIME_UNITS.is_dir(), "this needs tests/guest --systemd")
    service = Service(c)
    try:
        service.install(options or f"-f {c.conf}")
        c.start_munged()
        yield service
    finally:
        service.remove()


@contextlib.contextmanager
def running(c):
    with installed(c) as service:
        c.start_controller()
        service("start", UNIT)
        c.all_idle()
        yield service


def scope_holder():
    """Its pid, once the tree beside it is whole."""
    scope = cgroups.memory_hierarchy().point / "system.slice" / SCOPE
    pids = cgroups.members(scope / "keeper")
    return pids and (scope / "drover/n1/shepherds").exists() and min(pids)


@case(**IN_GUEST)
def nothing_done_to_the_service_disturbs_a_job(c):
    with running(c) as service:
        job = c.sbatch("gate; exit 3")
        processes = [job.started(), *c.shepherds()]
        expect(len(processes), 2, "the job's script and its shepherd")
        places = [proc(pid, "cgroup") for pid in processes]
        for place in places:
            contains(place, SCOPE, "the cgroups")
            lacks(place, UNIT, "the cgroups")

        def undisturbed(by):
            expect([alive(pid) and proc(pid, "cgroup") for pid in processes], places,
                   f"the cgroups of the script and its shepherd after {by}")

        # A neighbour with limits changes the controllers that systemd wants in the slice.
        # The first CPUQuota would make the kernel patch its scheduler, which QEMU can get wrong.
        c.output("systemd-run", "--scope", "-pCPUWeight=50", "-pMemoryMax=1G", "true", user=ROOT)
        for words in ["daemon-reload"], ["restart", UNIT], ["daemon-reexec"], ["stop", UNIT], [
                "daemon-reload"], ["start", UNIT]:
            service(*words)
            undisturbed(words[0])
        former = service.pid()
        service("kill", "--signal=KILL", UNIT)
        service.comes_back(former)
        undisturbed("kill")
        job.go()
        job.ends_once("FAILED 3:0")


@case(**IN_GUEST)
def the_promises_hold(c):
    with running(c) as service:
        expect(c.ask("status")["witness"], True, f"whether the witness loads: {read(LOG)}")
        names_a_victim(c)

        job = c.sbatch("gate; exit 3")
        job.started()
        service("stop", UNIT)
        c.kill_shepherds()
        job.finish_script()
        service("start", UNIT)
        job.ends_once("FAILED 3:0")
        expect(job.why()["status_from"], {"witness": 1}, "who saw the end")


@case(drover_conf="OomProgram={home}/hungry\nOomProgramTimeout=300", **IN_GUEST)
def an_oom_kill_of_a_helper_spares_the_daemon(c):
    skip_unless(cgroups.is_v2(), "systemd sees OOM kills only on cgroup v2")
    script(c.home / "hungry", f"""echo 1000 >/proc/self/oom_score_adj
        {c.helpers}/workload anon 500; echo $? >{c.home}/status""")
    with running(c) as service:
        daemon = service.pid()
        service("set-property", "--runtime", UNIT, "MemoryMax=100M", "MemorySwapMax=0")
        c.sbatch("exec workload anon 200", "--mem=32").ends_once(OOM)
        becomes(lambda: read(c.home / "status"), "137\n", "the helper's status")
        until(lambda: "killed by the OOM killer" in c.output("journalctl", "-u", UNIT, user=ROOT),
              "systemd to notice")
        c.sbatch("true").ends_once()
        expect((service.pid(), service.show("ActiveState")), (daemon, "active"), "the service")
        service("revert", UNIT)


@case(**IN_GUEST)
def an_idle_node_outlives_its_scope_holder(c):
    with running(c) as service:
        def replaced():
            pid = scope_holder()
            return (pid and pid != former and service.show("ActiveState", SCOPE) == "active"
                    and scope_holder() == pid)
        former = until(scope_holder, "the scope holder")
        kill([former])
        until(replaced, "a new scope holder")
        c.sbatch("exec workload anon 200", "--mem=32").ends_once(OOM)

        becomes(c.shepherds, [], "the shepherds")
        service("stop", UNIT)
        expect(service.show("ActiveState", SCOPE), "inactive", "the scope of a stopped, idle node")


@case(conf="Prolog={home}/prolog\nPropagateResourceLimits=NONE", **IN_GUEST)
def jobs_inherit_nothing_but_the_limits(c):
    script(c.home / "prolog", f"env >{c.home}/prolog.env")
    shutil.copy("/usr/bin/id", c.home / "setuid-id")
    (c.home / "setuid-id").chmod(0o4755)
    with running(c):
        job = c.sbatch(f"""env >$HERE/env; {c.home}/setuid-id -u
            unshare --map-root-user --mount sh -c 'mount -t tmpfs none /mnt && echo mounted'
            ulimit -n; ulimit -l; ulimit -s; cat /proc/self/oom_score_adj
            sed -En 's/^(SigIgn|NoNewPrivs|Seccomp):.0*(.)/\\2/p' /proc/self/status
            readlink /proc/self/ns/mnt""")
        expect(job.ends_once(), ["0", "mounted", "131072", "unlimited", "unlimited", "0",
                                 "0", "0", "0", os.readlink("/proc/1/ns/mnt")], "the output")
        for variables in job.read("env"), read(c.home / "prolog.env"):
            contains(variables, "SLURM_JOB_ID=", "the environment")
            lacks(variables, "NOTIFY_SOCKET|WATCHDOG|INVOCATION_ID|JOURNAL_STREAM|LOGS_DIRECTORY|"
                  "SYSTEMD_EXEC_PID|DROVER_OPTIONS", "the environment")


@case(conf="SlurmctldParameters=enable_configless", **IN_GUEST)
def from_a_slow_start_to_shutdown(c):
    with installed(c, "--conf-server 127.0.0.1") as service:
        # Before it has a configuration, a node knows only MUNGE's usual socket.
        Path("/run/munge").mkdir(exist_ok=True)
        Path("/run/munge/munge.socket.2").symlink_to(c.home / "munge/socket")
        expect(service.show("TimeoutStartUSec"), "infinity", "the time that a start may take")
        (RUNTIME_UNITS / "slurmd.service").write_text("[Service]\nExecStart=sleep infinity\n")
        (RUNTIME_UNITS / f"{UNIT}.d").mkdir()
        (RUNTIME_UNITS / f"{UNIT}.d/short.conf").write_text("[Service]\nWatchdogSec=20\n")
        service("daemon-reload")
        service("start", "slurmd.service")
        service("start", "--no-block", UNIT)
        becomes(lambda: service.show("ActiveState"), "activating", "the service")
        expect(service.show("ActiveState", "slurmd.service"), "inactive", "slurmd.service")
        c.start_controller()
        becomes(lambda: service.show("ActiveState"), "active", "the service")
        c.all_idle()

        daemon, feedings = service.pid(), set()
        until(lambda: feedings.add(service.show("WatchdogTimestampMonotonic")) or len(feedings) > 2,
              "the watchdog to be fed twice")
        c.output("logrotate", "--force", "--state", c.home / "rotated",
                 INSTALLED / "etc/logrotate.d/drover", user=ROOT)
        until(LOG.exists, "a new log file")
        service("reload", UNIT)
        until(lambda: "slurm.conf again" in read(LOG), "the daemon to log its reload")
        expect(service.pid(), daemon, "the daemon's pid")

        c.deaths.allow(daemon, signal.SIGABRT, sender="systemd")  # the watchdog
        kill([daemon], signal.SIGSTOP)
        service.comes_back(daemon)
        c.admin("shutdown")
        becomes(lambda: service.show("SubState"), "dead", "the service")
        expect(service.show("Result"), "success", "the service's result")
