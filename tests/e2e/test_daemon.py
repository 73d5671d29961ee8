"""The daemon's flags, pid file, log file and shutdown."""
import os
import re
import signal
from datetime import datetime, timedelta

from harness import NOBODY, ROOT, alive, case, contains, expect, proc, read, until
from harness.job import fields
from harness.system import listening


def written_pid(c):
    return int(until(lambda: read(c.home / "n1.pid").strip(), "the pid file"))


@case(start=False)
def prints_the_hardware_as_stock_does(c):
    ours, stocks = (fields(c.output(program, "-C", user=ROOT).splitlines()[0])
                    for program in (c.slurmd(), "slurmd"))
    expect(ours, stocks, "the line for slurm.conf")
    expect(ours["CPUs"], str(os.cpu_count()), "CPUs")


@case(start=False)
def prints_its_version(c):
    contains(c.output(c.slurmd(), "-V"), r"^\S+ \d+\.\d+", "version")


@case(start=False, drover_only=True)
def refuses_an_unknown_or_unsupported_flag(c):
    for flag in ("--no-such-flag", "--ca-cert-file=x"):
        done = c.run(c.slurmd(), flag, user=ROOT)
        expect(done.returncode != 0, True, "failure")
        contains(done.stderr, rf"{flag.partition('=')[0]}[^-]", "message")


@case(start=False)
def starts_with_the_flags_that_sites_give_slurmd(c):
    c.start_munged()
    c.start_controller()
    before = datetime.now().replace(microsecond=0) - timedelta(seconds=2)
    c.start_node("n1", "-b", "-c", "-M", "-s", "-d", "/usr/sbin/slurmstepd", "-n", "low", "stray",
                 *["--instance-id=i-7", "--extra=rack 3"] * (c.release >= "23.11"))
    c.all_idle()
    node = c.show_node()
    expect(datetime.fromisoformat(node["BootTime"]) >= before, True, "whether it has just booted")
    if c.release >= "23.11":
        expect(node["InstanceId"], "i-7", "the instance")
    if c.is_drover("n1"):
        for warning in ("-c is not supported", "-d is not supported", "-n low", "'stray'"):
            c.logged(warning)


@case(drover_only=True, conf="ReturnToService=0")
def a_restart_under_a_job_is_not_reported_as_a_boot(c):
    job = c.sbatch("gate; exit 4")
    job.started()
    boot = datetime.fromisoformat(c.show_node()["BootTime"])
    c.stop("n1")
    c.start_node("n1", "-b")
    until(lambda: c.log().count("registered with") == 2, "the second registration")
    moved = datetime.fromisoformat(c.show_node()["BootTime"]) - boot
    expect(moved < timedelta(seconds=3), True, f"whether the boot stayed put; it moved by {moved}")
    job.go()
    job.ends_once("FAILED 4:0")


@case(start=False, drover_only=True)
def parameters_change_what_counts_as_a_socket(c):
    c.env["HWLOC_SYNTHETIC"] = "pack:1 l3:4 core:2 pu:1"
    line = c.output(c.slurmd(), "-C", "--parameters=l3cache_as_socket", user=ROOT).splitlines()[0]
    expect(fields(line)["SocketsPerBoard"], "4", "sockets")


@case(conf="SlurmdLogFile={home}/absent/n1.log")
def runs_without_its_log_file(c):
    contains(read(c.home / "log/n1.out"), "(?i)open.*absent/n1.log", "standard error")
    expect(c.output("srun", "echo", "ran"), "ran\n", "output")


@case(start=False)
def needs_root(c):
    c.start_munged()
    done = c.run(c.slurmd(), "-D", "-N", "n1", user=NOBODY)
    expect(done.returncode != 0, True, "failure")
    contains(done.stderr, "(?i)root|permi", "message")


@case(start=False)
def detaches_without_capital_d(c):
    c.start_munged()
    c.start_controller()
    c.output(c.slurmd(), "-N", "n1", user=ROOT)  # returns once the pipes are closed too
    pid = written_pid(c)
    expect(os.getsid(pid) != os.getsid(0), True, "whether it left the session")
    contains(proc(pid, "comm"), "slurmd", "the process in the pid file")
    c.all_idle()
    c.sbatch("exit 3").ends_once("FAILED 3:0")
    until(lambda: re.search("(?i)job", read(c.home / "log/n1.log")), "the job in the log file")
    os.kill(pid, signal.SIGTERM)
    until(lambda: not alive(pid), "the daemon to exit")


@case(each={"term": signal.SIGTERM, "int": signal.SIGINT})
def stops_on_a_signal(c, number):
    expect(written_pid(c), c.daemons["n1"].pid, "the pid file")
    expect(c.stop("n1", number), 0, "exit code")
    expect((c.home / "n1.pid").exists(), False, "whether the pid file remains")


@case(start=False)
def logs_where_capital_l_says(c):
    c.start_munged()
    c.start_controller()
    c.start_node("n1", "-v", "-L", c.home / "log/other.log")
    job = c.sbatch("true")
    job.ends_once()
    c.logged(rf"(?i)job\D*{job.id}\b", "other")
    expect(read(c.home / "log/n1.log"), "", "SlurmdLogFile")


@case
def reopens_its_log_for_logrotate(c):
    log = c.home / "log/n1.log"
    log.rename(c.home / "log/rotated.log")
    c.daemons["n1"].send_signal(signal.SIGUSR2)
    until(log.exists, "a new log file")
    c.sbatch("true").ends_once()
    until(lambda: re.search("(?i)job", read(log)), "the job in the new log file")


@case(nodes=2)
def scontrol_shutdown_leaves_jobs_running(c):
    job = c.sbatch("gate; exit 4", "-w n1")
    task = job.started()
    c.admin("shutdown")
    expect([c.wait(name) for name in ("n1", "n2", "slurmctld")], [0, 0, 0], "exit codes")
    expect((alive(task), listening(c.port())), (True, False), "the task lives, the port listens")
    c.start_controller()
    for node in c.nodes:
        c.start_node(node)
    job.go()
    job.ends_once("FAILED 4:0")


@case(drover_only=True)
def a_second_daemon_for_the_node_is_refused(c):
    done = c.run(c.slurmd(), "-D", "-N", "n1", user=ROOT)
    expect(done.returncode != 0, True, "failure")
    contains(done.stderr, "(?i)already|in use", "message")
    expect(written_pid(c), c.daemons["n1"].pid, "the pid file")
    job = c.sbatch("true")
    job.ends_once()
    expect(job.why()["verdict"], "completed", "the first daemon's answer")
