"""Failures to authenticate: each kind is told apart, counted for its peer, and logged."""
import json
import os
import signal
import socket
import struct
import subprocess
from pathlib import Path

from harness import (NOBODY, OTHER_USER, ROOT, becomes, case, contains, expect, skip_unless, until,
                     wire)
from harness.k12 import kangaroo_twelve


def failures(c):
    return {(entry["peer"], entry["kind"]): entry for entry in c.ask("status")["auth_failures"]}


def told(c, kind, pattern, peer="127.0.0.1"):
    """The failure shows in the status, the events, the metrics and the log. Returns the match."""
    detail = until(lambda: failures(c).get((peer, kind)), f"{kind} from {peer}")["detail"]
    lines = c.output(*c.cli("events", "--json", "--type", "auth_failure"), user=ROOT).splitlines()
    expect((peer, kind) in [(event["peer"], event["kind"]) for event in map(json.loads, lines)],
           True, "whether there is an event")
    contains(c.output(*c.cli("metrics")), rf'failures_total{{kind="{kind}"}} [1-9]', "metrics")
    until(lambda: f"kind={kind} peer={peer}" in c.log(), "the line in the log")
    return contains(detail, pattern, "the detail")


def refused_as(c, request, kind, pattern):
    expect(wire.accepted(wire.exchange(c, request)), False, "whether the node accepted it")
    expect(list(failures(c)), [("127.0.0.1", kind)], "failures")
    return told(c, kind, pattern)


def ping_signed_elsewhere(c, key, env=None):
    """A ping signed by a second munged, as another machine would sign it."""
    folder = c.home / "munge2"
    folder.mkdir()
    (folder / "key").touch(0o600)
    (folder / "key").write_bytes(key)
    c.start("munged2", "munged", "--foreground", "--force", f"--socket={folder}/socket",
            f"--key-file={folder}/key", f"--pid-file={folder}/pid", f"--seed-file={folder}/seed",
            env=env)
    until((folder / "pid").exists, "the second munged")
    payload = bytes([wire.HASH_K12]) + kangaroo_twelve(b"", struct.pack(">H", wire.PING))
    signed = subprocess.check_output(["munge", f"--socket={folder}/socket"], input=payload)
    return wire.frame(wire.PING, b"", signed.strip())


def cluster_key(c):
    return (c.home / "munge/key").read_bytes()


@case(drover_only=True)
def a_second_munged_with_the_same_key_is_accepted(c):
    """Otherwise the refusals below would prove nothing."""
    reply = wire.exchange(c, ping_signed_elsewhere(c, cluster_key(c)))
    expect((wire.accepted(reply), failures(c)), (True, {}), "acceptance, and failures")


@case(drover_only=True)
def another_key(c):
    refused_as(c, ping_signed_elsewhere(c, os.urandom(128)), "wrong_key", "another MUNGE key")


@case(drover_only=True, each={"ahead": ("+1h", "ahead"), "behind": ("-1h", "behind")})
def a_clock_that_is(c, offset, direction):
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
    skip_unless(library, "libfaketime is not installed")
    skewed = {"LD_PRELOAD": str(library), "FAKETIME": offset}
    ping = ping_signed_elsewhere(c, cluster_key(c), skewed)
    seconds = int(refused_as(c, ping, "clock_skew", rf"clock is (\d+) s {direction}")[1])
    expect(round(seconds / 3600), 1, f"hours in a skew of {seconds} s")


@case(drover_only=True)
def a_replay(c):
    ping = wire.request(c, wire.PING, b"", ROOT)
    expect(wire.accepted(wire.exchange(c, ping)), True, "whether the node accepted the first")
    refused_as(c, ping, "replay", "replay")


@case(drover_only=True)
def a_wrong_user(c):
    refused_as(c, wire.request(c, wire.PING, b"", NOBODY), "wrong_user", f"uid {NOBODY}")
    expect("auth_failures" in c.ask("status", user=OTHER_USER), False, "whether a user sees them")


@case(drover_only=True)
def an_unknown_protocol_version(c):
    refused_as(c, wire.frame(wire.PING, b"", b"x", version=99 << 8), "protocol_version", "99")


@case(drover_only=True)
def munged_is_down(c):
    job = c.sbatch("gate; exit 9")
    job.started()
    ping = wire.request(c, wire.PING, b"", ROOT)
    c.stop("munged")
    job.go()
    expect(wire.exchange(c, ping), None, "the reply")
    told(c, "munge_down", "munged is down")
    contains(c.output(*c.cli("status")), "MUNGE +munged is down", "the status")
    c.start_munged()
    job.ends_once("FAILED 9:0")


@case(drover_only=True)
def munged_hangs(c):
    job = c.sbatch("gate; exit 9")
    job.started()
    ping = wire.request(c, wire.PING, b"", ROOT)
    c.daemons["munged"].send_signal(signal.SIGSTOP)
    job.go()
    expect(wire.exchange(c, ping), None, "the reply")
    told(c, "munge_hung", "munged hangs")
    c.daemons["munged"].send_signal(signal.SIGCONT)
    job.ends_once("FAILED 9:0")


def send_unknown_version(c, source):
    with socket.create_connection(("127.0.0.1", c.port()), source_address=(source, 0)) as peer:
        peer.sendall(wire.frame(wire.PING, b"", b"x", version=99 << 8))
        peer.recv(1)


@case(drover_only=True)
def a_flood_is_counted_but_hides_nobody(c):
    for _ in range(500):
        send_unknown_version(c, "127.0.0.5")
    send_unknown_version(c, "127.0.0.6")
    expect({peer: entry["count"] for (peer, _), entry in failures(c).items()},
           {"127.0.0.5": 500, "127.0.0.6": 1}, "counts")
    until(lambda: "from 127.0.0.6" in c.log(), "the second peer in the log")
    expect(c.log().count("127.0.0.5") < 100, True, "whether the first has few lines")


@case(drover_only=True)
def the_table_of_peers_is_bounded(c):
    for host in range(1, 201):
        send_unknown_version(c, f"127.0.1.{host}")
    becomes(lambda: len(failures(c)), 64, "peers")
    contains(c.output(*c.cli("metrics")), r'kind="protocol_version"} 200\n', "the total")
