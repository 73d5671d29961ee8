"""Whichever process dies at whichever crash point, the job has its true outcome, and runs once."""
import fnmatch
import os
import random
import re
import signal
import time

from harness import alive, case, expect, kill, nothing_left, skip_unless
from harness.matrix import VICTIMS, Matrix, points_in_source, source_name
from harness.surroundings import BATCH, PRIVATE_TMP, Plugin, PrivateTmp

SEED = int(os.environ.get("DROVER_TEST_SEED", 1))
ONLY = os.environ.get("DROVER_TEST_CRASHES", "*")
STEP_LINES = 20000
SRUN_CODES = {"succeeds": 0, "fails": 42, "ooms": 1}
SAMPLE_SIZE = 24
TIME_TO_SAVE = 15  # seconds, as in slurmd/reconcile/decide.h
MATRIX = dict(nodes=16, variant="crash", start=False, drover_only=True,
              conf="Prolog=/bin/true\nEpilog=/bin/true")
SURROUNDED = MATRIX | {"conf": PRIVATE_TMP}
POINTS_OF_SURROUNDINGS = {name for name in points_in_source() if re.search("host|pin$", name)}


def batch(t):
    t.arm()
    t.ends(t.sbatch())


def adoption(t):
    job = t.sbatch("gate")
    t.started(job)
    t.arm()
    t.kill("shepherd")
    t.until(lambda: t.cluster.shepherds(t.node), "a new shepherd")
    job.go()
    t.ends(job)


def restart(t):
    job = t.sbatch("gate")
    t.started(job)
    t.kill("daemon")
    t.arm()
    t.start_daemon()
    t.until(t.is_quiet, "the daemon to register")
    job.go()
    t.ends(job)


def unwatched_end(t):
    job = t.sbatch("gate")
    t.started(job)
    t.kill("both")
    job.finish_script()
    t.arm()
    t.start_daemon()
    t.ends(job)


def cancel(t):
    job = t.sbatch("gate")
    task = t.started(job)
    t.arm()
    t.cluster.output("scancel", job.id)
    expect((t.outcome(job).split()[0], job.runs(), alive(task)), ("CANCELLED", [task], False),
           "state, runs, and whether the script lives")


def orphan(t):
    job = t.sbatch('[ "$SLURM_RESTART_COUNT" ] || exec sleep 600')
    t.cluster.orphan(t.started(job), node=t.node)
    t.arm()
    t.start_daemon()
    t.ends(job, runs=2)


def retirement(t):
    job = t.sbatch()
    t.ends(job)
    t.until(t.is_quiet, "the delivery")
    journal = job.journal(t.node)
    t.kill("daemon")
    t.arm()
    t.start_daemon()
    t.until(t.is_quiet, "the daemon to make sure of the result")
    asked = time.time() + TIME_TO_SAVE

    def is_retired():  # a registration has the node read the job again
        nonlocal asked
        if time.time() > asked + 2 and t.is_quiet():
            asked = time.time()
            kill([t.cluster.daemons[t.node].pid], signal.SIGHUP)
        return not journal.exists()
    t.until(is_retired, "the journal to be retired")
    t.ends(job)


def step(t):
    """A step that never started fails. Only the death of both may break its stream."""
    t.arm()
    code, out, errors, runs = t.srun(f"seq {STEP_LINES}")
    expect(runs <= 1, True, f"whether the task ran at most once ({runs})")
    if runs and t.plan.victim != "both":
        expect((code, out.split() == [str(n + 1) for n in range(STEP_LINES)]),
               (SRUN_CODES[t.plan.ending], True), f"exit code, and every line once ({errors})")
        expect("Out Of Memory" in errors, t.plan.ending == "ooms", f"an OOM in {errors!r}")
    elif code == 0:
        expect((t.plan.ending, runs), ("succeeds", 1), "what srun called a success")


