"""auth/slurm and cred/slurm. The cases with no controller run under any release."""
import os
import re
import signal
import struct
import time
from pathlib import Path

from harness import (NOBODY, OTHER_USER, ROOT, becomes, case, contains, expect, kill, lacks,
                     nothing_left, proc, read, sandbox, script, tokens, until, wire)
from harness.k12 import kangaroo_twelve

from .steps import Step, allocate, exit_code, no_steps_run
from .test_auth import refused_as
from .test_mpi import build, by_rank, pmi2_lines
from .test_step_credentials import REPLAYED, HeldLaunch, runs

ALONE = {"tokens": True, "start": False, "drover_only": True}
PING = bytes([wire.HASH_K12]) + kangaroo_twelve(b"", struct.pack(">H", wire.PING))


def key(c):
    return (c.home / "slurm.key").read_bytes()


def ping(token):
    return wire.frame(wire.PING, b"", token.encode(), plugin=wire.AUTH_SLURM)


def start_alone(c):
    c.start_node()
    until(Path(tokens.SACK).exists, "the sack socket")


def servers():
    return [pid for pid in sandbox.processes() if "\0--sack\0" in proc(pid, "cmdline")]


def hide_the_controllers_socket():
    """Commands would fall back on it, which those on a real node cannot."""
    Path("/run/slurmctld/sack.socket").unlink()


@case(**ALONE)
def a_good_token_is_accepted_twice(c):
    start_alone(c)
    request = ping(tokens.make(key(c), PING))
    expect([wire.accepted(wire.exchange(c, request)) for _ in range(2)], [True, True], "acceptance")


@case(**ALONE, each={
    "algorithm": ({"header": {"alg": "none"}}, "bad_credential", "algorithm is 'none'"),
    "context": ({"context": "launch"}, "bad_credential", "context is 'launch'"),
    "reader": ({"ruid": 7}, "wrong_user", "reader is uid 7"),
    "key": ({"key": bytes(32)}, "wrong_key", "another key"),
    "time": ({"exp": 1000}, "clock_skew", "expired"),
    "message": ({"payload": PING[:-1] + b"?"}, "bad_credential", "another message")})
def the_status_names_a_token_of_another(c, changes, kind, detail):
    start_alone(c)
    token = tokens.make(**{"key": key(c), "payload": PING, **changes})
    refused_as(c, ping(token), kind, detail)


@case(**ALONE)
def munge_is_refused_by_name(c):
    start_alone(c)
    refused_as(c, wire.frame(wire.PING, b"", b"MUNGE:AwQF:"), "bad_credential", "not of auth/slurm")


@case(**ALONE)
def the_socket_signs_for_its_caller_alone(c):
    start_alone(c)
    token = tokens.from_sack(NOBODY, payload=PING)
    claims = tokens.parts(token)[1]
    expect([claims[name] for name in ("uid", "gid", "context", "cluster")],
           [NOBODY, NOBODY, "sack", "test"], "claims")
    refused_as(c, ping(token), "wrong_user", f"uid {NOBODY} is not authorized")
    private = tokens.from_sack(NOBODY, reader=OTHER_USER)
    expect([tokens.sack_accepts(private, user) for user in (OTHER_USER, NOBODY, ROOT)],
           [True, False, False], "who may read a token")
    expect(tokens.sack_accepts(tokens.make(key(c), context="launch"), ROOT), False,
           "whether a credential passes for a message")


@case(**ALONE)
def the_socket_outlasts_bad_requests(c):
    start_alone(c)
    for kind, body in [(7, b""), (tokens.SIGN, b"\0"), (tokens.VERIFY, bytes(4)),
                       (tokens.SIGN, bytes(300_000))]:
        expect(tokens.ask(kind, body, NOBODY), b"", "the answer")
    c.logged("past the limit of 256 KiB")
    idle = [tokens.connect(NOBODY) for _ in range(200)]
    expect(tokens.parts(tokens.from_sack(OTHER_USER))[1]["uid"], OTHER_USER, "the token's user")
    for link in idle:
        link.close()


