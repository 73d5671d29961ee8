"""How a batch script's end reaches the controller."""
from harness import SUCCESS, case, contains, expect, nothing_left, read, until
from harness.leftovers import leftovers


@case
def codes(c):
    # 253 is what a node sends for OOM, and 137 is how a shell reports SIGKILL.
    jobs = {code: c.sbatch(f"exit {code}") for code in (0, 1, 125, 134, 137, 253, 255)}
    for code, job in jobs.items():
        job.ends_once(f"FAILED {code}:0" if code else SUCCESS)
    nothing_left(c)


@case
def signals(c):
    jobs = {number: c.sbatch(f"ulimit -c 0; kill -{number} $$") for number in (1, 6, 9, 11, 13, 15)}
    for number, job in jobs.items():
        job.ends_once(f"FAILED 0:{number}")
    nothing_left(c)


@case
def from_a_thread_that_outlives_the_main_one(c):
    c.sbatch("exec workload threads 9").ends_once("FAILED 9:0")


@case
def status_is_the_scripts_own(c):
    job = c.sbatch("(sh -c 'echo $$ >$HERE/pid; exit 3' &) | cat; exit 4")
    job.ends_once("FAILED 4:0")


@case
def missing_interpreter(c):
    job = c.submit("-o", "out", input="#!/no/such/shell\ntrue\n")
    job.ends("FAILED 2:0")
    contains(job.read(), "No such file", "output")
    c.all_idle()


@case
def dependants_follow_the_outcome(c):
    failing = c.sbatch("exit 1")
    after_success = c.sbatch("true", f"-d afterok:{failing.id} --kill-on-invalid-dep=yes")
    c.sbatch("true", f"-d afternotok:{failing.id}").ends_once()
    expect((after_success.outcome().split()[0], after_success.runs()), ("CANCELLED", []),
           "the afterok job and its runs")


@case
def many_jobs_at_once(c):
    jobs = [c.sbatch(f"gate; echo {number}; exit {number}", "--mem=16") for number in range(1, 21)]
    for job in jobs:
        job.started()
    for job in jobs:
        job.go()
    for number, job in enumerate(jobs, 1):
        expect(job.ends(f"FAILED {number}:0"), [str(number)], "output")
    nothing_left(c)


@case(tags=["slow"], timeout=900)
def a_thousand_jobs(c):
    c.submit("--array=1-1000%25", "--mem=16", "-o", "%a", "--wrap", "echo $SLURM_ARRAY_TASK_ID")
    until(lambda: not c.output("squeue", "-h"), "an empty queue", seconds=800)
    expect([n for n in range(1, 1001) if read(c.work / str(n)) != f"{n}\n"], [], "wrong outputs")
    expect(set(c.output("squeue", "-h", "-t", "all", "-o", "%T").split()), {"COMPLETED"}, "states")
    nothing_left(c)


@case
def the_check_for_leftovers_sees_a_running_job(c):
    c.sbatch("gate").started()
    kinds = {"process", "cgroup", "shepherd"}
    if c.is_drover():
        kinds |= {"file", "entries"} if c.ask("status")["witness"] else {"file"}
    expect({found.split()[0] for found in leftovers(c)}, kinds, "kinds of thing found")
