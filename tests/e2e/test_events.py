"""`drover events`, their lines in the log, and OomProgram."""
import json
import os

from harness import (NOBODY, OOM, OTHER_USER, ROOT, alive, becomes, case, contains, expect, read,
                     script, skip_unless, until)

SLOTS = 4096


def events(c, *flags, user=ROOT):
    lines = c.output(*c.cli("events", "--json", *flags), user=user).splitlines()
    return [json.loads(line) for line in lines]


def types(c, *flags, **options):
    return [event["type"] for event in events(c, *flags, **options)]


def follow(c, *flags):
    """Returns the follower, and a function that gives what it has printed so far."""
    feed = c.work / "feed"
    with feed.open("w") as out:
        child = c.popen(*c.cli("events", "--follow", "--json", *flags), user=ROOT, stdout=out)
    return child, lambda: [json.loads(line) for line in read(feed).split("\n")[:-1]]


def expect_rising(found):
    numbers = [event["seq"] for event in found]
    expect(numbers, sorted(set(numbers)), "sequence numbers")


@case(drover_only=True)
def a_job_starts_and_ends(c):
    job = c.sbatch("exit 3")
    job.ends("FAILED 3:0")
    daemon, start, end = events(c)
    expect([(event["seq"], event["type"], event["job"]) for event in (daemon, start, end)],
           [(1, "daemon_start", None), (2, "start", int(job.id)), (3, "end", int(job.id))],
           "events")
    expect((start["pid"], end["verdict"], end["exit_code"]), (job.runs()[0], "failed", 3), "fields")
    contains(c.output(*c.cli("events")), rf"end +{job.id}\.batch: +failed, with exit code 3",
             "the words for people")
    fields = f"[event=end seq=3 job={job.id} step=batch restart=0 uid={NOBODY} verdict=failed]"
    until(lambda: fields in c.log(), "the fields in the log")


@case(drover_only=True)
def filters_and_privacy(c):
    first, second = c.sbatch("true"), c.sbatch("true", "--array=7")
    first.ends()
    becomes(lambda: types(c, "--job", f"{second.id}_7"), ["start", "end"], "the array's events")
    expect(types(c, "--job", first.id), ["start", "end"], "one job's events")
    expect(types(c, "--type", "end"), ["end", "end"], "events of one type")
    expect([event["seq"] for event in events(c, "--since", "3")], [4, 5], "events after the third")
    expect(events(c, "--since", "5"), [], "events after the last")
    expect(events(c, user=NOBODY), events(c), "what the owner sees")
    expect(types(c, user=OTHER_USER), ["daemon_start"], "what another user sees")


@case(drover_only=True)
def an_oom_kill_arrives_while_the_job_runs(c):
    _, feed = follow(c, "--type", "oom_kill")
    job = c.sbatch("workload anon 300; gate", "--mem=64")
    kill, = until(feed, "an event")
    expect((kill["job"], kill["limit_bytes"], job.state()), (int(job.id), 64 << 20, "RUNNING"),
           "job, limit and state")
    expect(kill["comm"], "workload" if c.ask("status")["witness"] else None, "the victim")


@case(drover_only=True)
def what_happened_while_the_daemon_was_down_is_told_once(c):
    job = c.sbatch("gate; workload anon 300; echo >$HERE/killed; sleep 300", "--mem=64")
    job.started()
    until(lambda: "start" in types(c), "the start")
    c.stop("n1")
    job.go()
    job.wrote("killed")
    until(lambda: "the kernel killed" in job.read(), "the shepherd to note the kill")
    for _ in range(2):
        c.start_node()
        found = events(c)
        c.stop("n1")
    expect([event["type"] for event in found if event["job"]],
           ["start", "oom_kill", "adoption", "adoption"], "the job's events")
    expect([event["seq"] for event in found], list(range(1, 8)), "sequence numbers")


@case(drover_only=True)
def a_dead_shepherd_gives_an_adoption(c):
    job = c.sbatch("gate")
    c.kill_shepherd(job.started())
    becomes(lambda: [event["kind"] for event in events(c, "--type", "adoption")],
            ["shepherd_died"], "adoptions")


@case(drover_only=True)
def numbers_never_repeat_after_a_reboot(c):
    """The spool's copy is set back, as if its latest writes had not reached the disk."""
    copy = c.spool() / "events"
    until(lambda: b"serves node" in copy.read_bytes(), "the first event in the spool")
    early = copy.read_bytes()
    job = c.sbatch("gate")
    job.started()
    seen = until(lambda: events(c, "--type", "start"), "the start")[0]["seq"]
    c.power_off()
    copy.write_bytes(early)
    c.start_node()
    expect_rising(events(c))
    expect(events(c)[0]["seq"], 1, "the event from before the reboot")
    expect(types(c, "--since", str(seen))[:5],
           ["daemon_start", "start", "incident", "orphan", "end"], "what a consumer resumes with")


