"""auth/slurm by hand: tokens, and requests to a node's sack socket."""
import base64
import hashlib
import hmac
import json
import os
import socket
import struct
import time

from .checks import SLOW, WAIT_TIMEOUT

SACK = "/run/slurm/sack.socket"
SIGN, VERIFY = 64001, 64002
ANYBODY = 0xffffffff


def encode(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def parts(token):
    """The header and the claims."""
    return [json.loads(base64.urlsafe_b64decode(part + "==")) for part in token.split(".")[:2]]


def make(key, payload=b"", header=(), **changes):
    """As a daemon of root's would, but for the changes."""
    now = int(time.time())
    claims = {"iat": now, "exp": now + 600, "ruid": ANYBODY, "context": "auth", "uid": 0, "gid": 0,
              "host": "test", "payload": base64.b64encode(payload).decode(), **changes}
    text = ".".join(encode(json.dumps(part).encode())
                    for part in ({"alg": "HS256", **dict(header)}, claims))
    return f"{text}.{encode(hmac.digest(key, text.encode(), hashlib.sha256))}"


def key_list(default, **keys):
    """The text of a slurm.jwks."""
    return json.dumps({"keys": [{"alg": "HS256", "kty": "oct", "kid": name, "k": encode(key),
                                 **({"use": "default"} if name == default else {})}
                                for name, key in keys.items()]})


def connect(user):
    link = socket.socket(socket.AF_UNIX)
    link.settimeout(WAIT_TIMEOUT * SLOW)
    os.setegid(user)
    os.seteuid(user)
    try:
        link.connect(SACK)
    finally:
        os.seteuid(0)
        os.setegid(0)
    return link


def ask(kind, body, user):
    with connect(user) as link, link.makefile("rb") as answer:
        try:
            link.sendall(struct.pack(">HII", 42 << 8, 8 + len(body), kind) + body)
            return answer.read()
        except ConnectionError:
            return b""


def from_sack(user, reader=ANYBODY, payload=b""):
    return ask(SIGN, struct.pack(">II", reader, len(payload)) + payload, user)[4:-1].decode()


def sack_accepts(token, user):
    body = struct.pack(">I", len(token) + 1) + token.encode() + b"\0"
    return ask(VERIFY, body, user) == bytes(4)
