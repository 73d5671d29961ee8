"""`drover why` tells who sent a signal, what tasks were doing, and what filled a limit."""
import os
import shutil
import signal
from pathlib import Path

from harness import (NOBODY, OOM, ROOT, alive, becomes, case, cgroups, contains, expect, lacks,
                     nothing_left, read, script, skip_unless, until)
from harness.system import proc

MIB = 1 << 20
LINGER = "until [ -e $HERE/end ]; do sleep 0.05; done"


def pick(found, *names):
    return tuple(found[name] for name in names)


def needs_senders(c):
    skip_unless(c.ask("status")["witness_of_victims"], "only the BPF witness knows a sender")


@case(drover_only=True, each={"a_shepherd": False, "no_shepherd_or_daemon": True})
def the_sender_is_named_with(c, is_alone):
    needs_senders(c)
    c.needs_witness()
    job = c.sbatch("echo $$ >$HERE/pid; exec sleep 300")
    task = job.pid()
    if is_alone:
        c.kill_node_software()
    c.output(shutil.copy("/bin/dash", c.home / "dog\x1b[2J"), "-c", f"kill -KILL {task}", user=ROOT)
    if is_alone:
        c.start_node()
    job.ends_once("FAILED 0:9")
    expect(pick(c.ask("why", job.id)["cause"]["sender"], "kind", "comm", "uid"),
           ("process", r"dog\x1b[2J", 0), "the sender")
    told = c.output(*c.cli("why", job.id))
    contains(told, r"cause .*signal 9 \(Killed\), from dog\\x1b\[2J \(pid \d+, user 0\)", "why")
    lacks(told, "\x1b|Look for who", "why")
    nothing_left(c)


@case(drover_only=True, each={
    "the_task_itself": ("kill -ABRT $$", "itself"),
    "the_kernel": ("ulimit -t 1; while :; do :; done", "kernel"),
    "not_a_handler_that_raises_it_again": ("""trap 'trap - TERM; kill $$' TERM
        /bin/sh -c "kill $$"; exec sleep 300""", "process")})
def a_signal_comes_from(c, text, kind):
    needs_senders(c)
    job = c.sbatch(text)
    job.outcome()
    expect(job.why()["first_failure"]["sender"]["kind"], kind, "the sender")


@case(drover_only=True)
def a_stop_shows_what_each_task_did(c):
    os.mkfifo(c.work / "fifo")
    (c.work / "fifo").chmod(0o666)
    rank = script(c.work / "rank", f"""echo $$ >$HERE/pid$SLURM_PROCID
        [ $SLURM_PROCID = 0 ] || exec cat {c.work}/fifo; while :; do :; done""")
    job = c.sbatch(f"srun -n3 -O {rank} & echo $! >$HERE/srun; wait")
    job.pid("pid0")
    for name in ("pid1", "pid2"):
        until(lambda: "(cat) S" in proc(job.pid(name), "stat"), "the task to wait")
    c.output("scancel", job.id)
    job.outcome()
    nothing_left(c)
    steps = {step["step"]: step["at_stop"] for step in c.ask("why", job.id)["steps"]}
    expect([pick(task, "task", "comm", "state") for task in steps["0"]],
           [(0, "rank", "R"), (1, "cat", "S"), (2, "cat", "S")], "the tasks")
    contains(c.output(*c.cli("why", job.id)), r"task 1: cat \(pid \d+\) waited.*; so did 1 more",
             "why")
    if steps["0"][1]["waits_in"] and Path("/proc/thread-self/children").exists():
        expect([task["pid"] for task in steps["batch"]], [job.pid("srun")], "the script's child")


@case(drover_only=True)
def an_oom_kill_shows_what_filled_the_limit(c):
    for _ in range(4):  # about one reading in a hundred is stale, and then nothing is said
        job = c.sbatch("""exec 3>/dev/shm/filling$$; rm /dev/shm/filling$$
            head -c 70M /dev/zero >&3; workload anon 8 600000 & echo $! >$HERE/pid
            gate; workload anon 100; """ + LINGER, "--mem=100")
        bystander = job.pid()
        until(lambda: int(proc(bystander, "statm").split()[1]) * 4096 > 8 * MIB, "it to grow")
        job.go()
        step = until(lambda: (step := job.why())["largest"] and step, "the evidence")
        (job.here / "end").touch()
        job.ends(OOM)
        if step["at_oom"]:
            break
    fill = step["at_oom"]
    expect((round(fill["shared_bytes"] / MIB / 5), 20 * MIB < fill["anonymous_bytes"] < 32 * MIB),
           (14, True), f"70 MiB shared and the rest anonymous, in {fill}")
    expect(step["largest"][0]["pid"], bystander, "the largest process that was left")
    told = c.output(*c.cli("why", job.id))
    contains(told, r"next +Files in tmpfs(.|\n)*MiB tmpfs and shared memory", "why")


