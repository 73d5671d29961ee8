"""What steps do with their GPUs, in Slurm's accounts and in drover's; and errors of the cards."""
import re
import signal
import struct

from harness import ROOT, becomes, case, contains, expect, lacks, until
from harness.gpus import Gpus

GIB = 1 << 30
TASK_RECORD = struct.pack("HH", 20, 24)  # its type and size
SITE = {"start": False, "drover_only": True, "node_conf": "Gres=gpu:2",
        "conf": "GresTypes=gpu\nJobAcctGatherFrequency=task=1"}
TASKS = "srun -O -n2 bash -c 'gate & echo $! >$HERE/pid$SLURM_PROCID; wait'"


def step_of(c, job, name):
    return next(step for step in c.ask("why", job.id)["steps"] if step["step"] == name)


def peaks(c, job, name="0"):
    return [gpu["peak_bytes"] for gpu in step_of(c, job, name)["gpus"]]


@case(accounting=True, each={"nvml": "nvml", "rsmi": "rsmi"}, **SITE | {
    "conf": SITE["conf"] + "\nAccountingStorageTRES=gres/gpu,gres/gpumem,gres/gpuutil"})
def peaks_reach_sstat_and_sacct_across_a_crash(c, method):
    def figures(tool, field):
        text = c.output(tool, "-nP", "--noconvert", "-j", f"{job.id}.0", "-o", field)
        return [int(number) for number in re.findall(r"gres/gpu(?:mem|util)=(\d+)", text)]
    gpus = Gpus(c, 2, method)
    c.start_all()
    job = c.sbatch(TASKS, "-G2")
    first, second = job.pid("pid0"), job.pid("pid1")
    gpus.use((0, first, 3, 40), (1, first, 2, 30), (1, second, 8, 10), (0, 1, 50, 99))
    becomes(lambda: figures("sstat", "TRESUsageInMax"), [8 * GIB, 70], "the most of a task")
    expect(figures("sstat", "TRESUsageInMaxTask"), [1, 0], "the tasks with the most")
    gpus.use((0, first, 1, 5))
    becomes(lambda: job.journal().with_suffix(".0").read_bytes().count(TASK_RECORD) >= 2, True,
            "whether the journal has both tasks' peaks")
    c.stop("n1")
    c.start_node()
    job.go()
    job.ends_once()
    becomes(lambda: figures("sacct", "TRESUsageInTot"), [13 * GIB, 80], "the peaks together")
    expect(peaks(c, job), [3 * GIB, 10 * GIB], "the step's peak on each card")


@case(**SITE)
def why_jobs_and_metrics_show_peaks_and_idle_cards(c):
    gpus = Gpus(c, 2)
    c.start_all()
    job = c.sbatch(TASKS, "-G2")
    gpus.use((0, job.pid("pid0"), 20, 90), (1, job.pid("pid1"), 1, 0))
    becomes(lambda: peaks(c, job), [20 * GIB, GIB], "the step's peaks")
    becomes(lambda: c.ask("why", job.id)["idle_gpus"], 1, "the idle GPUs")
    metrics = c.output(*c.cli("metrics", "--jobs"), user=ROOT)
    for name, gpu, value in (("peak_bytes", 0, 20 * GIB), ("card_bytes", 0, 80 * GIB),
                             ("used", 0, 1), ("used", 1, 0)):
        contains(metrics, rf'drover_step_gpu_{name}{{jobid="{job.id}",uid="\d+",step="0",'
                          rf'gpu="{gpu}"}} {value}\n', "the metrics")
    job.go()
    job.ends_once()
    told = c.output(*c.cli("why", job.id))
    contains(told, r"idle +1 of its 2 GPUs did no work", "why")
    contains(told, r"GPU 0 +20 GiB of its 80 GiB at the peak, and \d+% busy", "why")
    until(lambda: re.search(r"GPU PEAK +CARD +IDLE.*\n.*completed.* 20 GiB +80 GiB +1/2 ",
                            c.output(*c.cli("jobs"))), "the list to have the figures")


