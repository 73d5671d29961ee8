"""Hand-made Slurm 22.05 requests, for a node of the test's own cluster to accept or refuse."""
import socket
import struct
import subprocess
import time

from . import tokens
from .checks import WAIT_TIMEOUT, SLOW, expect
from .k12 import kangaroo_twelve

VERSION = 38 << 8
PING, PING_REPLY, SHUTDOWN, SIGNAL_TASKS, TERMINATE_JOB, RETURN_CODE = (
    1008, 1016, 1005, 6004, 6011, 8001)
NO_VAL, BATCH_STEP = 0xfffffffe, 0xfffffffb
AUTH_MUNGE, AUTH_SLURM, HASH_K12, SELECT_CONS_TRES, ONLY_THE_BATCH_SHELL = 101, 103, 2, 109, 1
NO_CREDENTIAL = 0x40
CANCELLED, REQUEUED = 4, 0x8000  # a job's states; the second is PENDING and COMPLETING


def string(text):
    return struct.pack(">I", len(text) + 1) + text + b"\0"


def terminate_body(job, uid, state=CANCELLED, sent=None):
    null_string, now = struct.pack(">I", 0), sent or int(time.time())
    return b"".join([
        b"\0", null_string,  # no job credential, no details
        struct.pack(">IIH", 0, 0, 0),  # two exit codes, no GRES
        struct.pack(">III", int(job), NO_VAL, NO_VAL),
        struct.pack(">IIII", 0, state, uid, uid), string(b"n1"),  # no het job
        struct.pack(">II", SELECT_CONS_TRES, 0),  # no SPANK variables
        struct.pack(">qq", now, now), null_string])


def signal_body(job, number):
    return struct.pack(">IIIHH", int(job), BATCH_STEP, NO_VAL, ONLY_THE_BATCH_SHELL, number)


def credential(cluster, kind, body, user):
    payload = bytes([HASH_K12]) + kangaroo_twelve(body, struct.pack(">H", kind))
    if cluster.setup.tokens:
        key = (cluster.home / "slurm.key").read_bytes()
        return tokens.make(key, payload, uid=user, gid=user).encode()
    munge = cluster.popen("munge", f"--socket={cluster.home}/munge/socket", user=user,
                          stdin=subprocess.PIPE, text=False, errors=None)
    signed, problem = munge.communicate(payload)
    expect(munge.returncode, 0, f"exit code of munge ({problem})")
    return signed.strip()


def frame(kind, body, signed, version=VERSION, plugin=AUTH_MUNGE):
    """With `signed` None, the frame says that it has no credential."""
    header = struct.pack(">HHHIHHH", version, 0 if signed else NO_CREDENTIAL, kind, len(body),
                         0, 0, 0)  # no forwarding, no nested replies, no original sender
    auth = struct.pack(">I", plugin) + string(signed) if signed else b""
    return struct.pack(">I", len(header + auth + body)) + header + auth + body


def request(cluster, kind, body, user, version=VERSION):
    plugin = AUTH_SLURM if cluster.setup.tokens else AUTH_MUNGE
    return frame(kind, body, credential(cluster, kind, body, user), version, plugin)


def connect(cluster, node="n1"):
    return socket.create_connection(("127.0.0.1", cluster.port(node)), WAIT_TIMEOUT * SLOW)


def exchange(cluster, data, node="n1"):
    """Sends bytes, and returns the reply's type and body, or None if the node only hangs up."""
    with connect(cluster, node) as connection, connection.makefile("rb") as stream:
        try:
            connection.sendall(data)
            reply = stream.read(int.from_bytes(stream.read(4), "big"))
        except ConnectionError:
            return None
    if not reply:
        return None
    kind, length = struct.unpack_from(">HI", reply, 4)
    return kind, reply[len(reply) - length:]


def accepted(reply):
    return reply is not None and (reply[0] != RETURN_CODE or reply[1] == bytes(4))
