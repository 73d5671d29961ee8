"""A step's input and output: where they go, and what holds them back."""
import fcntl
import os
import re
import signal
import subprocess
import termios

from harness import ROOT, alive, becomes, case, contains, expect, nothing_left, proc, read, until
from harness.config import BACKFILL

from .steps import Step, allocate, exit_code, lines, no_steps_run, read_until, srun

BOTH = "echo out $SLURM_PROCID; echo err $SLURM_PROCID >&2"
FOUR = "-N2 -n4 -O"


def files(c, pattern):
    return {path.name: lines(read(path)) for path in c.work.glob(pattern)}


@case(nodes=2)
def output_routing(c):
    done = srun(c, f"{FOUR} -l", BOTH)
    expect((lines(done.stdout), lines(done.stderr)),
           tuple([f"{rank}: {word} {rank}" for rank in range(4)] for word in ("out", "err")),
           "labelled stdout and stderr")
    c.all_idle()  # or srun may say that it is queued
    done = srun(c, f"{FOUR} -o 2 -e none", BOTH)
    expect((done.stdout, done.stderr), ("out 2\n", ""), "one task's stdout, and no stderr")
    srun(c, f"{FOUR} -o task-%s-%2t", BOTH)
    expect(files(c, "task-*"),
           {f"task-0-0{rank}": [f"err {rank}", f"out {rank}"] for rank in range(4)}, "task files")
    srun(c, "-N2 -n11 -O -l -o node%n -e err%t", f"[ $SLURM_LOCALID != 0 ] || {{ {BOTH}; }}")
    expect(files(c, "node*"), {"node0": ["0: out 0"], "node1": ["6: out 6"]}, "labelled files")
    expect(read(c.work / "err6"), "6: err 6\n", "a labelled file of one task")
    for mode, want in [("truncate", "x\n"), ("append", "x\nx\n"), ("truncate", "x\n")]:
        srun(c, f"-o mode%t --open-mode={mode}", "echo x")
        expect(read(c.work / "mode0"), want, f"the file after --open-mode={mode}")
    nothing_left(c)


@case(nodes=2)
def input_routing(c):
    size = 3 << 20
    for mode, want in [("all", [size] * 4), ("none", [0] * 4), ("2", [0, 0, size, 0])]:
        done = srun(c, f"{FOUR} -l -i {mode}", "wc -c", input="x" * size)
        expect(lines(done.stdout), [f"{rank}: {count}" for rank, count in enumerate(want)],
               f"bytes read with -i {mode}")
    nothing_left(c)


@case(nodes=2, drover_only=True)  # stock 22.05 leaves srun waiting
def uneven_input(c):
    done = srun(c, "-N1 -n4 -O", "[ $SLURM_PROCID != 1 ] || wc -c", input="x" * 3000000)
    expect((done.returncode, done.stdout), (0, "3000000\n"), "when the others end without reading")
    for rank in range(4):
        (c.work / f"in{rank}").write_text(f"for {rank}\n")
    expect(lines(srun(c, f"{FOUR} -l -i in%t", "cat").stdout),
           [f"{rank}: for {rank}" for rank in range(4)], "output with a file for each task")


@case
def lines_stay_whole(c):
    expect(c.output("srun", "printf", r"one\nno newline"), "one\nno newline", "an open last line")
    done = srun(c, "-n4 -O",
                "for n in {1..500}; do printf a$SLURM_PROCID; echo b$SLURM_PROCID; done")
    expect(lines(done.stdout), [f"a{rank}b{rank}" for rank in range(4) for _ in range(500)],
           "lines written in halves")
    c.output("bash", "-ec", "head -c 3M /dev/urandom >blob; srun cat <blob | cmp - blob")


@case
def unbuffered(c):
    step = Step(c, "-u", "printf 'name? '; read name; echo hello $name | sed s/l/L/; gate",
                stdin=subprocess.PIPE)
    becomes(lambda: step.out, "name? ", "the prompt")
    step.srun.stdin.write("Ada\n")
    step.srun.stdin.flush()
    becomes(lambda: step.out, "name? heLlo Ada\n", "the answer")
    step.go()
    step.ends()


@case
def terminal(c):
    ours, sruns = os.openpty()
    termios.tcsetwinsize(ours, (31, 97))
    child = c.popen("srun", "--pty", "env", "PS1=ready>", "sh", user=ROOT,
                    stdin=sruns, stdout=sruns, stderr=sruns, start_new_session=True,
                    preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))

    def ask(command, pattern):
        os.write(ours, command.encode())
        return read_until(ours, pattern)[0]

    def size():
        return ask("stty size\n", r"\d+ \d+(?=\r)")
    read_until(ours, "ready>")
    expect(size(), "31 97", "the window's size")
    termios.tcsetwinsize(ours, (50, 132))
    becomes(size, "50 132", "the size after a change")
    sleeper = int(ask("sh -c 'echo $$!; exec sleep 600'\n", r"\d+(?=!)"))
    os.write(ours, b"\x03")
    until(lambda: not alive(sleeper), "Ctrl-C to end the command in the foreground")
    ask("echo $((6 * 7)) >/dev/tty; exit 4\n", r"42\r")
    expect(exit_code(child), 4, "srun's exit code")
    nothing_left(c)


