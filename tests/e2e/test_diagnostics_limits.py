"""The diagnostic socket under strain: things that hang, and clients that misbehave."""
import contextlib
import fcntl
import json
import os
import signal
import socket

from harness import NOBODY, OTHER_USER, ROOT, becomes, case, contains, expect, until

STATUS = b'{"command":"status"}\n'


def connect(c, user=ROOT):
    connection = socket.socket(socket.AF_UNIX)
    os.seteuid(user)
    try:
        connection.connect(str(c.spool() / "drover.sock"))
    finally:
        os.seteuid(ROOT)
    return connection


def replies(connection, data):
    with connection, contextlib.suppress(ConnectionError), connection.makefile() as lines:
        with contextlib.suppress(BrokenPipeError):
            connection.sendall(data)
            connection.shutdown(socket.SHUT_WR)
        yield from map(json.loads, lines)


def troubled(c):
    status = c.ask("status")
    return [part for part in ("controller", "munge", "disk", "names") if not status[part]["ok"]]


@contextlib.contextmanager
def hanging(path):
    """While the lease is held, whoever opens the file waits in the kernel, as on a dead disk."""
    signal.signal(signal.SIGIO, signal.SIG_IGN)
    with path.open() as file:
        def leased():
            with contextlib.suppress(BlockingIOError):  # the daemon has it open
                return fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK) == 0
        until(leased, "the lease")
        yield


@case(drover_only=True, each={"controller": ("slurmctld", "controller"),
                              "munge": ("munged", "munge")})
def status_names_what_hangs(c, daemon, part):
    job = c.sbatch("gate; exit 9")
    job.started()
    c.daemons[daemon].send_signal(signal.SIGSTOP)
    job.go()
    until(lambda: c.ask("status")["outbox"]["pending"], "a result in the outbox")
    becomes(lambda: troubled(c), [part], "the parts in trouble")
    expect((job.why()["exit_code"], job.why()["delivery"]), (9, "pending"), "code and delivery")
    expect([c.ask("status", user=user)["outbox"]["oldest"]["job"] for user in (NOBODY, OTHER_USER)],
           [int(job.id), None], "the oldest entry's job, for its owner and for another user")
    c.daemons[daemon].send_signal(signal.SIGCONT)
    job.ends_once("FAILED 9:0")
    becomes(lambda: troubled(c), [], "the parts in trouble")


@case(drover_only=True)
def an_idle_node_notices_that_munged_is_gone(c):
    c.stop("munged")
    becomes(lambda: troubled(c), ["munge"], "the parts in trouble")
    c.start_munged()
    becomes(lambda: troubled(c), [], "the parts in trouble")


@case(drover_only=True)
def why_answers_from_memory_while_the_disk_hangs(c):
    job = c.sbatch("gate")
    job.started()
    stuck = c.spool() / f"history/{job.id}_9.batch"
    stuck.touch()
    with hanging(stuck):
        answer = c.ask("why", job.id)
        expect(answer["steps"][0]["verdict"], "running", "verdict")
        contains(answer["incomplete"], "disk did not answer", "the caveat")
        becomes(lambda: troubled(c), ["disk"], "the parts in trouble")
        done = c.run(*c.cli("why", "4242"))
        expect(done.returncode, 3, "exit code for a job that may be on the disk")
    becomes(lambda: c.ask("why", job.id)["incomplete"], None, "the caveat")


@case(drover_only=True)
def events_flow_while_the_disk_hangs(c):
    with hanging(c.spool() / "events"):
        c.sbatch("true").ends()
        contains(c.output(*c.cli("events")), "completed", "events")
        becomes(lambda: troubled(c), ["disk"], "the parts in trouble")
    until(lambda: b"completed" in (c.spool() / "events").read_bytes(), "the spool to catch up")


@case(drover_only=True, each={
    "too_long": (b"x" * 100_000, "limit of 1024 bytes"),
    "deeply_nested": (b"[" * 1000 + b"\n", "not JSON"),
    "unknown_command": (b'{"command":"\\u001b[2J"}\n', r'no command "\\x1b\[2J"'),
    "no_job": (b'{"command":"why"}\n', "not a job id"),
    "path_as_job": (b'{"command":"why","job":"../../x"}\n', "not a job id"),
    "wrong_type": (b'{"command":"events","since":"1"}\n', "wrong type")})
def refuses(c, request, reason):
    reply, = replies(connect(c), request)
    expect(reply["code"], "bad_request", "code")
    contains(reply["error"], reason, "error")


@case(drover_only=True)
def requests_are_answered_in_turn(c):
    requests = b'{"command":"why","job":"7"}\n{"command":"events"}\n' + STATUS.strip()
    found = replies(connect(c), requests)
    expect([next(iter(reply)) for reply in found], ["error", "seq", "end", "node"], "first members")


@case(drover_only=True)
def a_slow_request_is_dropped(c):
    with connect(c) as connection:
        connection.sendall(STATUS[:5])
        contains(connection.makefile().read(), "in time", "the last word")


def follower(c, user):
    """Returns the connection, and whether it was served."""
    connection = connect(c, user)
    with contextlib.suppress(BrokenPipeError):
        connection.sendall(b'{"command":"events","follow":true}\n')
    return connection, b"daemon_start" in connection.recv(4096)


@case(drover_only=True)
def users_cannot_lock_out_others(c):
    held = [follower(c, NOBODY) for _ in range(40)]
    expect(sum(served for _, served in held), 16, "one user's connections")
    done = c.run(*c.cli("status"), user=NOBODY)
    expect((done.returncode, "too many connections" in done.stderr), (3, True), "the refusal")
    expect(c.ask("status", user=OTHER_USER)["node"], "n1", "another user's answer")
    held += [follower(c, user) for user in range(1000, 1300)]
    expect(sum(served for _, served in held) <= 128, True, "whether all users' are bounded")
    expect(c.ask("status")["node"], "n1", "root's answer")
    for connection, _ in held:
        connection.close()
    until(lambda: c.run(*c.cli("status"), user=NOBODY).returncode == 0, "an answer again")


@case(drover_only=True)
def too_many_requests_are_refused(c):
    def codes(user):
        return {reply.get("code") for reply in replies(connect(c, user), b"{}\n" * 20_000)}
    expect((codes(NOBODY), codes(ROOT)), ({"bad_request", "busy"}, {"bad_request"}),
           "the refusals that a user and root get")
