"""`drover why` and `drover status`, for people and as JSON."""
import json
import re
import signal
import socket

from harness import (NOBODY, OOM, OTHER_USER, ROOT, becomes, case, contains, expect, lacks,
                     skip_unless, until)

MIB = 1 << 20
STEP_FIELDS = {"step", "verdict", "exit_code", "oom_kills", "oom_cause", "victims",
               "reached_limit", "limit_bytes", "peak_bytes"}


def has(step, **want):
    expect({name: step.get(name) for name in want}, want, "fields")


def running(c, user=ROOT):
    return sorted(step["job"] for step in c.ask("status", user=user)["steps"])


@case(drover_only=True)
def why_gives_each_verdict(c):
    jobs = {"completed": c.sbatch("true"), "failed": c.sbatch("exit 137"),
            "signaled": c.sbatch("kill -9 $$"), "cancelled": c.sbatch("gate"),
            "launch_failed": c.sbatch("true", "-o /dev/null/out")}
    jobs["cancelled"].started()
    c.output("scancel", jobs["cancelled"].id)
    for verdict, job in jobs.items():
        job.outcome()
        expect(STEP_FIELDS - set(job.why()), set(), f"fields missing for a {verdict} job")
        has(job.why(), verdict=verdict, oom_kills=0, victims=[])
    has(jobs["completed"].why(), exit_code=0, reached_limit=False, limit_bytes=64 * MIB)
    has(jobs["failed"].why(), exit_code=137)
    contains(c.output(*c.cli("why", jobs["failed"].id)), r"\b137\b", "the words for people")
    contains(c.output(*c.cli("why", jobs["launch_failed"].id)), "Not a directory", "the cause")


@case(drover_only=True)
def why_explains_an_oom_kill(c):
    skip_unless(c.ask("status")["witness"], "the BPF witness does not load here")
    job = c.sbatch("exec workload anon 300", "--mem=64")
    job.ends(OOM)
    step = job.why()
    has(step, verdict="oom", oom_kills=1, reached_limit=True, limit_bytes=64 * MIB)
    contains(step["oom_cause"], "^(job|step)$", "cause")  # the two limits are equal
    expect([(victim["pid"], victim["comm"]) for victim in step["victims"]],
           [(job.runs()[0], "workload")], "victims")
    words = c.output(*c.cli("why", job.id))
    for pattern in ("workload", "64 MiB"):
        contains(words, pattern, "the words for people")


@case(drover_only=True)
def why_tells_reclaim_from_a_kill(c):
    c.needs_disk()
    job = c.sbatch("workload cache 150 $HERE/file", "--mem=64")
    job.ends(seconds=120)
    has(job.why(), verdict="completed", oom_kills=0, reached_limit=True, victims=[])


@case(drover_only=True)
def why_knows_the_peak(c):
    job = c.sbatch("workload anon 100", "--mem=400")
    job.ends()
    peak = job.why()["peak_bytes"] // MIB
    expect(100 <= peak < 150, True, f"whether {peak} MiB is the peak of a 100 MiB job")


@case(drover_only=True)
def why_outlasts_the_daemon(c):
    job = c.sbatch("exit 7")
    job.ends_once("FAILED 7:0")
    c.stop("n1")
    c.start_node()
    has(job.why(), verdict="failed", exit_code=7)


@case(drover_only=True, each={"unknown": "4242", "not_a_number": "fortytwo"})
def why_refuses_a_job_that_is(c, job):
    done = c.run(*c.cli("why", job), user=ROOT)
    expect(done.returncode > 0, True, "failure")
    contains(done.stderr, job, "message")


@case(drover_only=True)
def status_lists_what_runs(c):
    status = c.ask("status")
    expect((status["steps"], type(status["witness"])), ([], bool), "steps, and witness's type")
    jobs = [c.sbatch("gate") for _ in range(2)]
    for job in jobs:
        job.started()
    expect(running(c), [int(job.id) for job in jobs], "jobs")
    expect(all("step" in step for step in c.ask("status")["steps"]), True, "steps are named")
    contains(c.output(*c.cli("status")), rf"\b{jobs[1].id}\b.*batch", "the words for people")
    jobs[0].go()
    becomes(lambda: running(c), [int(jobs[1].id)], "jobs")
    becomes(lambda: c.ask("status")["outbox"]["pending"], 0, "pending messages")


@case(drover_only=True)
def status_shows_an_undelivered_result(c):
    job = c.sbatch("gate; exit 9")
    job.started()
    c.stop("slurmctld", signal.SIGTERM)
    job.go()
    until(lambda: job.why()["verdict"] != "running", "the result")
    until(lambda: c.ask("status")["outbox"]["pending"], "a result in the outbox")
    has(job.why(), verdict="failed", exit_code=9)


@case(drover_only=True)
def users_see_only_their_own_jobs(c):
    job = c.sbatch("gate", "-J secret-name")
    job.started()
    expect([running(c, user) for user in (ROOT, NOBODY, OTHER_USER)],
           [[int(job.id)], [int(job.id)], []], "the jobs that root, the owner and another user see")
    job.go()
    job.ends()
    has(c.ask("why", job.id, user=NOBODY)["steps"][0], verdict="completed")
    for flags in ([], ["--json"]):
        done = c.run(*c.cli("why", job.id, *flags), user=OTHER_USER)
        expect(done.returncode > 0, True, "failure for another user")
        lacks(done.stdout + done.stderr, "secret-name|completed|nobody", "another user's answer")


