"""A case fails on any death of one of drover's processes that it did not cause."""
import signal

from harness import ROOT, alive, case, kill, script, until

SEGFAULT = "died of SIG(SEGV from the kernel|ABRT from itself)"  # the latter after ASan's report


def crashing(c, **variables):
    return {"LD_PRELOAD": str(c.helpers / "libcrash.so"), **variables}


def start(c, env):
    c.start_munged()
    c.start_controller()
    c.start_node(env=env)
    c.start_all()


def running_job(c, env):
    start(c, env)
    job = c.sbatch("gate")
    job.started()
    return job


def provoke(pid, number=signal.SIGPWR):
    kill([pid], number)
    until(lambda: not alive(pid), "the process to crash")


def failing(pattern, **more):
    return case(must_fail=pattern, drover_only=True, **{"start": False} | more)


@failing(rf"shepherd \d+ {SEGFAULT}: \S+ --nursery")
def a_shepherd_segfaults(c):
    job = running_job(c, crashing(c))
    provoke(c.adopter())
    job.go()
    job.ends_once()


@failing(rf"cause:\nshepherd \d+ {SEGFAULT}: \S+ --adopt")
def an_adopter_segfaults(c):
    running_job(c, crashing(c))
    provoke(c.adopter(*c.kill_shepherds()))


@failing(rf"cause:\nshepherd \d+ {SEGFAULT}", each={"down": False, "restarted": True})
def a_shepherd_segfaults_when_its_daemon_is(c, restarted):
    running_job(c, crashing(c))
    shepherd = c.adopter()
    c.stop("n1")
    if restarted:
        c.start_node()
    provoke(shepherd)


@failing(r"shepherd \d+ died of SIGKILL from itself")
def a_shepherd_makes_a_forbidden_call(c):
    running_job(c, {"LD_PRELOAD": str(c.helpers / "libmisbehave.so")})
    provoke(c.confined(c.adopter()), signal.SIGURG)


@failing(r"shepherd \d+ died of SIGKILL from kill ", start=True)
def a_shepherd_is_killed_by_another(c):
    c.sbatch("gate").started()
    shepherd = c.adopter()
    c.deaths.allow(shepherd, signal.SIGKILL, sender="systemd")
    c.output("kill", "-KILL", shepherd, user=ROOT)
    c.adopter(shepherd)


@failing(r"shepherd \d+ died of SIGKILL from drover-slurmd ", start=True)
def a_shepherd_hangs_and_is_replaced(c):
    job = c.sbatch("gate")
    job.started()
    c.output("kill", "-STOP", c.adopter(), user=ROOT)
    c.output("scancel", job.id)
    job.outcome()


@failing(r"shepherd \d+ exited with code 1", start=True)
def a_shepherd_gives_up(c):
    c.run(c.programs() / "drover-stepd", "/nonexistent")


@failing(rf"hook \d+ {SEGFAULT}: \S+ --hook bcast")
def a_hook_segfaults(c):
    start(c, crashing(c, CRASH_AT_START="bcast"))
    c.sbatch("sbcast /bin/true $HERE/copy; true").ends()


@failing(rf"hook \d+ {SEGFAULT}: \S+ --hook script", conf="Epilog={home}/epilog")
def a_hook_segfaults_in_its_cgroup(c):
    script(c.home / "epilog", f"echo $PPID >{c.work}/job1/pid; exec /bin/sleep 600")
    start(c, crashing(c))
    provoke(c.sbatch("true").pid())


@failing(r"task \d+ died of SIG(SEGV|ABRT)", start=True)
def a_task_crashes_before_its_exec(c):
    prolog = script(c.work / "prolog", "kill -SEGV $PPID")
    c.run("srun", f"--task-prolog={prolog}", "true")


@failing(rf"cli \d+ {SEGFAULT}", label="cli", each={"": ("CRASH_AT_START", "status", "status")})
@failing(rf"run \d+ {SEGFAULT}", label="run", each={"": ("CRASH_AT_START", "--run", "run", "true")})
@failing(rf"doctor \d+ {SEGFAULT}", label="doctors_child",
         each={"": ("CRASH_AFTER_FORK", "--doctor", "doctor")})
def a_command_segfaults(c, when, argument, *words):
    c.run(c.programs() / "drover", *words, env=crashing(c, **{when: argument}))


@failing(rf"daemon \d+ {SEGFAULT}")
def a_daemon_segfaults_and_is_started_again(c):
    start(c, crashing(c))
    provoke(c.daemons["n1"].pid)
    c.wait("n1")
    c.start_node()


@failing("the daemon n1 ended with code 0", start=True)
def a_daemon_leaves(c):
    c.output("kill", c.daemons["n1"].pid, user=ROOT)
    until(lambda: c.daemons["n1"].poll() is not None, "the daemon to exit")
