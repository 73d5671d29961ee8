"""Reads a node's file `runs`, by the format in docs/maintainer/formats.md."""
import struct
import zlib
from collections import namedtuple

ENTRY = 1024
Run = namedtuple("Run", "has_script is_over owes_epilog owes_begin_time")


def stored_runs(spool):
    """The fold of the file's entries, by job id and restart count."""
    data = (spool / "runs").read_bytes()
    runs = {}
    for at in range(ENTRY, len(data) - ENTRY + 1, ENTRY):
        checksum, has_end, is_gone, job, restart = struct.unpack_from("IHHII", data, at)
        if checksum != zlib.crc32(data[at + 4:at + ENTRY]):
            continue
        runs[job, restart] = Run(*map(bool, data[at + 64:at + 68]))
        if is_gone and not has_end:
            del runs[job, restart]
    return runs


def stored_as_over(c, job, node="n1", restart=0):
    run = stored_runs(c.spool(node)).get((int(job.id), restart))
    return bool(run and run.is_over)
