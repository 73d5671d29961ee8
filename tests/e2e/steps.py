"""What the cases about srun's steps share."""
import os
import re
import select
import shlex
import subprocess

from harness import Failure, becomes, read, script, until
from harness.checks import WAIT_TIMEOUT, SLOW

# What a task's script can use. Its files are named after the step, such as 3.0.pid1.
PREAMBLE = """step=$SLURM_JOB_ID.$SLURM_STEP_ID rank=$SLURM_PROCID
await() { until [ -e $1 ]; do sleep 0.05; done; }
gate() { await $step.${1:-go}; }
echo $$ >$step.pid$rank; [ $rank != 0 ] || echo $step >$0.step
"""


class Step:
    """srun, running a bash script in the background. Its stdout and stderr go to files."""

    def __init__(self, c, options, body, **popen):
        self.cluster = c
        self.script = script(c.work / f"task{len(list(c.work.glob('task*.sh')))}.sh",
                             PREAMBLE + body)
        with open(f"{self.script}.out", "w") as out, open(f"{self.script}.err", "w") as err:
            self.srun = c.popen("srun", *shlex.split(options), self.script,
                                **{"stdout": out, "stderr": err, **popen})

    @property
    def id(self):
        """Such as "3.0"."""
        return until(lambda: read(f"{self.script}.step").strip(),
                     lambda: f"the step to start; srun says {self.err!r}")

    @property
    def job(self):
        return self.id.split(".")[0]

    @property
    def out(self):
        return read(f"{self.script}.out")

    @property
    def err(self):
        return read(f"{self.script}.err")

    def file(self, name):
        return self.cluster.work / f"{self.id}.{name}"

    def wrote(self, name):
        until(lambda: read(self.file(name)).endswith("\n"), f"step {self.id} to write {name}")
        return read(self.file(name))

    def pid(self, rank=0):
        return int(self.wrote(f"pid{rank}"))

    def pids(self, count):
        return [self.pid(rank) for rank in range(count)]

    def go(self, name="go"):
        """Lets the tasks past their `gate`, or their `gate NAME`."""
        self.file(name).touch()

    def ends(self, code=0):
        """Checks srun's exit code, and returns the lines of its stdout."""
        if (got := exit_code(self.srun)) != code:
            raise Failure(f"srun's exit code is {got}, not {code}; it says {self.err[-500:]!r}")
        return self.out.splitlines()

    def why(self, node="n1"):
        """drover's account of the step, once it has one."""
        def ended():
            return [step for step in self.cluster.ask("why", self.job, node=node).get("steps", [])
                    if str(step["step"]) == self.id.split(".")[1] and step.get("verdict")]
        return until(ended, f"{node}'s verdict on step {self.id}")[0]


def exit_code(child):
    try:
        return child.wait(WAIT_TIMEOUT * SLOW)
    except subprocess.TimeoutExpired:
        raise Failure(f"{child.args[0]} did not end") from None


def allocate(c, options):
    """An allocation that lasts until job.go(), and the option that puts a step into it."""
    job = c.sbatch("gate", options)
    job.started()
    return job, f"--jobid={job.id} --overlap"


def srun(c, options, command, **run):
    """Runs a shell command as a step, to its end."""
    return c.run("srun", *shlex.split(options), "bash", "-c", command, **run)


def lines(text):
    return sorted(text.splitlines())


def read_until(fd, pattern):
    """Reads from a pipe or a terminal until a regular expression matches, and returns the match."""
    seen = bytearray()

    def found():
        if select.select([fd], [], [], 0)[0]:
            seen.extend(os.read(fd, 65536))
        return re.search(pattern, seen.decode(errors="replace"))
    return until(found, lambda: f"{pattern!r} in {bytes(seen[-300:])!r}")


def running_steps(c):
    """Those of srun's that the controller thinks are running."""
    return re.findall(r"\d+\.\d+", c.output("squeue", "-hs", "-o", "%i"))


def no_steps_run(c):
    """Waits until the controller has heard that every step of srun's is complete."""
    becomes(lambda: running_steps(c), [], "the steps that the controller thinks are running")


def has_open_record(c, step):
    """Once a job has ended, sacct shows the job's state for a step whose end is yet to come."""
    job, name = step.split(".")
    number = {"batch": -5, "extern": -4}.get(name, name)
    return not c.output("mariadb", "--no-defaults", f"--socket={c.home}/db.sock", "-Ne", f"""
        SELECT 1 FROM test_step_table step JOIN test_job_table USING (job_db_inx)
        WHERE id_job = {job} AND id_step = {number} AND step.time_end""", "slurm_acct_db", user=0)


def sacct(c, step, *columns):
    """Waits for the record of an ended step, and returns its state, exit code and `columns`."""
    def record():
        if "." in step and has_open_record(c, step):
            return None
        row = c.output("sacct", "-nP", "--noconvert", "-j", step, "-o",
                       ",".join(["JobID", "State", "ExitCode", *columns]))
        found = re.search(rf"(?m)^{re.escape(step)}\|(?!RUNNING)(.*)", row)
        return found and found[1].split("|")
    return until(record, f"the record of step {step}")


def outcome(c, step):
    return " ".join(sacct(c, step))
