"""Clusters as sites have them: with accounting, a backup controller, or both kinds of node."""
import signal

from harness import ROOT, becomes, case, expect, nothing_left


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