@case(**ALONE, conf="AuthInfo=use_client_ids")
def a_token_can_say_who_the_user_is(c):
    sandbox.replace_file("/etc/passwd", "root:x:0:0::/:/bin/sh\nada:x:4321:4321:A:/ada:/bin/zsh\n")
    sandbox.replace_file("/etc/group", "root:x:0:\nengines:x:4400:ada\n")
    start_alone(c)
    expect(tokens.parts(tokens.from_sack(4321))[1]["id"],
           {"name": "ada", "gecos": "A", "dir": "/ada", "shell": "/bin/zsh",
            "groups": {"4321": 4321, "engines": 4400}}, "the identity")
    expect("id" in tokens.parts(tokens.from_sack(4999))[1], False, "whether a stranger has one")


@case(**ALONE, conf="AuthInfo=disable_sack")
def the_socket_can_be_turned_off(c):
    c.start_node()
    expect((Path(tokens.SACK).exists(), servers()), (False, []), "the socket and its server")


@case(**ALONE)
def a_reload_rotates_the_keys(c):
    old, new = os.urandom(32), os.urandom(32)

    def rotate(text):
        (c.home / "slurm.jwks").touch(0o600)
        (c.home / "slurm.jwks").write_text(text)
        c.daemons["n1"].send_signal(signal.SIGHUP)

    def accepted():
        made = [tokens.make(key(c), PING), tokens.make(old, PING, {"kid": "old"}),
                tokens.make(new, PING, {"kid": "new"})]
        return [(wire.accepted(wire.exchange(c, ping(token))), tokens.sack_accepts(token, NOBODY))
                for token in made]
    yes, no = (True, True), (False, False)
    start_alone(c)
    rotate(tokens.key_list("old", old=old, new=new))
    becomes(accepted, [no, yes, yes], "what the daemon and the socket accept")
    rotate(tokens.key_list("new", new=new))
    becomes(accepted, [no, no, yes], "what they accept")
    becomes(lambda: len(servers()), 1, "the socket's servers")
    expect(tokens.parts(tokens.from_sack(NOBODY))[0]["kid"], "new", "the key that signs")
    rotate("{")
    c.logged("the old configuration stays: .*slurm.jwks: it is not JSON")
    expect(accepted(), [no, no, yes], "what they accept")


@case(**ALONE, each={"open": (0o604, "slurm.key is open to others"),
                     "missing": (None, "slurm.key: No such file")})
def the_daemon_does_not_start_with_a_key_that_is(c, mode, complaint):
    path = c.home / "slurm.key"
    path.chmod(mode) if mode else path.unlink()
    c.start_node(wait=False)
    expect(c.wait("n1"), 1, "exit code")
    contains(c.log(), complaint, "the log")
    report = c.run(c.programs() / "drover", "doctor", "-N", "n1", user=ROOT).stdout
    contains(report, complaint, "the doctor's report")


@case(**ALONE)
def the_server_is_replaced_and_leaves_with_an_idle_daemon(c):
    start_alone(c)
    kill(until(servers, "the server"))
    expect(tokens.sack_accepts(tokens.from_sack(NOBODY), NOBODY), True, "the next one's answer")
    c.stop("n1", signal.SIGTERM)
    becomes(servers, [], "the socket's servers")


@case(label="drover", tokens=True, nodes=3, conf="TreeWidth=1")
@case(label="mixed", tokens=True, nodes=["drover", "stock", "drover"], conf="TreeWidth=1")
def a_job_spans_nodes(c):
    program = build(c, "pmi2")
    job = c.sbatch(f"sbcast {program} $HERE/copy.$$ -f -j $SLURM_JOB_ID\n"
                   f"srun --mpi=pmi2 -O -n6 {program}", "-N3")
    expect(by_rank("\n".join(job.ends_once())), pmi2_lines(3), "output")
    expect(len(list(job.here.glob("copy.*"))), 1, "copies")
    expect("munged" in c.daemons, False, "whether munged runs")
    nothing_left(c)


@case(tokens=True)
def broadcasts_of_one_second_are_told_apart(c):
    job = c.sbatch("""cd $HERE; head -c 3M /dev/urandom >big; echo small >small
        for n in 1 2 3 4; do sbcast --size=64K big $HERE/big$n & done; wait
        for n in 1 2 3 4; do cmp big big$n; sbcast small $HERE/copy; rm copy; done""")
    expect(job.ends_once(), [], "output")


