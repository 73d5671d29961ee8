"""OomRetry: a job that asks for it runs again with twice the memory."""
from harness import (OOM, OTHER_USER, becomes, case, contains, expect, nothing_left, read, sandbox,
                     script, until)

from .steps import outcome

RETRY = dict(drover_only=True, drover_conf="OomRetry=yes")
NOTE_SIZE = "echo ${SLURM_MEM_PER_NODE-$SLURM_MEM_PER_CPU/cpu} >>$HERE/sizes"


def submit(c, body, ceiling="1G", options="--mem=64", **who):
    return c.sbatch(f"{NOTE_SIZE}; {body}", f"{options} --export=ALL,DROVER_OOM_RETRY={ceiling}",
                    **who)


def sizes(job):
    return read(job.here / "sizes").split()


@case(**RETRY, nodes=2, each={
    "a_script": ("workload anon 200", "--mem=64", ["64", "128", "256"]),
    "a_step_on_another_node": ("srun -N1 -n1 -w n2 workload anon 100", "--mem=64 -N2",
                               ["64", "128"]),
    "a_step_on_both": ("srun workload anon 100", "--mem=64 -N2", ["64", "128"]),
    "memory_for_each_cpu": ("workload anon 100", "--mem-per-cpu=32 -c2", ["32/cpu", "64/cpu"])})
def it_doubles_until_it_fits(c, body, options, want):
    job = submit(c, body, options=options)
    follower = c.sbatch("true", f"--dependency=afterok:{job.id}")
    follower.ends()
    expect(sizes(job), want, "the memory of each run")
    contains(read(job.here / "out"), rf"run {len(want)} has \d+ MiB", "the last run's output")
    contains(c.output(c.programs() / "drover", "why", "--cluster", job.id),
             "requeued to run with 128 MiB", "why")
    nothing_left(c)


@case(**RETRY, conf="PartitionName=DEFAULT MaxMemPerNode=90\nPartitionName=small Nodes=ALL")
def it_stops_at_the_ceiling_and_needs_a_kill_at_the_jobs_own_limit(c):
    fill = "workload anon 400"
    rows = [(submit(c, fill, "100M"), OOM, ["64", "100"]),
            (submit(c, fill, options="--mem=64 -p small"), OOM, ["64", "90"]),
            (submit(c, fill, options="--mem=64 --no-requeue"), OOM, ["64"]),
            (submit(c, fill, ""), OOM, ["64"]),
            (submit(c, f"srun --mem=32 {fill}"), "FAILED 1:0", ["64"]),
            (submit(c, "kill -KILL $$"), "FAILED 0:9", ["64"])]
    until(lambda: not c.output("squeue", "-h"), "the queue to empty")
    for job, ending, want in rows:
        expect((job.outcome(), sizes(job)), (ending, want), f"job {job.id}")


@case(**RETRY, accounting=True)
def a_job_that_is_cancelled_after_the_kill_keeps_its_record(c):
    job = submit(c, "workload anon 400; echo >$HERE/killed; gate")
    job.wrote("killed")
    c.output("scancel", job.id)
    expect(outcome(c, f"{job.id}.batch"), OOM, "the script's record")
    expect(sizes(job), ["64"], "the memory of each run")


@case(drover_only=True)
def it_is_off_by_default(c):
    submit(c, "workload anon 400").ends_once(OOM)


@case(**RETRY)
def a_wrong_ceiling_is_refused_before_the_job_runs(c):
    job = submit(c, "true", "lots")
    job.ends("FAILED 1:0")
    contains(read(job.here / "out"), "DROVER_OOM_RETRY=lots; give the most memory", "the output")
    expect(sizes(job), [], "runs")


@case(**RETRY, start=False)
def uid_99_is_refused_by_name(c):
    sandbox.replace_file("/etc/passwd", read("/etc/passwd") + "old:x:99:99::/:/bin/sh\n")
    c.start_all()
    if c.release >= "23.02":  # Slurm itself turns that user away
        contains(c.run("sbatch", "--wrap=true", user=99).stderr, "authentication error", "sbatch")
        return
    job = submit(c, "true", user=99)
    job.ends("FAILED 1:0")
    contains(read(job.here / "out"), "DROVER_OOM_RETRY for uid 99", "the output")


@case(**RETRY, conf="Epilog={home}/epilog", each={"before_the_kill": True, "in_the_epilog": False})
def a_crash_neither_skips_nor_repeats_it(c, is_before):
    script(c.home / "epilog",
           f"cd {c.work}; echo >began; until [ -e go ]; do /bin/sleep 0.05; done")
    job = submit(c, "gate; workload anon 100")
    job.started()
    if is_before:
        c.stop("n1")
        job.finish_script()
    else:
        job.go()
        until(lambda: read(c.work / "began"), "the epilog")
        c.stop("n1")
    (c.work / "go").touch()
    c.start_node()
    job.ends()
    expect(sizes(job), ["64", "128"], "the memory of each run")


@case(**RETRY, accounting=True, conf="AccountingStorageEnforce=limits,qos")
def the_users_limits_hold(c):
    """Slurm 26.05 gives the name "nobody" no account."""
    for words in ("add account lab", "add user daemon account=lab",
                  "modify qos normal set MaxTRESPerJob=mem=100"):
        c.output("sacctmgr", "-i", *words.split(), user=0)
    until(lambda: c.run("sbatch", "--test-only", "--wrap=true", user=OTHER_USER).returncode == 0,
          "the account")
    until(lambda: "mem=100" in c.admin("show", "assoc_mgr", "flags=qos"), "the limit")
    job = submit(c, "workload anon 400", user=OTHER_USER)
    becomes(lambda: job.show()["Reason"], "QOSMaxMemoryPerJob", "why the job waits")
    expect(sizes(job), ["64"], "the memory of each run")


@case(**RETRY, conf="JobSubmitPlugins=lua", start=False)
def a_job_is_held_if_the_site_refuses_the_increase(c):
    (c.home / "job_submit.lua").write_text("""
        function slurm_job_submit() return slurm.SUCCESS end
        function slurm_job_modify(change)
            return change.min_mem_per_node and slurm.ERROR or slurm.SUCCESS
        end""")
    c.start_all()
    job = submit(c, "workload anon 400")
    becomes(lambda: job.show()["Reason"], "JobHeldUser", "why the job waits")
    expect(sizes(job), ["64"], "the memory of each run")