@case(drover_only=True)
def the_socket_is_found_by_default(c):
    status = json.loads(c.output(c.programs() / "drover", "status", "--json"))
    expect(status["steps"], [], "steps")


@case(drover_only=True)
def with_no_daemon_the_socket_is_named(c):
    c.stop("n1")
    done = c.run(*c.cli("status"))
    expect(done.returncode > 0, True, "failure")
    contains(done.stderr, "drover.sock", "message")


@case(drover_only=True, each={"not_json": b"\xff{{{\n", "not_an_object": b"[1]\n"})
def a_bad_request_gets_an_error(c, request):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(c.spool() / "drover.sock"))
        connection.sendall(request)
        expect("error" in json.loads(connection.makefile().readline()), True, "an error is given")
    expect(running(c), [], "jobs")


@case(drover_only=True)
def why_shows_a_running_step(c):
    job = c.sbatch("workload anon 40; echo >$HERE/used; gate", "--mem=128")
    job.wrote("used")
    step = job.why()
    has(step, verdict="running", exit_code=None, ended=None, limit_bytes=128 * MIB)
    expect(0 < step["memory_bytes"] < 40 * MIB <= step["peak_bytes"], True, f"the use in {step}")
    contains(c.output(*c.cli("why", job.id)), r"running(?s:.*)now +\d", "the words for people")


@case(drover_only=True)
def why_says_what_to_ask_for(c):
    killed = c.sbatch("exec workload anon 300", "--mem=64")
    innocent = c.sbatch("kill -9 $$")
    killed.ends(OOM)
    innocent.outcome()
    contains(c.output(*c.cli("why", killed.id)), r"next .*--mem=128M", "advice")
    contains(innocent.why()["advice"], "killed nothing", "advice")


@case(drover_only=True)
def why_tells_of_a_recovery(c):
    job = c.sbatch("gate; exit 5")
    c.kill_shepherd(job.started())
    job.go()
    job.ends_once("FAILED 5:0")
    becomes(lambda: job.why()["delivery"], "acknowledged", "delivery")
    step = job.why()
    incident, = step["incidents"]
    expect((incident["kind"], step["started"] < incident["time"] < step["ended"]),
           ("shepherd_died", True), "the incident, and whether it fell within the run")
    expect(step["status_from"] in ({"daemon": 1}, {"witness": 1}), True, f"the source in {step}")


@case(drover_only=True)
def why_covers_each_run_across_a_reboot(c):
    job = c.sbatch("gate; exit 4")
    job.started()
    c.reboot()
    job.go()
    job.ends("FAILED 4:0")
    first, second = c.ask("why", job.id)["steps"]
    has(first, restart=0, verdict="orphaned", exit_code=None)
    has(second, restart=1, verdict="failed", exit_code=4)
    contains(c.output(*c.cli("why", job.id)), r"(?s)run 2: failed.*run 1: orphaned.*rebooted",
             "the words for people")


@case(drover_only=True)
def why_finds_array_tasks_and_steps_in_a_long_history(c):
    """The copies stand for other jobs' journals: a name that they do not match is passed over."""
    array = c.sbatch("exit $SLURM_ARRAY_TASK_ID", "--array=3-4")
    other = c.sbatch("true")
    other.ends()
    journal, = c.spool().glob(f"*/{other.id}_0.batch")
    becomes(lambda: c.output("squeue", "-h"), "", "the queue")
    c.stop("n1", signal.SIGTERM)
    for path in (c.spool() / "journal").iterdir():
        path.rename(c.spool() / "history" / path.name)
    content = (c.spool() / "history" / journal.name).read_bytes()
    for number in range(1000, 11000):
        (c.spool() / f"history/{number}_0.batch").write_bytes(content)
    c.start_node()

    def why(name, user=ROOT):
        def searched():  # 3 says that the disk has yet to answer
            done = c.run(*c.cli("why", name, "--json"), user=user)
            return done.returncode != 3 and done

        return until(searched, f"the search for {name}")

    for name, code in ((f"{array.id}_3", 3), (f"{array.id}_4.batch", 4), (f"{other.id}.batch", 0)):
        steps = json.loads(why(name).stdout)["steps"]
        expect([step["exit_code"] for step in steps], [code], f"job {name}")
    for name in (f"{array.id}_5", f"{other.id}.0", "1000"):
        expect(why(name, NOBODY).returncode, 1, f"exit code for {name}")
    expect(why(other.id, OTHER_USER).returncode, 1, "a stranger's exit code")


@case(drover_only=True, conf="JobAcctGatherFrequency=1")
def why_charts_memory_over_time(c):
    job = c.sbatch("gate; python3 -c 'import signal; held = b\"x\" * (70 << 20); signal.pause()'",
                   "--mem=128")
    job.started()

    def samples(least):
        return [sample for sample in job.why()["samples"] if sample["resident_bytes"] >= least]
    until(lambda: len(samples(0)) >= 2, "samples of the idle job")
    job.go()
    until(lambda: samples(70 * MIB), "a sample of the busy job")
    chart = re.findall(r"\|(.*)\|", c.output(*c.cli("why", job.id)))
    expect(["".join(line[column] for line in chart).replace(".", " ") for column in (0, -1)],
           ["    #", "  ###"], f"the first and last columns of {chart}")
