"""Clusters as sites have them: with accounting, a backup controller, or other plugins."""
import os
import signal

from harness import (NOBODY, ROOT, alive, becomes, case, contains, expect, nothing_left, read,
                     sandbox, until)


@case(accounting=True)
def results_reach_the_database(c):
    job = c.sbatch("exit 3")
    job.ends_once("FAILED 3:0")
    becomes(lambda: c.run("sacct", "-nP", "-o", "JobID,State,ExitCode", "-j", job.id,
                          user=ROOT).stdout.split(),
            [f"{job.id}|FAILED|3:0", f"{job.id}.batch|FAILED|3:0"], "sacct's rows")


@case(backup=True, timeout=240)
def backup_controller_takes_over(c):
    job = c.sbatch("gate; exit 6")
    job.started()
    c.stop("slurmctld", signal.SIGTERM)
    c.admin("takeover")
    job.go()
    job.ends_once("FAILED 6:0", seconds=90)
    c.sbatch("true").ends_once()


@case(nodes=["drover", "stock"])
def drover_beside_stock(c):
    for node in c.nodes:
        expect(c.sbatch("echo $SLURMD_NODENAME", f"-w {node}").ends_once()[0], node, "output")
    c.sbatch("exit 2", "-N2").ends_once("FAILED 2:0")
    c.all_idle()
    nothing_left(c)


@case(drover_only=True, conf="""ProctrackType=proctrack/linuxproc
                                TaskPlugin=task/none
                                JobAcctGatherType=jobacct_gather/linux""")
def without_cgroup_plugins_jobs_are_tracked_but_not_limited(c):
    job = c.sbatch("(setsid sleep 600 & echo $! >$HERE/pid); srun workload anon 200 && nproc; gate")
    runaway = job.pid()
    expect(job.wrote("out").split()[-1], c.output("nproc").strip(), "the job's CPUs")
    contains(c.output("sstat", "-nP", "-o", "MaxRSS", "-j", f"{job.id}.batch"), "[1-9]", "MaxRSS")
    job.go()
    job.ends_once()
    until(lambda: not alive(runaway), "the process that left its session to be killed")
    nothing_left(c)


@case(start=False, conf="LaunchParameters=disable_send_gids")
def the_node_looks_up_names_and_groups(c):
    sandbox.replace_file("/etc/group", read("/etc/group") + "crew:x:4242:nobody\n")
    c.start_all()
    shared = c.work / "shared"
    shared.mkdir()
    os.chown(shared, ROOT, 4242)
    shared.chmod(0o770)
    job = c.sbatch("id -G; srun id -G; echo $SLURM_JOB_USER; sbcast /etc/passwd shared/copy")
    expect(job.ends_once(), [f"{NOBODY} 4242"] * 2 + ["nobody"], "output")
    expect((shared / "copy").exists(), True, "whether sbcast could write as the group")