@case(drover_only=True)
def an_adopter_does_not_make_up_what_it_missed(c):
    c.needs_witness()
    job = c.sbatch("gate; workload anon 100; echo >$HERE/killed; " + LINGER, "--mem=64")
    job.started()
    c.kill_node_software()
    job.go()
    job.wrote("killed")
    c.start_node()
    until(lambda: job.why()["victims"], "the kill to be known")
    (job.here / "end").touch()
    job.ends(OOM)
    expect(pick(job.why(), "at_oom", "largest"), (None, []), "the evidence")


STUCK = dict(conf="UnkillableStepTimeout=1\nRebootProgram=/bin/true", drover_only=True)


def node_is(c, text):
    becomes(lambda: c.output("sinfo", "-h", "-o", "%t %E").strip(), text, "the node")


def stick(c, name, before=lambda: None):
    """On cgroup v1, a process that is frozen from above cannot even die. Returns its thaw too."""
    skip_unless(not cgroups.is_v2(), "on cgroup v2 a frozen process can be killed")
    job = c.sbatch("sleep 600 & echo $! >$HERE/pid; gate", "--mem=16")
    pid, ice = job.pid(), Path("/sys/fs/cgroup/freezer") / name
    until(lambda: proc(pid, "comm") == "sleep\n", "the process to start")
    ice.mkdir()
    (ice / "cgroup.procs").write_text(str(pid))
    (ice / "freezer.state").write_text("FROZEN")

    def thaw():
        (ice / "freezer.state").write_text("THAWED")
        until(lambda: not alive(pid), "the process to die")
        until(lambda: not Path(f"/run/drover/n1/steps/{job.id}_0.batch").exists(), "the clean-up")
        c.outbox_empties()
    return job, pid, thaw


@case(**STUCK)
def the_drain_names_the_process_and_lifts_with_the_last(c):
    (first, pid, thaw_first), (second, _, thaw_second) = stick(c, "one"), stick(c, "two")
    for job in (first, second):
        job.go()
    for job in (first, second):
        job.ends()
    node_is(c, "drain Kill task failed")
    expect([pick(each, "pid", "comm") for each in first.why()["unkillable"]], [(pid, "sleep")],
           "the process")
    contains(c.log(), rf"after SIGKILL, sleep \(pid {pid}\) waited", "the log")
    c.stop("n1", signal.SIGTERM)
    c.start_node()
    thaw_first()
    expect(c.output("sinfo", "-h", "-o", "%E"), "Kill task failed\n", "the reason, with one left")
    thaw_second()
    keeps_reasons = c.release.startswith("24.11")  # its controller, if there is no accounting
    node_is(c, "idle Kill task failed" if keeps_reasons else "idle none")
    c.sbatch("true").ends()


@case(**STUCK, each={"before": True, "after": False})
def no_drain_is_lifted_that_an_administrator_made(c, is_before):
    job, _, thaw = stick(c, "ice")
    if is_before:
        c.admin("update", "NodeName=n1", "State=DRAIN", "Reason=new fans")
    job.go()
    job.ends()
    if not is_before:
        node_is(c, "drain Kill task failed")
        c.admin("update", "NodeName=n1", "State=DRAIN", "Reason=new fans")
    thaw()
    node_is(c, "drain new fans")


@case(**STUCK)
def no_drain_is_lifted_that_waits_for_a_reboot(c):
    busy, (job, _, thaw) = c.sbatch("gate", "--mem=16"), stick(c, "ice")
    busy.started()
    job.go()
    job.ends()
    node_is(c, "drng Kill task failed")
    c.admin("reboot", "ASAP", "n1")
    thaw()
    contains(c.output("scontrol", "show", "node", "n1"), r"State=\S*DRAIN", "the node")


@case(**STUCK)
def the_node_drains_once_anothers_drain_has_ended(c):
    job, _, thaw = stick(c, "ice")
    c.admin("update", "NodeName=n1", "State=DRAIN", "Reason=health check")
    job.go()
    job.ends()
    c.outbox_empties()
    c.admin("update", "NodeName=n1", "State=RESUME")
    node_is(c, "drain Kill task failed")
    thaw()


@case(drover_only=True, conf="Epilog={home}/epilog")
def an_epilog_that_holds_the_job_is_named(c):
    script(c.home / "epilog",
           f"cd {c.work}; echo >began; until [ -e go ]; do /bin/sleep 0.05; done")
    job = c.sbatch("true")
    until(lambda: read(c.work / "began"), "the epilog")
    for words in (c.cli("why", job.id), [c.programs() / "drover", "why", "--cluster", job.id]):
        contains(c.output(*words, user=NOBODY), "epilog +it still runs on n1", "why")
    (c.work / "go").touch()
    becomes(lambda: c.ask("why", job.id)["scripts"], [], "the scripts that run")
