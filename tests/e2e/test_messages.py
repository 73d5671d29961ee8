"""Messages that a node must refuse: it logs why, nothing happens, and it serves on."""
import contextlib
import random
import re
import resource
import signal
import socket
import struct

from harness import NOBODY, OTHER_USER, ROOT, alive, becomes, case, expect, proc, until, wire
from harness.k12 import kangaroo_twelve

LISTENER = ('for s in USR1 USR2; do trap "echo $s >>$HERE/got" $s; done\n'
            "echo >$HERE/ready; gate")
COMPLAINT = "refus|reject|error"


def refused(c, data, keyword):
    logged = len(c.log())
    expect(wire.accepted(wire.exchange(c, data)), False, "whether the node accepted it")
    if c.is_drover():  # stock keeps some reasons to itself
        until(lambda: re.search(f"(?i){keyword}", c.log()[logged:]), f"{keyword!r} in the log")


def running_job(c):
    job = c.sbatch(LISTENER)
    job.wrote("ready")
    return job


def undisturbed(job):
    job.go()
    expect(job.ends_once(), [], "output")


def signal_request(job, number, user):
    return wire.request(job.cluster, wire.SIGNAL_TASKS, wire.signal_body(job.id, number), user)


def signals_so_far(job):
    """Sends SIGUSR2 as a marker, which the script notes after any SIGUSR1 sent earlier."""
    job.cluster.output("scancel", "--batch", "--signal=USR2", job.id)
    until(lambda: "USR2" in job.read("got"), "the marker")
    return job.read("got").split()[:-1]


@case
def the_hand_made_terminate_works_for_root(c):
    """Otherwise the refusals below would prove nothing."""
    expect(kangaroo_twelve(b"", b"").hex()[:16], "1ac2d450fc3b4205", "RFC 9861's first vector")
    job = running_job(c)
    request = wire.request(c, wire.TERMINATE_JOB, wire.terminate_body(job.id, NOBODY), ROOT)
    expect(wire.accepted(wire.exchange(c, request)), True, "whether the node accepted it")
    until(lambda: not alive(job.runs()[0]), "the job to be killed")


@case(each={"the_owner": NOBODY, "a_stranger": OTHER_USER})
def terminate_from(c, user):
    job = running_job(c)
    refused(c, wire.request(c, wire.TERMINATE_JOB, wire.terminate_body(job.id, NOBODY), user),
            rf"uid\D+{user}\b")
    undisturbed(job)


@case
def shutdown_from_a_user(c):
    refused(c, wire.request(c, wire.SHUTDOWN, bytes(2), NOBODY), rf"uid\D+{NOBODY}\b")
    c.sbatch("true").ends_once()


@case
def only_the_owner_may_signal(c):
    job = running_job(c)
    refused(c, signal_request(job, signal.SIGTERM, OTHER_USER), rf"uid\D+{OTHER_USER}\b")
    reply = wire.exchange(c, signal_request(job, signal.SIGUSR1, NOBODY))
    expect(wire.accepted(reply), True, "whether the node accepted the owner's")
    expect(signals_so_far(job), ["USR1"], "signals")
    undisturbed(job)


@case(drover_only=True)  # Debian builds stock to share a munged, so it lets replays pass
@case(label="shared_munged", nodes=2, drover_only=True)
def replayed(c):
    job = running_job(c)
    request = signal_request(job, signal.SIGUSR1, ROOT)
    expect(wire.accepted(wire.exchange(c, request)), True, "whether the node accepted the first")
    becomes(lambda: job.read("got"), "USR1\n", "signals")
    refused(c, request, "replay")
    expect(signals_so_far(job), ["USR1"], "signals")


def signed(c, body, kind=wire.TERMINATE_JOB):
    return wire.credential(c, kind, body, ROOT)


def damaged(credential):
    return credential[:40] + (b"B" if credential[40:41] == b"A" else b"A") + credential[41:]


@case(each={
    "absent": lambda c, body: None,
    "not_munge": lambda c, body: b"trust me",
    "damaged": lambda c, body: damaged(signed(c, body)),
    "for_another_body": lambda c, body: signed(c, body + b"x"),
    "for_another_type": lambda c, body: signed(c, body, wire.PING)})
def bad_credential(c, make_credential):
    job = running_job(c)
    body = wire.terminate_body(job.id, NOBODY)
    refused(c, wire.frame(wire.TERMINATE_JOB, body, make_credential(c, body)),
            "credential|auth|munge|hash|digest")
    undisturbed(job)


@case
def body_cut_short(c):
    job = running_job(c)
    refused(c, wire.request(c, wire.TERMINATE_JOB, wire.terminate_body(job.id, NOBODY)[:-9], ROOT),
            COMPLAINT)
    undisturbed(job)


@case(each={
    "noise": (struct.pack(">I", 64) + random.Random(1).randbytes(64), COMPLAINT),
    "ssh": (b"SSH-2.0-OpenSSH_9.2\r\n", COMPLAINT),
    "empty": (bytes(4), COMPLAINT),
    "oversized": (b"\xff" * 4, "length|size|large|long|limit"),
    "unknown_version": (wire.frame(wire.PING, b"", b"x", version=99 << 8), "version|dialect")})
def garbage(c, data, keyword):
    refused(c, data, keyword)
    c.sbatch("true").ends_once()


@case
def unknown_type(c):
    refused(c, wire.request(c, 4999, b"", ROOT), "4999")
    c.sbatch("true").ends_once()


@case(drover_only=True)
def cut_at_every_byte(c):
    job = running_job(c)
    request = wire.request(c, wire.TERMINATE_JOB, wire.terminate_body(job.id, NOBODY), ROOT)
    for length in range(len(request)):
        with wire.connect(c) as connection, contextlib.suppress(ConnectionError):
            connection.sendall(request[:length])
            connection.shutdown(socket.SHUT_WR)
            connection.recv(1)
    undisturbed(job)


@case(drover_only=True, conf="MessageTimeout=100")
def idle_connections_hold_up_nothing(c):
    """Each half-sent message announces 8 MiB, which the node must not set aside."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)

    def daemon(field):
        return int(re.search(rf"{field}:\s*(\d+)", proc(c.daemons["n1"].pid, "status"))[1])
    before = daemon("VmData")
    idle = [wire.connect(c) for _ in range(600)]
    for connection in idle[::2]:
        connection.sendall(struct.pack(">IHHH", 8 << 20, wire.VERSION, 0, wire.PING))
    c.sbatch("true").ends_once()
    expect(daemon("Threads") < 50, True, f"whether {daemon('Threads')} threads are few")
    grown = (daemon("VmData") - before) >> 10
    expect(grown < 300, True, f"whether {grown} MiB is far less than was announced")


@case
def a_silent_peer_is_dropped(c):
    with wire.connect(c) as connection, contextlib.suppress(ConnectionResetError):
        connection.sendall(b"\0\0\1\0half a message")
        while connection.recv(4096):  # raises TimeoutError if the node never hangs up
            pass
    c.sbatch("true").ends_once()
