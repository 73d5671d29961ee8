"""The `drover` command itself: usage, exit codes, colour and completion."""
import os
import pty
from pathlib import Path

from harness import case, contains, expect, lacks

COMPLETION = Path(__file__).parents[2] / "packaging/drover.bash"


@case(drover_only=True, start=False)
def help_and_version_need_no_daemon(c):
    for words in (["--help"], ["why", "--help"], ["help"]):
        contains(c.output(*c.cli(*words)), r"(?s)Examples:.*Exit codes:", "help")
    contains(c.output(*c.cli("--version")), r"^drover \d+\.\d+\.\d+\n$", "version")


@case(drover_only=True)
def each_mistake_has_its_exit_code_and_message(c):
    for words, code, message in [
            ([], 2, "usage:"), (["wyh"], 2, 'no command "wyh"'), (["why"], 2, "which job"),
            (["why", "1", "2"], 2, "one word too many"), (["why", "1.x"], 2, "not a job id"),
            (["status", "--follow"], 2, "option of `events`"), (["status", "--x"], 2, "--x"),
            (["events", "--since", "-1"], 2, "sequence number"),
            (["events", "--type", "oom"], 2, 'type "oom"'), (["why", "4242"], 1, "no record"),
            (["status", "--socket", "/nowhere"], 3, "/nowhere")]:
        done = c.run(*c.cli(*words))
        expect((done.returncode, done.stdout), (code, ""), f"exit code and output of {words}")
        contains(done.stderr, message, f"message for {words}")


@case(drover_only=True, nodes=2)
def among_several_nodes_one_must_be_picked(c):
    drover = c.programs() / "drover"
    contains(c.run(drover, "status").stderr, "2 nodes share this machine", "message")
    contains(c.output(drover, "status", env={"SLURMD_NODENAME": "n2"}), "^n2:", "status in a job")


@case(drover_only=True)
def colour_is_only_for_a_terminal(c):
    def on_terminal(**env):
        master, slave = pty.openpty()
        expect(c.popen(*c.cli("status"), stdout=slave, env=env).wait(), 0, "exit code")
        return os.read(master, 4096).decode()
    contains(on_terminal(), "\x1b\\[", "on a terminal")
    lacks(on_terminal(NO_COLOR="1") + on_terminal(TERM="dumb"), "\x1b", "when it is declined")
    lacks(c.output(*c.cli("status")), "\x1b", "in a pipe")


@case(drover_only=True)
def bash_completes(c):
    def offers(*words):
        return c.output("bash", "-c", COMPLETION.read_text() + """
            COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _drover; echo "${COMPREPLY[@]}" """,
                        "-", *c.cli(*words)).split()
    job = c.sbatch("true")
    job.ends()
    expect(offers("st"), ["status"], "commands")
    expect(offers("events", "--f"), ["--follow"], "options")
    expect(offers("why", ""), [job.id], "jobs")
    for name in offers("events", "--type", ""):
        c.output(*c.cli("events", "--type", name))
    expect(offers("events", "--type", "oo"), ["oom_kill"], "types")
