"""Steps across drover and stock nodes, and across many nodes."""
import re

from harness import OOM, SUCCESS, case, expect, nothing_left, read, script

from .steps import Step, allocate, lines, no_steps_run, outcome, sacct, srun

KINDS = {"d": "drover", "s": "stock"}
# These differ from one step or task to the next.
FLEETING = re.compile(r"SLURM_(TASK_PID|STEP_?ID|.*_PORT|JOB_?ID|JOB_SLUID|JOB_.*_TIME)$")


def kinds(letters):
    return [KINDS[letter] for letter in letters]


def environment(c, node, options, rank, inside_a_job):
    command = ["srun", "-w", node, *options.split(), "-o", f"{c.work}/env%t", "/usr/bin/env",
               "-0"]
    if inside_a_job:
        c.submit("-w", node, "--exclusive", "-J", "job",
                 script(c.work / "job", " ".join(command))).ends()
    else:
        c.output(*command)
    pairs = (entry.split("=", 1) for entry in read(c.work / f"env{rank}").split("\0")[:-1])
    return {name: "..." if FLEETING.match(name) else re.sub(rf"\b{node}\b", "NODE", value)
            for name, value in pairs}


@case(nodes=kinds("ds"), drover_only=True)
def the_environment_is_stocks(c):
    """Stock sets a missing TMPDIR only for a node's first task, so rank 1 brings its own."""
    differences = {}
    for options, rank, inside_a_job in [
        ("", 0, False), ("-n3 -O -m cyclic --export=NONE --mem-per-cpu=10", 0, False),
        ("-n2 -O -D /tmp --cpu-bind=cores --mem-bind=local -m plane=2 --export=ALL,TMPDIR=/tmp",
         1, False),
        ("-n1 -c1 --mem=20 -u --propagate=NOFILE", 0, True),
        ("--ntasks-per-node=1 --hint=nomultithread", 0, True),
    ]:
        ours, stocks = (environment(c, node, options, rank, inside_a_job) for node in c.nodes)
        differences |= {f"{name} with {options!r}": (ours.get(name), stocks.get(name))
                        for name in ours | stocks if ours.get(name) != stocks.get(name)}
    expect(differences, {}, "variables that differ, as (drover's, stock's)")


def completions_arrive(c):
    """The worst status comes from the first, a middle and the last node in turn."""
    count = len(c.nodes)
    job, inside = allocate(c, f"-N{count}")
    for worst in sorted({0, count // 2, count - 1}):
        done = srun(c, f"{inside} -N{count}", "read word; echo $word $SLURMD_NODENAME\n"
                    f"exit $((SLURM_PROCID == {worst} ? {worst + 2} : 1))", input="hi\n")
        expect((done.returncode, lines(done.stdout)),
               (worst + 2, sorted(f"hi {node}" for node in c.nodes)), "exit code and output")
        no_steps_run(c)
        expect(re.search(r"DerivedExitCode=(\S+)", c.output("scontrol", "-d", "show", "job"))[1],
               f"{worst + 2}:0", "the worst status that the controller has heard")
    step = Step(c, f"{inside} -N{count}", "exec sleep 600")
    step.pids(count)
    expect(c.output("sstat", "-nP", "-o", "NTasks", "-j", step.id), f"{count}\n", "sstat")
    c.output("scancel", step.id)
    step.ends(137)
    no_steps_run(c)
    job.go()
    job.ends_once()
    nothing_left(c)


@case(label="ds", nodes=kinds("ds"))
@case(label="sd", nodes=kinds("sd"))
@case(label="stock_root", nodes=kinds("sdddddddd"))
@case(label="drover_root", nodes=kinds("dssssssss"))
@case(label="alternating", nodes=kinds("sdsdsdsdsdsd"), conf="TreeWidth=2")
@case(label="drover_between", nodes=kinds("dsdsdsdsdsds"), conf="TreeWidth=2")
def one_step(c):
    completions_arrive(c)


@case(nodes=32, conf="TreeWidth=3")
def thirty_two_nodes(c):
    completions_arrive(c)


@case(nodes=kinds("dsdddsdd"), accounting=True, conf="JobAcctGatherFrequency=task=1",
      drover_only=True)
def records_merge(c):
    job, inside = allocate(c, "-N8 --mem=100")
    step = Step(c, f"{inside} -N8", "workload anon $((rank == 6 ? 60 : 5))")
    step.ends()
    expect(sacct(c, step.id, "NTasks", "MaxRSSNode", "MaxRSSTask"),
           [*SUCCESS.split(), "8", "n7", "6"], "the record")
    step = Step(c, f"{inside} -N8", "[ $rank != 7 ] || exec workload anon 300")
    step.ends(1)
    expect(outcome(c, step.id), OOM, "a step with a kill on its last node")
    job.go()
    job.ends_once()
