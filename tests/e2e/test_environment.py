"""A job's variables, arguments and script."""
import re

from harness import case, expect, script


def variables(job):
    job.ends()
    return dict(entry.split("=", 1) for entry in job.read("env").split("\0") if entry)


def has(found, words, unset=()):
    want = dict(word.split("=", 1) for word in words.split()) | dict.fromkeys(unset)
    wrong = [name for name in want if found.get(name) != want[name]]
    expect({name: found.get(name) for name in wrong}, {name: want[name] for name in wrong},
           "variables")


@case(nodes=2)
def slurm_variables(c):
    job = c.sbatch("env -0 >$HERE/env", "-N2 -n2 -c1 -J envy --mem=100")
    found = variables(job)
    cpus = c.show_node()["ThreadsPerCore"]
    has(found, f"""
        ENVIRONMENT=BATCH HOSTNAME=n1 TMPDIR=/tmp SLURMD_NODENAME=n1 SLURM_CLUSTER_NAME=test
        SLURM_CONF={c.conf} SLURM_SUBMIT_DIR={c.work} SLURM_SUBMIT_HOST=localhost
        SLURM_JOB_ID={job.id} SLURM_JOBID={job.id} SLURM_JOB_NAME=envy SLURM_JOB_PARTITION=all
        SLURM_JOB_UID=65534 SLURM_JOB_GID=65534 SLURM_JOB_USER=nobody
        SLURM_JOB_NODELIST=n[1-2] SLURM_NODELIST=n[1-2] SLURM_JOB_NUM_NODES=2 SLURM_NNODES=2
        SLURM_JOB_CPUS_PER_NODE={cpus}(x2) SLURM_CPUS_ON_NODE={cpus} SLURM_CPUS_PER_TASK=1
        SLURM_MEM_PER_NODE=100 SLURM_NTASKS=2 SLURM_NPROCS=2 SLURM_TASKS_PER_NODE=1(x2)
        SLURM_PROCID=0 SLURM_LOCALID=0 SLURM_NODEID=0 SLURM_GTIDS=0 SLURM_TASK_PID={job.runs()[0]}
        SLURM_TOPOLOGY_ADDR=n1 SLURM_TOPOLOGY_ADDR_PATTERN=node""")
    expect([name for name in found if re.match("SLURM_RLIMIT|SLURM_UMASK", name)], [],
           "instructions to the node that reached the job")


@case(nodes=2)
def variables_of_a_job_with_no_task_count(c):
    has(variables(c.sbatch("env -0 >$HERE/env", "-w n2 --mem-per-cpu=50")),
        "SLURM_MEM_PER_CPU=50 SLURMD_NODENAME=n2 SLURM_NODEID=0 SLURM_JOB_NODELIST=n2",
        unset=["SLURM_NTASKS", "SLURM_CPUS_PER_TASK", "SLURM_MEM_PER_NODE", "SLURM_ARRAY_JOB_ID"])


@case
def array_variables(c):
    array = c.submit("--array=3-7:2", "-o", "%a", "--wrap",
                     "echo $SLURM_ARRAY_JOB_ID $SLURM_ARRAY_TASK_ID $SLURM_ARRAY_TASK_MIN "
                     "$SLURM_ARRAY_TASK_MAX $SLURM_ARRAY_TASK_STEP $SLURM_ARRAY_TASK_COUNT")
    for index in ("3", "5", "7"):
        expect(array.wrote(index).split(), [array.id, index, "3", "7", "2", "3"], "variables")


@case
def odd_values(c):
    found = variables(c.sbatch("env -0 >$HERE/env", shell=r"export A=$'x=1 \"y\"\nz %s é' B="))
    expect((found.get("A"), found.get("B")), ('x=1 "y"\nz %s é', ""), "values")


@case(conf="GetEnvTimeout=40",
      each={"all": ("ALL,C=3", "1 2 3"), "some": ("B,C=3", "- 2 3"), "none": ("NONE", "- - -")})
def export(c, option, want):
    job = c.sbatch("echo ${A--} ${B--} ${C--} $SLURM_JOB_ID", f"--export={option}",
                   shell="export A=1 B=2")
    expect(job.ends(), [f"{want} {job.id}"], "output")


@case
def missing_tmpdir_is_made(c):
    job = c.sbatch("stat -c '%n %u %a' $TMPDIR", shell=f"export TMPDIR={c.work}/scratch")
    expect(job.ends(), [f"{c.work}/scratch 65534 700"], "TMPDIR, its owner and its mode")


@case
def unusable_tmpdir_is_replaced(c):
    job = c.sbatch("echo $TMPDIR", f"--export=ALL,TMPDIR={c.home}/scratch")
    expect((job.ends()[-1], (c.home / "scratch").exists()), ("/tmp", False),
           "TMPDIR, and whether it was made in root's folder")


@case
def arguments(c):
    words = ["one", "two words", "", "-x", "$HOME*"]
    job = c.submit("-o", "out", script(c.work / "show", 'printf "[%s]\\n" "$@"'), *words)
    expect(job.ends(), [f"[{word}]" for word in words], "arguments")


@case
def another_interpreter(c):
    (c.work / "perl").write_text("#!/usr/bin/perl -l\nprint for @ARGV\n")
    expect(c.submit("-o", "out", "perl", "p", "q").ends(), ["p", "q"], "output")


@case
def script_is_private_to_its_owner(c):
    job = c.sbatch("echo $0 >$HERE/path; gate")
    path = job.wrote("path").strip()
    expect([c.run("cat", path, user=user).returncode for user in (65534, 1)], [0, 1],
           "exit codes of cat for the owner and for another user")


@case
def large_script_and_environment(c):
    big = script(c.work / "big", "md5sum <$0; env | grep ^BIG | sort | md5sum; exit\n"
                 + "".join(f"# {number:>97}\n" for number in range(30000)))
    shell = ("printf -v v %0200d 7; for n in {1..3000}; do export BIG$n=$v$n; done; "
             "export BIG=$(printf %0100000d 1)")
    want = c.output("bash", "-c", f"{shell}; {big}").splitlines()
    expect(c.submit("-o", "out", big, shell=shell).ends(), want, "checksums")