def make_many_events(c):
    """Each restart gives one adoption for every running job."""
    jobs = [c.sbatch("exec sleep 600", "--mem=8") for _ in range(80)]
    for job in jobs:
        job.started()
    for _ in range(SLOTS // len(jobs) + 1):
        c.stop("n1")
        c.start_node()


@case(drover_only=True)
def a_late_consumer_is_told_what_it_missed(c):
    make_many_events(c)
    seen = events(c, "--since", "0")
    kept = [event for event in seen if event["type"] != "missed"]
    expect([event.get("first", event["seq"]) for event in seen],
           [1] + [event["seq"] + 1 for event in seen[:-1]], "where each event or notice begins")
    expect((len(kept), kept[0]["type"]), (SLOTS, "daemon_start"), "the count, and the first")
    expect(events(c), kept, "what a new consumer gets")
    expect(types(c, "--type", "start"), [], "starts that were told a second time")
    expect((c.spool() / "events").stat().st_size < 1_400_000, True, "whether the file is bounded")


@case(drover_only=True)
def an_end_has_the_steps_figures(c):
    job = c.sbatch("workload anon 30", "--mem=64")
    job.ends()
    (end,), step = events(c, "--type", "end"), job.why()
    names = ("peak_bytes", "limit_bytes", "cpu_seconds")
    expect([end[name] for name in names], [step[name] for name in names], "the figures")
    expect((end["limit_bytes"], end["cpu_seconds"] > 0), (64 << 20, True), "limit and CPU time")


@case(drover_only=True)
def a_follower_learns_that_the_daemon_is_gone(c):
    follower, feed = follow(c)
    until(feed, "the follower to begin")
    c.stop("n1")
    contains(follower.communicate()[1], "closed the connection", "message")
    expect(follower.returncode, 3, "exit code")


@case(drover_only=True, drover_conf="OomProgram={home}/on-oom")
def oom_program_gets_the_event(c):
    script(c.home / "on-oom", f"cat >{c.home}/got; echo run by $(id -u) on $SLURMD_NODENAME")
    c.sbatch("exec workload anon 300", "--mem=64").ends(OOM)
    until(lambda: "run by 0 on n1" in c.log(), "the program's output in the log")
    expect([json.loads(read(c.home / "got"))], events(c, "--type", "oom_kill"), "its input")


@case(drover_only=True, drover_conf="OomProgram={home}/on-oom\nOomProgramTimeout=2")
def oom_program_is_killed_at_its_time_limit(c):
    script(c.home / "on-oom", f"sleep 600 & echo $! >{c.home}/child; wait")
    c.sbatch("exec workload anon 300", "--mem=64").ends(OOM)
    until(lambda: "killed at its time limit of 2 s" in c.log(), "the line in the log")
    until(lambda: not alive(int(read(c.home / "child"))), "the program's child to be killed")


@case(drover_only=True, drover_conf="OomProgram={home}/missing")
def a_missing_oom_program_is_logged(c):
    c.sbatch("exec workload anon 300", "--mem=64").ends(OOM)
    until(lambda: "cannot be started: No such file" in c.log(), "the line in the log")


@case(drover_only=True)
def hostile_names_stay_text(c):
    skip_unless(c.ask("status")["witness"], "the BPF witness does not load here")
    name = os.fsdecode(b'\x1b[2J\n"\xff')
    job = c.sbatch(r'''evil=$HERE/$'\e[2J\n"\xff'; ln -s $(which workload) "$evil"
                       "$evil" anon 300; gate''', f"--mem=64 -J '{name}'")
    kill, = until(lambda: events(c, "--type", "oom_kill"), "the kill")
    safe = r'\x1b[2J\x0a"\xff'
    step = job.why()
    expect((kill["comm"], step["name"], step["victims"][0]["comm"]), (safe,) * 3, "names in JSON")
    until(lambda: "event=oom_kill" in c.log(), "the line in the log")
    outputs = [c.output(*c.cli(*words)) for words in (["why", job.id], ["status"], ["events"])]
    for text in (*outputs, c.log()):
        expect((safe in text, "\x1b" in text, "\ufffd" in text), (True, False, False),
               "whether the name is there escaped, raw, or as invalid UTF-8")
