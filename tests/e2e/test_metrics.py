"""`drover metrics`."""
import re
import shutil
import signal

from harness import OOM, OTHER_USER, becomes, case, expect, skip_unless


def metrics(c):
    text = c.output(*c.cli("metrics"), user=OTHER_USER)
    return {name: float(value) for name, value in re.findall(r"(?m)^drover_(\S+) (\S+)$", text)}


def oom_kills(c):
    return sum(value for name, value in metrics(c).items() if name.startswith("oom_kills_total"))


@case(drover_only=True)
def jobs_are_counted_under_fixed_labels(c):
    before = metrics(c)
    jobs = [c.sbatch("true"), c.sbatch("exit 137"), c.sbatch("exec workload anon 300", "--mem=64")]
    c.sbatch("gate").started()
    for job in jobs:
        job.outcome()
    becomes(lambda: metrics(c)["steps_started_total"], 4, "starts")
    after = metrics(c)
    expect([after[f'steps_ended_total{{verdict="{verdict}"}}']
            for verdict in ("completed", "failed", "oom", "signaled")], [1, 1, 1, 0], "ends")
    expect((after["steps_running"], oom_kills(c)), (1, 1), "running steps, and kills")
    expect(list(after), list(before), "the series")


@case(drover_only=True)
def kills_past_the_named_victims_are_counted(c):
    job = c.sbatch("for i in $(seq 20); do workload anon 100; done", "--mem=32")
    job.ends(OOM)
    step = job.why()
    expect((step["oom_kills"] >= 20, len(step["victims"])), (True, 16), "enough kills, and victims")
    expect(oom_kills(c), step["oom_kills"], "kills counted")


@case(drover_only=True)
def an_absent_controller_shows(c):
    job = c.sbatch("gate")
    job.started()
    c.stop("slurmctld", signal.SIGTERM)
    job.go()
    becomes(lambda: metrics(c)["steps_running"], 0, "running steps")
    becomes(lambda: metrics(c)['healthy{part="controller"}'], 0, "the controller's health")
    now = metrics(c)
    expect((now["outbox_pending"] > 0, now['healthy{part="munge"}']), (True, 1), "outbox and MUNGE")


@case(drover_only=True)
def promtool_finds_no_fault(c):
    promtool = shutil.which("promtool")
    skip_unless(promtool, "promtool is not installed; Debian has it in the package prometheus")
    c.output(promtool, "check", "metrics", input=c.output(*c.cli("metrics")), user=0)
