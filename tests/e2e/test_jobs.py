"""`drover jobs`, and the history that it reads."""
import os
import shutil
import time

from harness import NOBODY, OOM, OTHER_USER, ROOT, becomes, case, contains, expect, lacks, until

MIB = 1 << 20


def listed(c, *words, user=ROOT):
    return [str(job["job"]) for job in c.ask("jobs", *words, user=user)["jobs"]]


def retired(c, user):
    """A step of srun's goes to the history at once, since nothing keeps its journal."""
    job = c.output("srun", "printenv", "SLURM_JOB_ID", user=user).strip()
    path = c.spool() / f"history/{job}_0.0"
    until(path.exists, "the journal to be retired")
    return path


@case(drover_only=True)
def each_job_is_one_row(c):
    busy = c.sbatch("srun sh -c 'ulimit -St 1; trap exit XCPU; while :; do :; done'; true",
                    "--mem=100 -c1 -J $'a\\e[2Jb'")
    busy.ends()
    killed = c.sbatch("srun workload anon 200", "--mem=64")
    killed.outcome()
    running = c.sbatch("gate")
    running.started()
    becomes(lambda: [(str(job["job"]), job["verdict"], job["steps"])
                     for job in c.ask("jobs")["jobs"]],
            [(running.id, "running", 1), (killed.id, "oom", 2), (busy.id, "completed", 2)], "rows")
    now, short, done = c.ask("jobs")["jobs"]
    expect((now["ended"], now["cpu_efficiency"]), (None, None), "what is not known yet")
    expect((round(short["peak_bytes"] / MIB), short["limit_bytes"]), (64, 64 * MIB), "memory")
    expect(round(done["cpu_seconds"]), 1, "CPU seconds, with the step's")
    expect(round(done["cpu_efficiency"] * done["cpus"] * (done["ended"] - done["accepted"]), 2),
           round(done["cpu_seconds"], 2), "what the efficiency comes to")
    table = c.output(*c.cli("jobs"))
    contains(table, rf"\n{killed.id} +nobody .* oom +64 MiB +64 MiB +100% ", "the table")
    lacks(table, "\x1b", "the table")


@case(drover_only=True)
def filters_pick_by_user_time_and_verdict(c):
    first = c.sbatch("exec workload anon 200", "--mem=64")
    first.ends(OOM)
    between = int(time.time()) + 1
    until(lambda: time.time() > between, "the next second")
    second = c.sbatch("true", user=OTHER_USER)
    second.ends()
    moment = time.strftime("%FT%T", time.localtime(between))
    both = [second.id, first.id]
    for words, want in [([], both), (["--user", "nobody"], [first.id]),
                        (["--user", str(OTHER_USER)], [second.id]),
                        (["--verdict", "oom"], [first.id]), (["--limit", "1"], [second.id]),
                        (["--since", moment], [second.id]), (["--until", moment], [first.id]),
                        (["--since", "1h"], both), (["--since", "2 days"], both),
                        (["--until", "30min"], []), (["--since", "2020-02-29"], both)]:
        expect(listed(c, *words), want, f"the jobs for {words}")
    expect(c.ask("jobs", "--limit", "1")["more"], True, "whether there are more")
    expect((listed(c, user=NOBODY), listed(c, "--user", "nobody", user=OTHER_USER)),
           ([first.id], []), "what users see")
    for words, message in [(["--since", "soon"], "takes a time"), (["--since", "5"], "a time"),
                           (["--user", "no such"], "user's name"), (["--verdict", "x"], "verdict"),
                           (["--limit", "5001"], "from 1 to 5000")]:
        done = c.run(*c.cli("jobs", *words))
        expect(done.returncode, 2, f"the exit code for {words}")
        contains(done.stderr, message, f"the message for {words}")


@case(drover_only=True, drover_conf="JournalMaxSize=256K", conf="JobAcctGatherFrequency=task=30")
def a_flood_evicts_only_its_own_users_journals(c):
    c.needs_disk()
    kept, model = retired(c, NOBODY), retired(c, OTHER_USER)
    becomes(lambda: kept.stat().st_blocks * 512 <= os.statvfs(kept).f_bsize, True,
            "whether a journal at rest has given back its spare room")
    for step in range(1, 300):
        shutil.copy(model, model.with_suffix(f".{step}"))
    c.stop("n1")
    c.start_node()
    until(lambda: len(list(kept.parent.iterdir())) <= 64, "the history to be pruned")
    expect((kept.exists(), model.exists()), (True, False), "whether each user's oldest is kept")