@case(nodes=2)
def sattach(c):
    step = Step(c, "-N2", "echo early $rank; read word; echo $word $rank; gate; echo late; exit 3",
                stdin=subprocess.PIPE)
    becomes(lambda: lines(step.out), ["early 0", "early 1"], "srun's output")
    contains(c.output("sattach", "--layout", step.id), r"2 tasks, 2 nodes", "the layout")
    stays, leaves = (c.popen("sattach", "-l", step.id, stdin=subprocess.PIPE) for _ in range(2))
    for watcher in (stays, leaves):
        read_until(watcher.stdout.fileno(), r"(?s)(\d: early.*){2}")
    leaves.kill()
    stays.stdin.write("typed\n")
    stays.stdin.flush()
    read_until(stays.stdout.fileno(), r"(?s)(\d: typed.*){2}")
    step.go()
    expect(sorted(step.ends(3)), ["early 0", "early 1", "late", "late", "typed 0", "typed 1"],
           "srun's output")
    expect((exit_code(stays), lines(stays.stdout.read())), (3, ["0: late", "1: late"]), "sattach")
    nothing_left(c)


def anonymous_kib(pids):
    return sum(int(kib) for pid in pids
               for kib in re.findall(r"Rss(?:Anon|Shmem):\s*(\d+)", proc(pid, "status")))


@case
def slow_reader(c):
    step = Step(c, "", "gate; exec dd if=/dev/zero bs=4K count=32K status=none",
                stdout=subprocess.PIPE)
    task, written = step.pid(), []
    software = [c.daemons["n1"].pid, *c.shepherds()]
    before = anonymous_kib(software)
    step.go()

    def stalled():
        expect(alive(task), True, "whether the task is held back")
        written.append(int(contains(proc(task, "io"), r"wchar: (\d+)", "its counters")[1]))
        return written[-1] > 1 << 20 and written[-5:] == [written[-1]] * 5
    until(stalled, "the task to stall")
    expect(c.output("srun", "echo", "served"), "served\n", "another step meanwhile")
    if not c.is_sanitized:  # ASan holds on to freed memory
        expect(max(anonymous_kib(software) - before, 4096), 4096, "KiB that the node took, at most")
    counter = c.popen("wc", "-c", stdin=step.srun.stdout)
    expect(counter.stdout.read(), f"{128 << 20}\n", "bytes delivered")
    step.ends()


@case(each={"silent": "sleep 600", "talking": "yes >&2"})
def a_background_process_keeps_the_output_open(c, command):
    step = Step(c, "", f"setsid {command} & echo done; exit 3")
    expect(step.ends(3), ["done"], "output")
    nothing_left(c)


@case(nodes=2)
def srun_is_killed(c):
    """In a batch script, srun's own helper then cancels the step."""
    job = c.sbatch("srun bash -c 'echo $$ >$HERE/pid$SLURM_PROCID; exec yes' >/dev/null &\n"
                   "echo $! >$HERE/srun; gate; srun echo next", "-N2")
    tasks = [job.pid(f"pid{rank}") for rank in (0, 1)]
    os.kill(job.pid("srun"), signal.SIGKILL)
    until(lambda: not any(map(alive, tasks)), "the tasks to end")
    no_steps_run(c)
    job.go()
    expect(job.ends_once().count("next"), 2, "lines from the next step")
    nothing_left(c)


@case
def srun_vanishes_without_a_word(c):
    job = c.sbatch("gate")
    job.started()
    step = Step(c, f"--jobid={job.id} --overlap", "gate; seq 200000; echo $? >$step.status")
    step.pid()
    for pid in [*proc(step.srun.pid, f"task/{step.srun.pid}/children").split(), step.srun.pid]:
        os.kill(int(pid), signal.SIGKILL)
    exit_code(step.srun)
    step.go()
    expect(step.wrote("status"), "0\n", "the status of a command that writes to nobody")
    no_steps_run(c)
    job.go()
    job.ends_once()
    nothing_left(c)


@case(drover_only=True, nodes=2, each={
    "it_kills_itself": ("-N1 -n1", "echo last; kill -9 $$"),
    "srun_kills_the_other": ("-N1 -n2 -O -K",
                             "[ $SLURM_PROCID = 0 ] || exec sleep 600; echo last; exit 4"),
    "on_another_node": ("-N2 -n2", "[ $SLURM_PROCID = 0 ] && kill -9 $$; echo last")})
def output_survives_a_task_that_is_killed_at_once(c, options, command):
    """srun then drops what it has not read, and it reads nothing for the first 10 ms."""
    _, inside = allocate(c, "-N2")
    outputs = [srun(c, f"{inside} {options}", command).stdout for _ in range(20)]
    expect(outputs, ["last\n"] * 20, "the outputs")


@case(drover_only=True, nodes=2, conf=f"{BACKFILL}\nMessageTimeout=60")
def output_survives_a_task_that_is_killed_in_another_component(c):
    """The second node connects only after srun has heard of the kill."""
    job = c.sbatch("gate; srun sh -c 'kill -9 $$' : echo last; true", "-w n1 : -w n2")
    job.started()
    c.daemons["n2"].send_signal(signal.SIGSTOP)
    job.go()
    until(lambda: "Killed" in job.read(), "srun to hear of the kill")
    c.daemons["n2"].send_signal(signal.SIGCONT)
    expect(job.ends().count("last"), 1, "lines of output")


@case(drover_only=True, conf="KillWait=2")
def an_srun_that_cannot_write_still_gets_a_cancelled_tasks_status(c):
    """The output is more than srun holds, and fits in the sockets."""
    step = Step(c, "", "yes | head -c 3M; echo >$step.written; exec sleep 600",
                stdout=subprocess.PIPE)
    step.wrote("written")
    c.output("scancel", step.id)
    until(lambda: re.search("task 0: |Timed out", step.err), "srun to end the step")
    c.popen("wc", "-c", stdin=step.srun.stdout)
    step.ends(137)
