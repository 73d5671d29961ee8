"""Nothing that a user controls reaches root, holds up the daemon or drains the node."""
import errno
import os
import signal
import struct
from pathlib import Path

from harness import (NOBODY, OTHER_USER, becomes, case, contains, expect, lacks, nothing_left, read,
                     script, wire)

from .steps import allocate

DAEMON_STATUS = 5024
SECRET = "root's\n"


def roots_folder(c):
    """A folder with one file, and a check that both are as they were."""
    folder = c.home / "private"
    folder.mkdir()
    (folder / "kept").write_text(SECRET)
    (folder / "kept").chmod(0o600)

    def state():
        kept = (folder / "kept").stat()
        return os.listdir(folder), read(folder / "kept"), kept.st_uid, kept.st_mode
    before = state()
    return folder, lambda: expect(state(), before, "root's folder")


@case(each={"output": "-o link%t", "labelled": "--label -o link%t", "input": "-i link%t",
            "error": "-e folder/new%t"})
def links_among_a_steps_files(c, option):
    """With %t in the name, it is the node that opens the file."""
    private, check_untouched = roots_folder(c)
    c.output("sh", "-c", f"ln -s {private}/kept link0; ln -s {private} folder")
    done = c.run("srun", *option.split(), "cat")
    expect(done.returncode != 0, True, "whether srun fails")
    lacks(done.stdout, SECRET, "stdout")
    check_untouched()
    c.all_idle()


@case(drover_only=True)
def output_swapped_for_a_link(c):
    """An adopter opens the path again, to say why the job ends."""
    private, check_untouched = roots_folder(c)
    job = c.sbatch(f"ln -sf {private}/kept $HERE/out; echo $PPID >$HERE/pid; gate")
    os.kill(job.pid(), signal.SIGKILL)
    becomes(lambda: "adoption" in c.output(*c.cli("events", "--json")), True, "an adoption")
    c.output("scancel", job.id)
    expect(job.outcome(), "CANCELLED 0:15", "outcome")
    check_untouched()


@case(drover_only=True)
def links_in_the_spool(c):
    private, check_untouched = roots_folder(c)
    job = c.sbatch(f"""folder=$(dirname $0); echo $folder >$HERE/folder; exec 2>/dev/null
        for place in $folder $folder/.. {c.spool()}/{{.,journal,history}} /run/drover/*/{{.,*}}; do
            ln -s {private} $place/planted && echo planted in $place
        done
        ln -sf {private}/kept $0 && echo replaced the script
        mv $folder $folder.moved && echo moved the folder; true""")
    expect(job.ends_once(), [], "what the job managed")
    becomes(Path(job.read("folder").strip()).exists, False, "the script's folder")
    check_untouched()
    nothing_left(c)


@case(conf="Prolog={home}/site\nEpilog={home}/site\nTaskEpilog={home}/site")
def the_jobs_environment_stays_with_the_user(c):
    """With LD_DEBUG_OUTPUT, each program that gets the environment leaves a file of its user's."""
    traces = c.work / "traces"
    traces.mkdir()
    traces.chmod(0o777)
    script(c.home / "site", f"echo $UID >>{traces}/site.$UID")
    loader = f"LD_DEBUG=statistics,LD_DEBUG_OUTPUT={traces}/loader"
    c.sbatch("srun --mpi=pmi2 --bcast=$HERE/copy /bin/true",
             f"--get-user-env --export=ALL,{loader}").ends_once()
    c.all_idle()
    expect(read(traces / "site.0").split(), ["0", "0"], "runs of the prolog and the epilog")
    expect({trace.stat().st_uid for trace in traces.glob("loader.*")}, {NOBODY},
           "the users whose programs had the job's environment")


@case(conf="Prolog={home}/prolog", nodes=2, drover_only=True)
def a_long_work_dir_cannot_fail_the_prolog(c):
    """It is one of the prolog's variables, and Linux runs no program with one past 128 KiB."""
    script(c.home / "prolog", "true")
    job, inside = allocate(c, "-N2")
    done = c.run("srun", *inside.split(), "-N1", "-w", "n2", "-D", "/" + "x" * (128 * 1024 - 8),
                 "/bin/true")
    contains(done.stderr, "longer than 4095 bytes|File name too long", "stderr")
    job.go()
    job.ends_once()


@case(drover_only=True)
def odd_white_space_in_multi_prog(c):
    (c.work / "programs").write_text("0 echo a\vb\fc\n")
    expect(c.output("srun", "--multi-prog", "programs"), "a b c\n", "output")


def forwarded(c, nodes, count, user=NOBODY):
    """A query for n1, and for it to pass on."""
    signed = wire.credential(c, DAEMON_STATUS, b"", user)
    frame = b"".join([struct.pack(">HHHIH", wire.VERSION, 0, DAEMON_STATUS, 0, count),
                      wire.string(nodes.encode()), struct.pack(">IHHH", 0, 0, 0, 0),
                      struct.pack(">I", wire.AUTH_MUNGE), wire.string(signed)])
    return struct.pack(">I", len(frame)) + frame


@case(nodes=2, drover_only=True)
def a_node_is_forwarded_to_once(c):
    def nested_replies(nodes, count):
        with wire.connect(c) as connection, connection.makefile("rb") as stream:
            connection.sendall(forwarded(c, nodes, count))
            return struct.unpack(">IHHHIHH", stream.read(18))[-1]
    expect(nested_replies("n2", 1), 1, "replies from below")
    expect(nested_replies(",".join(["n2"] * 1000), 1000), 0, "replies to a list with repeats")


@case(nodes=2, conf="MessageTimeout=90", drover_only=True)
def one_user_cannot_hold_every_connection(c):
    def is_refused(user):
        reply = wire.exchange(c, forwarded(c, "none[1-64]", 64, user))
        return reply == (wire.RETURN_CODE, struct.pack(">I", errno.EAGAIN))
    c.daemons["n2"].send_signal(signal.SIGSTOP)
    held = [wire.connect(c) for _ in range(64)]
    for connection in held:
        connection.sendall(forwarded(c, "n2,none[1-63]", 64))
    becomes(lambda: is_refused(NOBODY), True, "the refusal of one more")
    expect(is_refused(OTHER_USER), False, "the refusal of another user's")
    c.daemons["n2"].send_signal(signal.SIGCONT)
    becomes(lambda: is_refused(NOBODY), False, "the refusal once they are answered")