@case(tokens=True, nodes=2)
def a_launch_token_serves_its_holder_once(c):
    job, inside = allocate(c, "-w n1")
    launch = HeldLaunch(c, inside)
    token = re.search(rb"eyJ[\w-]+\.[\w-]+\.([\w-]+)", launch.body)
    forged = launch.body.replace(token[1], token[1][-2::-1] + token[1][-1:])
    for what, request in {"a changed signature": {"body": forged},
                          "another sender": {"user": OTHER_USER},
                          "another step": {"body": launch.with_number(launch.job_at + 4, 7)},
                          "another node": {"node": "n2"}}.items():
        expect(launch.send(**request) != 0, True, f"whether a launch with {what} is refused")
    expect((launch.send(), exit_code(launch.srun)), (0, 0), "the answer, and srun's exit code")
    expect(launch.send(), REPLAYED, "the answer to the same launch")
    job.go()
    job.ends_once()
    expect(runs(c), [str(NOBODY)], "tasks that ran")


@case(tokens=True, drover_only=True)
def no_task_can_read_the_key(c):
    (c.home / "slurm.key").write_text(secret := os.urandom(40).hex())
    for name in ("n1", "slurmctld"):
        c.stop(name, signal.SIGTERM)
    c.start_all()
    step = Step(c, "", f"cat {c.home}/slurm.key /proc/$$/environ; ls -l /proc/$$/fd; gate")
    step.pid()
    for pid in c.shepherds():
        with open(f"/proc/{pid}/mem", "rb", 0) as memory:
            for line in proc(pid, "maps").splitlines():
                start, end = (int(word, 16) for word in line.split()[0].split("-"))
                if line.split()[1] == "rw-p" and end - start < 2**26:
                    memory.seek(start)
                    expect(secret.encode() in memory.read(end - start), False, "a shepherd's key")
    step.go()
    step.ends()
    lacks(step.out, f"{secret}|slurm.key", "what the task saw")
    contains(step.err, "Permission denied", "its errors")


@case(tokens=True, drover_only=True)
def commands_and_srun_work_while_the_daemon_is_dead(c):
    hide_the_controllers_socket()
    job = c.sbatch("srun bash -c 'echo >$HERE/up; gate; exit 9'; code=$?\n"
                   "squeue -h -o %T; echo $code >$HERE/code; exit $code")
    job.wrote("up")
    c.stop("n1")
    job.go()
    expect(job.wrote("code"), "9\n", "srun's exit code")
    c.start_node()
    contains("\n".join(job.ends_once("FAILED 9:0")), "RUNNING$", "squeue's output")
    becomes(lambda: len(servers()), 1, "the socket's servers")
    nothing_left(c)


@case(tokens=True, drover_only=True)
def restarts_fail_no_command(c):
    hide_the_controllers_socket()
    job = c.sbatch("echo >$HERE/up\n"
                   "until [ -e $HERE/go ]; do scontrol ping >/dev/null || exit; done")
    job.wrote("up")
    for number in (signal.SIGTERM, signal.SIGKILL) * 2:
        c.stop("n1", number)
        c.start_node()
        c.daemons["n1"].send_signal(signal.SIGHUP)
    job.go()
    expect(job.ends_once(), [], "output")


@case(tokens=True, conf="AuthInfo=ttl=3\nProlog={home}/prolog", start=False)
def a_launch_outlasts_its_token_behind_a_prolog(c):
    script(c.home / "prolog", f"""cd {c.work}; echo >began
        until [ -e free ]; do /bin/sleep 0.05; done""")
    c.start_all()
    job = c.sbatch("exit 4")
    until(lambda: read(c.work / "began"), "the prolog")
    expired = time.time() + 4
    until(lambda: time.time() > expired, "the token's end")
    (c.work / "free").touch()
    job.ends_once("FAILED 4:0")


@case(tokens=True, nodes=2, drover_only=True)
def a_user_asks_the_cluster_through_the_socket(c):
    job = c.sbatch("srun sh -c 'exit $((SLURM_NODEID * 5))'; gate", "-N2")
    until(lambda: "exit code 5" in job.read(), "the step's end")
    no_steps_run(c)
    contains(c.run(c.programs() / "drover", "why", "--cluster", job.id).stdout, "(?s)n2.*5",
             "the answer")
