"""sbcast and srun --bcast."""
import errno
import itertools
import os
import random
import struct
import subprocess
import time

from harness import (NOBODY, OTHER_USER, ROOT, case, contains, expect, nothing_left, skip_unless,
                     until, wire)

FILE_BCAST, LAST_BLOCK, LZ4 = 6014, 2, 2
INVALID, EXPIRED, REVOKED = 4004, 4007, 4008


def source(c, size, head=b""):
    """Half of it compresses well, and half not at all."""
    path = c.work / "source"
    path.write_bytes(head + random.Random(size).randbytes(size // 2).ljust(size, b"x"))
    path.chmod(0o755)
    return path


def holder(c):
    job = c.sbatch("gate", f"-N{len(c.nodes)}")
    job.started()
    return job


@case(each={"plain": (3 << 20, "--size=1M"), "compressed": (30 << 20, "--compress"),
            "empty": (0, "--size=1M"), "empty_compressed": (0, "--compress")})
def arrives_whole(c, size, option):
    skip_unless(size or option != "--compress" or c.release < "26.05",
                "this release's sbcast dies of compressing an empty file, before it sends anything")
    job, original = holder(c), source(c, size)
    c.output("sbcast", "-j", job.id, option, original, copy := job.here / "copy")
    expect(copy.read_bytes() == original.read_bytes(), True, "the copy equals its source")
    expect((copy.stat().st_uid, copy.stat().st_gid), (NOBODY, NOBODY), "the copy's owner")
    job.go()
    nothing_left(c)


@case
def force_and_preserve(c):
    job, original = holder(c), source(c, 100)
    original.chmod(0o6555)
    os.utime(original, (10**9, 10**9))
    c.output("sh", "-c", f"seq 1000 >{(copy := job.here / 'copy')}")
    contains(c.run("sbcast", "-j", job.id, original, copy).stderr, "File exists", "without --force")
    expect(copy.read_text().split()[-1], "1000", "the old file's end")
    c.output("sbcast", "-j", job.id, "--force", "--preserve", original, copy)
    expect((copy.stat().st_size, copy.stat().st_mtime, oct(copy.stat().st_mode & 0o7777)),
           (100, 10**9, "0o555"), "(size, time, mode)")


@case(drover_only=True)
def errors_reach_sbcast(c):
    job, original = holder(c), source(c, 100)
    (secret := c.home / "secret").write_text("root's")
    (c.work / "link").symlink_to(secret)
    for target, cause in {secret: "Permission denied", c.work / "link": "Permission denied",
                          c.work / "absent/copy": "No such file", "/dev/full": "No space"}.items():
        done = c.run("sbcast", "-j", job.id, "--force", original, target)
        expect(done.returncode != 0, True, f"sbcast to {target} failed")
        contains(done.stderr, cause, f"sbcast to {target}")
    expect(secret.read_text(), "root's", "root's file")
    job.go()
    nothing_left(c)


@case(label="drover", nodes=12)
@case(label="mixed", nodes=["drover", "stock", "stock"] * 4)
def srun_reaches_every_node(c):
    """The tree is at most 8 wide, and a folder as the target gives each node its own file."""
    program = source(c, 2 << 20, b"#!/bin/sh\necho $0\nexit\n")
    ran = c.output("srun", "-N12", f"--bcast={c.work}/", "--compress", program).split()
    expect(sorted(ran), sorted(f"{c.work}/slurm_bcast_1.0_{node}" for node in c.nodes), "programs")
    for path in ran:
        expect((c.work / path).read_bytes() == program.read_bytes(), True, f"{path} is whole")
    nothing_left(c)


@case(nodes=2)
def libraries_go_along(c):
    (c.work / "word.c").write_text('const char *word(void) { return "found"; }')
    (c.work / "main.c").write_text("#include <stdio.h>\nconst char *word(void);\n"
                                   "int main(void) { puts(word()); }")
    c.output("sh", "-c", "mkdir lib to && cc -shared -fPIC -o lib/libword.so word.c && "
                         "cc -o main main.c -Llib -lword")
    output = c.output("srun", "-N2", f"--bcast={c.work}/to/", "--send-libs", "--export=NONE",
                      "./main", env={"LD_LIBRARY_PATH": str(c.work / "lib")})
    expect(output.split(), ["found"] * 2, "output")
    expect(len(list(c.work.glob("to/*_libs/libword.so"))), 2, "copies of the library")


def credential(c, job, signer=ROOT, nodes=b"n1", lifetime=600):
    """What the controller would give nobody's sbcast."""
    now = int(time.time())
    fields = (struct.pack(">qqIIIII", now, now + lifetime, int(job), 0, 0, NOBODY, NOBODY)
              + wire.string(b"nobody") + struct.pack(">II", 1, NOBODY) + wire.string(nodes))
    munge = c.popen("munge", f"--socket={c.home}/munge/socket", user=signer, text=False,
                    errors=None, stdin=subprocess.PIPE)
    return fields + wire.string(munge.communicate(fields)[0].strip())


def send(c, cred, data=b"data", number=1, flags=LAST_BLOCK, user=NOBODY, compression=0,
         name="copy"):
    """Sends one of a file's equally long blocks, and returns the node's code."""
    body = b"".join([
        struct.pack(">IHHHI", number, compression, flags, 0o644, 0), wire.string(b"root"),
        struct.pack(">Iqq", 0, 0, 0), wire.string(os.fsencode(c.work / name)),
        struct.pack(">IIQQI", len(data), len(data), (number - 1) * len(data), 0, len(data)),
        data, cred])
    _, code = wire.exchange(c, wire.request(c, FILE_BCAST, body, user))
    return int.from_bytes(code, "big")


@case(drover_only=True)
def credential_is_checked(c):
    job = holder(c)
    good = credential(c, job.id)
    expect(send(c, good, name="allowed"), 0, "a good credential")
    expect(send(c, good, user=OTHER_USER), INVALID, "another user's")
    expect(send(c, good.replace(struct.pack(">I", NOBODY), bytes([0, 0, 0, OTHER_USER])),
                user=OTHER_USER), INVALID, "one that was altered")
    expect(send(c, credential(c, job.id, signer=NOBODY)), INVALID, "one that the user signed")
    expect(send(c, credential(c, job.id, nodes=b"n[2-9]")), INVALID, "one for other nodes")
    expect(send(c, credential(c, job.id, lifetime=-5)), EXPIRED, "one that has expired")
    job.go()
    job.ends()
    c.all_idle()
    expect(send(c, good), REVOKED, "one of a job that has ended")
    expect((c.work / "copy").exists(), False, "a file was made")


@case(drover_only=True)
def blocks_are_written_once_and_in_order(c):
    cred = credential(c, holder(c).id)
    expect([send(c, cred, b"one", 1, 0), send(c, cred, b"one", 1, 0), send(c, cred, b"six", 6, 0),
            send(c, cred, b"two", 2, 0)], [0, 0, errno.EBUSY, 0], "codes")
    c.stop("n1")
    c.start_node()
    expect([send(c, cred, b"end", 3), send(c, cred, b"end", 3)], [0, 0], "codes after a restart")
    expect((c.work / "copy").read_text(), "onetwoend", "the copy")


@case(drover_only=True)
def bad_blocks_are_refused(c):
    job = holder(c)
    expect(send(c, credential(c, job.id), b"\xff" * 9, compression=LZ4), errno.EBADMSG, "garbage")
    expect(send(c, credential(c, job.id), compression=7), errno.ENOTSUP, "an unknown compression")
    expect(send(c, credential(c, job.id), number=5), errno.ENODATA, "a block after a gap")


@case(drover_only=True)
def unfinished_broadcasts_are_bounded_and_end_with_their_job(c):
    job = holder(c)
    codes = [send(c, credential(c, job.id), flags=0, name=f"copy{n}") for n in range(257)]
    expect(codes, [0] * 256 + [errno.EAGAIN], "codes")
    job.go()
    nothing_left(c)


@case(drover_only=True)
def failures_cannot_flood_the_log(c):
    cred, numbers = credential(c, holder(c).id), itertools.count()

    def fail_once_more():
        expect(send(c, cred, name=f"absent/{next(numbers)}"), errno.ENOENT, "the code")
        return "lines like the next were not logged" in c.log()
    until(fail_once_more, "lines to be left out")
    contains(c.log(), "a broadcast failed: create .*absent/0: No such file", "the log")
    expect(c.log().count("No such file") < next(numbers), True, "some failures are only counted")
