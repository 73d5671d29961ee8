"""What nss_slurm asks a step's socket. Debian lacks that library, so a script stands in for it."""
import pwd

from harness import ROOT, case, contains, expect

ASK = r"""
import socket, struct, sys
path, request, count = sys.argv[1], sys.argv[2], int(sys.argv[3])
clients = [socket.socket(socket.AF_UNIX) for _ in range(count)]
for client in clients:
    client.connect(path)
    client.sendall(struct.pack("=i", 38 << 8) + bytes.fromhex(request))
    client.shutdown(socket.SHUT_WR)
print(*{client.makefile("rb").read()[4:].hex() for client in clients})
"""
NSS = "LaunchParameters=enable_nss_slurm"


def words(*parts):
    return b"".join(len(part).to_bytes(4, "little") + part.encode() if isinstance(part, str)
                    else part.to_bytes(4, "little") for part in parts).hex()


def asking(c, request, count=1):
    (c.work / "ask.py").write_text(ASK)
    return f"/usr/bin/python3 {c.work}/ask.py {c.spool()}/n1_1.4294967291 {request} {count}"


@case(conf=NSS, drover_only=True)
def only_a_steps_own_processes_learn_its_user(c):
    user = pwd.getpwnam("nobody")
    entry = words(1, "nobody", "x" if c.release < "23.02" else "*", 65534, 65534, user.pw_gecos,
                  user.pw_dir, user.pw_shell)
    by_name, stranger = words(24, 0, 7, "nobody"), words(24, 0, 7, "")
    job = c.sbatch(f"until [ -e {c.spool()}/n1_1.4294967291 ]; do sleep 0.05; done\n"
                   f"{asking(c, by_name, 40)}; {asking(c, stranger)}\n"
                   f"{asking(c, words(27, 2, 'n1'))}; echo >$HERE/asked; gate")
    job.wrote("asked")
    expect(c.output(*asking(c, by_name).split()).strip(), words(0), "the answer from outside")
    contains(c.output("scontrol", "getent", "n1", user=ROOT), "nogroup:.:65534:nobody", "getent")
    job.go()
    host = words(1, "n1", 1, "n1", 2, 4) + "7f000001"
    expect(job.ends_once(), [entry, words(0), host], "forty at once, a stranger, and a node")
