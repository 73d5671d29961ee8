"""`drover metrics`."""
import json
import re
import shutil
import signal

from harness import NOBODY, OOM, OTHER_USER, becomes, case, expect, script, skip_unless, until
from harness.stage import TESTS

MONITORING = TESTS.parent / "packaging/monitoring"


def metrics(c, *flags, user=OTHER_USER):
    text = c.output(*c.cli("metrics", *flags), user=user)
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
def each_job_has_series_for_its_owner(c):
    job = c.sbatch("srun workload anon 30 600000", "--mem=100")
    labels = f'{{jobid="{job.id}",uid="{NOBODY}"}}'
    resident = f"job_resident_bytes{labels}"
    until(lambda: metrics(c, "--jobs", user=NOBODY).get(resident, 0) > 30 << 20,
          "the step's memory to count for its job")
    now = metrics(c, "--jobs", user=NOBODY)
    expect((now[f"job_memory_limit_bytes{labels}"], now[f"job_cpu_seconds_total{labels}"] > 0),
           (100 << 20, True), "the limit, and CPU time")
    expect([name for name in [*metrics(c, "--jobs"), *metrics(c, user=NOBODY)] if "jobid" in name],
           [], "series for another user, or without --jobs")


@case(drover_only=True, conf="Prolog={home}/prolog\nEpilog={home}/epilog")
def launches_prologs_and_epilogs_are_timed(c):
    script(c.home / "prolog", "/bin/sleep 0.4")
    script(c.home / "epilog", f"until [ -e {c.work}/go ]; do /bin/sleep 0.05; done; exit 1")
    c.sbatch("true")
    until(lambda: metrics(c)['script_oldest_seconds{script="epilog"}'], "the epilog to show")
    (c.work / "go").touch()
    becomes(lambda: metrics(c)['script_failures_total{script="epilog"}'], 1, "failed epilogs")
    now = metrics(c)
    for name in ("launch", "prolog"):
        expect((now[f'{name}_seconds_bucket{{le="0.3"}}'], now[f"{name}_seconds_count"]), (0, 1),
               f"how many of {name} were quick, and how many there were")


def promtool(c, *words, **options):
    program = shutil.which("promtool")
    skip_unless(program, "promtool is not installed; Debian has it in the package prometheus")
    return c.output(program, *words, user=0, **options)


@case(drover_only=True)
def promtool_finds_no_fault(c):
    c.sbatch("gate").started()
    promtool(c, "check", "metrics", input=c.output(*c.cli("metrics", "--jobs")))


def queries():
    panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
    return [target["expr"] for panel in panels for target in panel["targets"]]


@case(drover_only=True, start=False)
def the_alerts_fire_and_the_dashboards_queries_parse(c):
    promtool(c, "test", "rules", TESTS / "fixtures/alerts_test.yml")
    rules = [{"record": f"query{i}", "expr": query} for i, query in enumerate(queries())]
    (c.work / "rules").write_text(json.dumps({"groups": [{"name": "panels", "rules": rules}]}))
    promtool(c, "check", "rules", c.work / "rules")


@case(drover_only=True)
def alerts_and_dashboard_use_metrics_that_exist(c):
    c.sbatch("gate", "--mem=64").started()
    text = " ".join([(MONITORING / "alerts.yml").read_text(), *queries()])
    used = re.findall(r"drover_(\w+)", text)
    offered = {name.partition("{")[0] for name in metrics(c, "--jobs", user=NOBODY)}
    expect((bool(used), set(used) - offered), (True, set()), "any in use, and the unknown ones")
