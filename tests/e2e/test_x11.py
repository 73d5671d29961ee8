"""X11 forwarding, with a real server and client."""
import os
import socket
from pathlib import Path

from harness import becomes, case, contains, expect, kill, nothing_left, proc, read, until
from harness.gpus import cover
from harness.surroundings import PRIVATE_TMP, PrivateTmp
from harness.system import listening

SCREEN = "xdpyinfo | grep -m1 -o 321x234"


def open_desk(c):
    """Returns the variables of a user at a screen."""
    key = c.work / "key"
    c.output("xauth", "-f", key, "add", ":7", ".", os.urandom(16).hex())
    c.start("Xvfb", "Xvfb", ":7", "-auth", key, "-screen", "0", "321x234x8", "-noreset")
    desk = {"DISPLAY": ":7", "XAUTHORITY": str(key)}
    until(lambda: c.run("xdpyinfo", env=desk).returncode == 0, "the X server")
    c.start_all()
    return desk


def start(c):
    cover(c, "/tmp").chmod(0o1777)
    return open_desk(c)


@case(start=False, drover_only=True, conf="PrologFlags=X11")
def a_task_reaches_the_screen_and_nothing_stays(c):
    desk = start(c)
    seen = c.output("srun", "--x11", "sh", "-c", "echo $DISPLAY $(stat -c %u:%a $XAUTHORITY) "
                    f"$({SCREEN} & {SCREEN}; wait); XAUTHORITY=/dev/null xdpyinfo || echo no",
                    env=desk)
    expect(seen, "localhost:20.0 65534:600 321x234 321x234\nno\n", "the task's view")
    becomes(lambda: (list(Path("/tmp").glob(".Xauthority*")), listening(6020)), ([], False),
            "files of cookies, and whether the port is open")
    nothing_left(c)


@case(start=False, drover_only=True, conf=PRIVATE_TMP + ",X11")
def the_display_outlives_its_hook_and_the_daemon(c):
    tmp = PrivateTmp(c)
    desk = open_desk(c)
    out = c.work / "out"
    job = c.popen("salloc", "--x11", "sh", "-c", f"while read _; do srun sh -c 'echo $DISPLAY "
                  f"$({SCREEN})' >>{out} </dev/null; done", env=desk, stdin=-1)

    def look(count):
        print(file=job.stdin, flush=True)
        becomes(lambda: read(out), "localhost:20.0 321x234\n" * count, "what the steps saw")

    def hooks():
        return [pid for pid in c.shepherds() if "x11 hook" in proc(pid, "cmdline")]
    look(1)
    kill(hooks())
    look(2)
    until(lambda: len(hooks()) == 1 and c.shepherds() == hooks(), "the step to end")
    c.stop("n1")
    c.start_node()
    look(3)
    c.kill_node_software()
    c.start_node()
    look(4)
    job.communicate("")
    tmp.is_removed()
    nothing_left(c)


@case(start=False, drover_only=True, conf="PrologFlags=X11")
def a_display_that_another_holds_on_ipv6_is_passed_over(c):
    desk = start(c)
    family, address = (socket.AF_INET6, "::1") if read("/proc/net/if_inet6") else (
        socket.AF_INET, "127.0.0.1")
    with socket.create_server((address, 6020), family=family):
        expect(c.output("srun", "--x11", "printenv", "DISPLAY", env=desk), "localhost:21.0\n",
               "the display")


@case(start=False, drover_only=True, conf="PrologFlags=X11\nTmpFS=/proc")
def a_user_is_told_if_the_cookie_cannot_be_stored(c):
    done = c.run("srun", "--x11", "echo", "ran", env=start(c))
    expect(done.stdout, "ran\n", "its output")
    contains(done.stderr, "X11 is not forwarded", "its stderr")


@case(start=False, drover_only=True, conf="PrologFlags=X11\nX11Parameters=home_xauthority")
def a_cookie_at_home_is_removed_alone(c):
    home = c.work / "home"
    passwd = c.home / "passwd"
    passwd.write_text(f"root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::{home}:/bin/sh\n")
    c.output("mkdir", home)
    c.output("mount", "--bind", passwd, "/etc/passwd", user=0)
    c.output("xauth", "-f", home / ".Xauthority", "add", ":3", ".", "abcd")
    desk = start(c) | {"HOME": str(home)}
    expect(c.output("srun", "--x11", "sh", "-c", SCREEN, env=desk), "321x234\n", "the screen")
    becomes(lambda: c.output("xauth", "-if", home / ".Xauthority", "list").split()[2:], ["abcd"],
            "the cookies at home")