def relief(t):
    """A new daemon takes a stream from the last one's stand-in, with no shepherd to ask."""
    gate = t.cluster.work / f"{t.node}.gate"
    gate.unlink(missing_ok=True)

    def restart_all():
        t.until(t.is_quiet, "the daemon to have passed on the stream")
        t.kill("both" if t.witnessed else "daemon")
        t.arm()
        t.start_daemon()
        t.until(t.is_quiet, "the next daemon")
        gate.touch()
    code, out, errors, _ = t.srun(f"until [ -e {gate} ]; do sleep 0.05; done; seq {STEP_LINES}",
                                  restart_all)
    if t.witnessed or t.plan.victim == "daemon":
        expect((code, out.split() == [str(n + 1) for n in range(STEP_LINES)]),
               (SRUN_CODES[t.plan.ending], True), f"exit code, and every line once ({errors})")
    elif code == 0:
        expect(t.plan.ending, "succeeds", "what srun called a success")


relief.points = "dismissal|pass_on"
SCENARIOS = [batch, step, relief, adoption, restart, unwatched_end, cancel, orphan, retirement]


def discover(c):
    matrix = Matrix(c)
    skip_unless(matrix.witnessed or c.setup.drover_conf, "the BPF witness does not load here")
    plans = matrix.discover(SCENARIOS)
    if matrix.witnessed:
        expect(points_in_source() - {source_name(plan.point) for plan in plans},
               POINTS_OF_SURROUNDINGS, "crash points that no scenario passes")
    return matrix, plans


@case(label="witness", timeout=600, **MATRIX)
@case(label="no_witness", drover_conf="Witness=no", timeout=600, **MATRIX)
def sample(c):
    matrix, plans = discover(c)
    quick = [plan for plan in plans if plan.scenario is not retirement]
    done = matrix.crash(random.Random(SEED).sample(quick, SAMPLE_SIZE))
    expect(len(done) > SAMPLE_SIZE / 2, True, "whether most trials crashed")
    nothing_left(c)


def crash_all(c, matrix, plans):
    plans = [plan for plan in plans if fnmatch.fnmatchcase(str(plan), ONLY)]
    expect(bool(plans), True, f"whether any crash matches {ONLY}")
    done = matrix.crash(plans)
    expect({source_name(plan.point) for plan in plans} - {source_name(plan.point) for plan in done},
           set(), "crash points at which no crash took place")
    nothing_left(c)


@case(label="witness", tags=["matrix"], timeout=7200, **MATRIX)
@case(label="no_witness", drover_conf="Witness=no", tags=["matrix"], timeout=7200, **MATRIX)
def whole(c):
    crash_all(c, *discover(c))


def discover_surrounded(c):
    """Each job has a plugin and a namespace, and checks that both were there for it."""
    def script(t):
        t.arm()
        job = t.sbatch('[ "$WORD" ] && [ -O /tmp ] || exit 99')
        t.ends(job)
        has_ended(t)
        names = plugin.names(job=job.id, step=BATCH)
        # A task that was forked, and lost before it ran the script, has had its calls too.
        launches = int(job.show()["Restarts"]) + 1
        expect(names.count("task_exit") <= launches, True,
               f"whether each of {launches} launches has at most one task_exit in {names}")
        if t.plan.victim != "host":
            expect(names[-2:], ["task_exit", "exit"], "the last calls")

    def hosted_step(t):
        step(t)
        has_ended(t)

    def has_ended(t):
        t.until(lambda: not tmp.left(t.node), lambda: f"the removal of {tmp.left(t.node)}")

    plugin, tmp = Plugin(c), PrivateTmp(c)
    c.deaths.allow("host", signal.SIGKILL, "drover-slurmd")  # one that starts after its step's end
    matrix = Matrix(c)
    skip_unless(matrix.witnessed, "the BPF witness does not load here")
    plans = matrix.discover([script, hosted_step], VICTIMS)
    expect(POINTS_OF_SURROUNDINGS - {source_name(plan.point) for plan in plans}, set(),
           "crash points that no scenario passes")
    return matrix, plans


@case(timeout=600, **SURROUNDED)
def sample_with_a_plugin_and_a_namespace(c):
    matrix, plans = discover_surrounded(c)
    own = [plan for plan in plans if source_name(plan.point) in POINTS_OF_SURROUNDINGS]
    done = matrix.crash(random.Random(SEED).sample(own, SAMPLE_SIZE))
    expect(len(done) > SAMPLE_SIZE / 2, True, "whether most trials crashed")
    nothing_left(c)


@case(tags=["matrix"], timeout=7200, **SURROUNDED)
def whole_with_a_plugin_and_a_namespace(c):
    crash_all(c, *discover_surrounded(c))
