"""Reading the configuration again while jobs run, and what scontrol can ask of a node."""
import os
import re
import signal

from harness import NOBODY, OTHER_USER, ROOT, becomes, case, contains, expect, lacks, script, until

WAYS = {"scontrol": (lambda c: c.admin("reconfigure"),),
        "sighup": (lambda c: c.daemons["n1"].send_signal(signal.SIGHUP),)}


def added(c):
    return c.run("srun", "sh", "-c", "echo ${ADDED-no}").stdout


def on_node(c, *words, user=ROOT):
    return c.run("scontrol", *words, user=user, env={"SLURMD_NODENAME": "n1"}).stdout


def status(c, user=ROOT):
    return dict(re.findall(r"(?m)^(.*?) *= (.*)$", on_node(c, "show", "slurmd", user=user)))


@case(each=WAYS)
def new_settings_apply_and_jobs_run_on(c, reconfigure):
    job = c.sbatch("srun bash -c 'echo $$ >$HERE/pid; gate'; srun printenv ADDED; exit 7")
    job.pid()
    prolog = script(c.home / "task_prolog", "echo export ADDED=yes")
    c.conf.write_text(f"{c.conf.read_text()}TaskProlog={prolog}\n")
    reconfigure(c)
    becomes(lambda: added(c), "yes\n", "what a new job sees")
    job.go()
    expect(job.ends_once("FAILED 7:0"), ["yes"], "output")


@case(drover_only=True, each={
    "bad_value": ("slurm.conf", "KillWait=soon"),
    "refused_setting": ("slurm.conf", "JobContainerType=job_container/cncu"),
    "other_file": ("cgroup.conf", "AllowedRAMSpace=lots")})
def a_broken_file_leaves_the_old_settings(c, name, line):
    job = c.sbatch("gate; exit 7")
    job.started()
    good = {path: path.read_text() for path in (c.conf, c.home / name)}
    prolog = script(c.home / "task_prolog", "echo export ADDED=yes")
    c.conf.write_text(f"{good[c.conf]}TaskProlog={prolog}\n")
    with (c.home / name).open("a") as file:
        file.write(f"{line}\n")
    c.daemons["n1"].send_signal(signal.SIGHUP)
    until(lambda: "the old configuration stays" in c.log(), "the report")
    contains(c.log(), rf"{name}:\d+: {line}", "the log")
    for path, text in good.items():  # the commands read them too
        path.write_text(text)
    expect(added(c), "no\n", "what a new job sees")
    job.go()
    job.ends_once("FAILED 7:0")


@case()
def show_slurmd_and_pidinfo(c):
    job = c.sbatch("srun bash -c 'echo $$ >$HERE/pid; gate'")
    task = job.pid()
    shown = status(c)
    expect((shown["Hostname"], shown["Slurmd PID"], shown["Slurmd Debug"], shown["Actual CPUs"]),
           ("n1", str(c.daemons["n1"].pid), "3", c.show_node()["CPUTot"]), "show slurmd")
    expect(sorted(shown["Active Steps"].split(", ")), [job.id, f"{job.id}.0"], "active steps")
    contains(on_node(c, "pidinfo", task, user=NOBODY), f"JobId={job.id} ", "pidinfo")
    lacks(on_node(c, "pidinfo", os.getpid()), "JobId=", "pidinfo for a process of no job")
    job.go()
    becomes(lambda: status(c)["Active Steps"], "NONE", "active steps")


@case(drover_only=True)
def users_learn_only_of_their_own_jobs(c):
    job = c.sbatch("gate")
    pid = job.started()
    expect([status(c, user)["Active Steps"] for user in (NOBODY, OTHER_USER)], [job.id, "NONE"],
           "active steps for the owner and for another")
    lacks(on_node(c, "pidinfo", pid, user=OTHER_USER), "JobId=", "pidinfo for another")


@case(drover_only=True)
def setdebug_reaches_the_node(c):
    c.needs_release("23.02")
    c.admin("setdebug", "debug", "nodes=n1")
    status(c)
    until(lambda: "daemon status query from user 0" in c.log(), "a line of detail")
    c.run("scontrol", "setdebugflags", "+Steps", "nodes=n1", user=ROOT)
    until(lambda: "drover has no DebugFlags" in c.log(), "the refusal")