@case(**SITE | {"conf": "GresTypes=gpu\nJobAcctGatherFrequency=task=0"})
def what_was_never_sampled_is_unknown(c):
    Gpus(c, 2)
    c.start_all()
    job = c.sbatch("srun true", "-G1")
    job.ends_once()
    expect((peaks(c, job), c.ask("why", job.id)["idle_gpus"]), ([None], None), "its figures")
    lacks(c.output(*c.cli("why", job.id)), "GPU", "why")


def known_to_run(job):
    """The daemon hears of the start a moment late, and until then lays no error to the job."""
    job.started()
    until(lambda: job.why()["started"], f"the daemon to hear that job {job.id} has started")


@case(**SITE, each={"card": (79, "card", "exit 1", "FAILED 1:0", "A GPU failed"),
                    "program": (31, "program", "exit 1", "FAILED 1:0", "compute-sanitizer"),
                    "survived": (48, "card", "true", "COMPLETED 0:0", "^$"),
                    "unlisted": (9999, "unknown", "exit 1", "FAILED 1:0", "own output")})
def an_xid_is_named_and_changes_no_verdict(c, xid, fault, end, outcome, advice):
    gpus = Gpus(c, 2)
    c.start_all()
    neighbour = c.sbatch("gate", "-G1")
    neighbour.started()
    job = c.sbatch(f"gate; {end}", "-G1")
    known_to_run(job)
    for _ in range(3):
        gpus.report(1, xid)
    until(lambda: job.why()["gpu_errors"], "the error")
    job.go()
    job.ends_once(outcome)
    expect([(error["gpu"], error["xid"], error["fault"]) for error in job.why()["gpu_errors"]],
           [(1, xid, fault)], "its errors")
    contains(c.ask("why", job.id)["advice"] or "", advice, "the advice")
    contains(c.output(*c.cli("why", job.id)), f"GPU error .* GPU 1 reported Xid {xid}", "why")
    expect(neighbour.why()["gpu_errors"], [], "the errors of the job on the other card")


@case(**SITE)
def a_mig_device_has_its_own_errors_and_no_load(c):
    gpus = Gpus(c, 1, split=True)
    c.start_all()
    jobs = []
    for _ in range(2):
        jobs.append(c.sbatch("echo $$ >$HERE/pid; gate", "-G1"))
        known_to_run(jobs[-1])
    gpus.use((101, jobs[1].pid(), 7, 50))
    gpus.report(0, 31, part=2)
    gpus.report(0, 79)
    for job, want in zip(jobs, ([79], [31, 79])):
        becomes(lambda: [error["xid"] for error in job.why()["gpu_errors"]], want, "its errors")
    gpu = until(lambda: (gpu := jobs[1].why()["gpus"][0])["peak_bytes"] and gpu, "a sample")
    expect([gpu[key] for key in ("peak_bytes", "memory_bytes", "mean_percent", "used")],
           [7 * GIB, 40 * GIB, None, True], "the second job's figures")


@case(**SITE, each={"hang": ("hang", signal.SIGKILL, "gave no answer within 10 s"),
                    "crash": ("crash", signal.SIGSEGV, "crashed")})
def a_failing_library_stops_nothing_and_is_asked_again(c, fault, death, words):
    gpus = Gpus(c, 2)
    c.start_all()
    c.deaths.allow("gpus", death)
    gpus.set(fault=f"{fault} use")
    job, other = c.sbatch("echo $$ >$HERE/pid; gate", "-G1"), c.sbatch("gate; exit 4", "-G1")
    other.started()
    contains(c.output("sstat", "-nP", "-o", "NTasks", "-j", f"{other.id}.batch"), "1", "sstat")
    c.sbatch("srun true").ends_once()
    other.go()
    other.ends_once("FAILED 4:0")
    contains(until(lambda: c.ask("status")["gpus"]["trouble"], "the status"), words, "the status")
    doctor = next(check for check in c.ask("doctor", "-N", "n1")["checks"]
                  if check["name"] == "gpus")
    expect((doctor["ok"], words in doctor["detail"]), (False, True), f"the check {doctor}")
    expect(peaks(c, job, "batch"), [None], "the peak that was not measured")
    gpus.use((0, job.pid(), 2, 10))
    gpus.set(fault="")
    becomes(lambda: peaks(c, job, "batch"), [2 * GIB], "the peak once the library works", 60)
    expect(c.ask("status")["gpus"]["ok"], True, "the status")
