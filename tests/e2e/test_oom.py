"""A job is OUT_OF_MEMORY exactly when the kernel's OOM killer killed one of its processes."""
import re

from harness import OOM, SUCCESS, case, contains, expect, lacks, nothing_left

LIMIT = "--mem=64"
GLUTTON = "workload named glutton anon 300"
NO_WITNESS = "Witness=no"


def quietly(command):
    """Without the shell's own "Killed" line, which would name the command."""
    return f"({command}; true) 2>/dev/null"


def drovers_lines(job):
    return [line for line in job.read().split("\n") if line.startswith("drover:")]


@case
@case(label="no_witness", drover_conf=NO_WITNESS, drover_only=True)
def real_kill(c):
    job = c.sbatch(f"exec {GLUTTON}", LIMIT)
    follower = c.sbatch("true", f"-d afterok:{job.id} --kill-on-invalid-dep=yes")
    job.ends_once(OOM)
    contains(job.read(), r"error: Detected 1 " + (
        rf"oom_kill event in StepId={job.id}\.batch\. Some of the step tasks" if c.release > "22.05"
        else rf"oom-kill event\(s\) in StepId={job.id}\.batch\. Some of your processes"), "output")
    expect((follower.outcome().split()[0], follower.runs()), ("CANCELLED", []), "the afterok job")
    nothing_left(c)


@case(each={"exit_0": 0, "exit_3": 3})
def child_killed_and_the_script_goes_on(c, code):
    job = c.sbatch(f"{quietly(GLUTTON)}; echo survived; exit {code}", LIMIT)
    expect("survived" in job.ends_once(OOM), True, "whether the script went on")
    if c.is_drover():
        expect((job.why()["verdict"], job.why()["exit_code"]), ("oom", code), "verdict and code")


@case
@case(label="no_witness", drover_conf=NO_WITNESS, drover_only=True)
def reclaim_is_success(c):
    c.needs_disk()
    job = c.sbatch("exec workload cache 200 $HERE/file", LIMIT)
    follower = c.sbatch("true", f"-d afterok:{job.id}")
    expect(job.ends_once(seconds=120), [], "output")
    follower.ends_once()
    nothing_left(c)


@case(each={"exit_137": ("exit 137", "FAILED 137:0"), "sigkill": ("kill -9 $$", "FAILED 0:9"),
            "child_sigkill": ("sleep 600 & kill -9 $!; wait $!; true", SUCCESS)})
def look_alike_at_the_limit(c, ending, want):
    c.needs_disk()
    job = c.sbatch(f"workload cache 100 $HERE/file; {ending}", LIMIT)
    job.ends_once(want, seconds=120)
    lacks(job.read(), "(?i)memory|oom", "output")


@case
def just_inside_the_limit(c):
    c.sbatch("exec workload anon 48", LIMIT).ends_once()


@case
def neighbours_and_successors_are_innocent(c):
    neighbour = c.sbatch("gate", LIMIT)
    neighbour.started()
    c.sbatch(f"exec {GLUTTON}", LIMIT).ends(OOM)
    neighbour.go()
    expect(neighbour.ends_once(), [], "the neighbour's output")
    expect(c.sbatch("true", LIMIT).ends_once(), [], "the next job's output")


@case
def a_requeued_job_starts_afresh(c):
    job = c.sbatch(f'[ "$SLURM_RESTART_COUNT" ] && exit; {GLUTTON}; echo >$HERE/killed; gate',
                   LIMIT)
    job.wrote("killed")
    c.admin("requeue", job.id)
    job.hurry()
    job.ends()


@case(drover_only=True)
def output_names_the_victim(c):
    c.needs_witness()
    job = c.sbatch(f"exec {GLUTTON}", LIMIT)
    job.ends_once(OOM)
    lines = drovers_lines(job)
    expect(len(lines), 1, f"the number of drover's lines in {lines}")
    contains(lines[0], rf"job {job.id}\b.*glutton.*pid {job.runs()[0]}\b.*\b64 MiB", "the line")


@case(drover_only=True, drover_conf=NO_WITNESS)
def without_the_witness_the_line_says_less(c):
    expect(c.ask("status")["witness"], False, "witness")
    job = c.sbatch(quietly(GLUTTON), LIMIT)
    job.ends_once(OOM)
    lines = drovers_lines(job)
    expect(len(lines), 1, f"the number of drover's lines in {lines}")
    contains(lines[0], rf"job {job.id}\b.*killed.*\b64 MiB", "the line")
    lacks(job.read(), "glutton", "output")
    expect((job.why()["verdict"], job.why()["oom_kills"]), ("oom", 1), "verdict and kills")


@case(drover_only=True)
def every_kill_is_counted(c):
    c.needs_witness()
    job = c.sbatch("\n".join(quietly(f"workload named eater{n} anon 300") for n in range(3)), LIMIT)
    job.ends_once(OOM)
    step = job.why()
    expect((step["oom_kills"], [victim["comm"] for victim in step["victims"]]),
           (3, ["eater0", "eater1", "eater2"]), "kills and victims")


@case(drover_only=True, each={"controls": r"$'x\e[2J\ndrover:\r'", "format": r"""'x%n%s"\'""",
                              "not_utf8": r"$'x\xff\xc3\x9b\xc3'"})
def a_victims_name_stays_text(c, name):
    c.needs_witness()
    job = c.sbatch(f"exec workload named {name} anon 300", LIMIT)
    job.ends_once(OOM)
    expect(job.read().count("\n"), 2, f"drover's line and stock's, in {job.read()!r}")
    contains(job.read(), r"killed .?x.*\b64 MiB", "output")
    expect(job.why()["victims"][0]["comm"][0], "x", "the start of the name in JSON")
    c.logged("event=oom_kill")
    for place, text in [("output", job.read()), ("log", c.log()),
                        ("drover why", c.output(*c.cli("why", job.id)))]:
        expect(re.findall(r"[\x00-\x08\x0b-\x1f\x7f]", text), [], f"control characters in {place}")


@case(tags=["guest"], alone=True, drover_only=True,
      cgroup_conf="ConstrainRAMSpace=no\nConstrainSwapSpace=no")
def the_machine_runs_out(c):
    job = c.sbatch(f"exec choom -n 1000 workload anon {2 * int(c.show_node()['RealMemory'])}")
    job.ends_once(OOM)
    expect(job.why()["oom_cause"], "node", "cause")
