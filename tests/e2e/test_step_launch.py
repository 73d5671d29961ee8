"""What srun starts, and how a start fails."""
import re
import shlex

from harness import (NOBODY, ROOT, SUCCESS, alive, becomes, case, contains, expect, lacks,
                     nothing_left, read, script, until)
from harness.config import BACKFILL

from .steps import Step, allocate, lines, no_steps_run, srun

PRINT_RANK = "echo $SLURM_PROCID $SLURM_LOCALID $SLURM_NODEID $SLURMD_NODENAME $SLURM_GTIDS"


@case(nodes=2)
def ranks_follow_the_distribution(c):
    for options, want in {
        "-n3": ["0 0 0 n1 0,1", "1 1 0 n1 0,1", "2 0 1 n2 2"],
        "-n4 -m cyclic": ["0 0 0 n1 0,2", "1 0 1 n2 1,3", "2 1 0 n1 0,2", "3 1 1 n2 1,3"],
    }.items():
        expect(lines(srun(c, f"-N2 -O {options}", PRINT_RANK).stdout), want, options)
    many = c.output("srun", "-N2", "-n64", "-O", "--mem=400", "printenv", "SLURM_PROCID")
    expect(sorted(map(int, many.split())), list(range(64)), "ranks of 64 tasks")
    nothing_left(c)


@case
def a_task_inherits_from_srun_and_not_from_the_daemon(c):
    (c.work / "sub dir").mkdir()
    show = ("umask; ulimit -Sn; pwd; id -u; id -G; echo \"$ODD\"; "
            "grep -E '^Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd")
    got = c.output("bash", "-c", 'umask 027; ulimit -Sn 321; cd "sub dir"; srun bash -c "$0"', show,
                   env={"ODD": "a=b %s\nc"})
    expect(got.splitlines(),
           ["0027", "321", str(c.work / "sub dir"), str(NOBODY), str(NOBODY), "a=b %s", "c",
            f"SigBlk:\t{0:016}", f"SigIgn:\t{0:016}", "0", "1", "2", "3"], "what the task has")
    expect(c.output("srun", "printf", "[%s]", "", "a b", "$x", "%t"), "[][a b][$x][%t]", "argv")
    script(c.work / "sub dir" / "tool", "echo found")
    expect(c.output("srun", "-D", c.work / "sub dir", "./tool"), "found\n", "a relative program")
    expect(c.output("srun", "tool", env={"PATH": f"{c.work}/sub dir:/usr/bin"}), "found\n", "PATH")


@case(nodes=2)
def bad_programs(c):
    (c.work / "data").write_text("text\n")
    (c.work / "junk").write_bytes(b"\x7fELF junk")
    (c.work / "junk").chmod(0o755)
    for program, code, cause in [("missing", 2, "No such file"), ("./data", 13, "Permission"),
                                 ("/tmp", 13, "Permission"), ("./junk", 8, "Exec format")]:
        done = c.run("srun", "-N2", program)
        expect(done.returncode, code, f"exit code for {program}")
        contains(done.stderr, rf"execve\(\): .*{program}: {cause}", "stderr")
    c.all_idle()
    nothing_left(c)


@case(nodes=2)
def bad_directories_and_files(c):
    (c.work / "private").mkdir(0o700)
    (c.work / "private/secret").write_text("secret\n")
    for folder in ("/no/such/folder", c.work / "private"):
        done = c.run("srun", "-D", folder, "pwd")
        expect((done.returncode, done.stdout), (0, "/tmp\n"), f"a step in {folder}")
        contains(done.stderr, f"couldn't chdir to .{folder}.*going to /tmp instead", "stderr")
    for option in ("-o private/out%t", "-e private/err%t", "-l -o private/out%n",
                   "-i private/secret%t", *["-e missing/err%t"] * (c.release < "23.02")):
        done = srun(c, f"-N2 {option}", "touch ran")
        contains(done.stderr, "task 1 launch failed: Slurmd could not connect IO", option)
        if c.is_drover():
            expect(done.returncode, 1, f"srun's exit code with {option}")
        expect((c.work / "ran").exists(), False, f"whether a task ran with {option}")
    expect([path.name for path in (c.work / "private").iterdir()], ["secret"], "root's files")
    c.all_idle()
    nothing_left(c)


@case(drover_only=True, nodes=2, conf="Prolog={home}/prolog", start=False)
def a_step_that_is_stopped_before_it_starts_is_no_failed_launch(c):
    """Such a report could end another srun. This one still needs word of the second task."""
    script(c.home / "prolog",
           f"[ $SLURMD_NODENAME = n1 ] || until [ -e {c.work}/go ]; do sleep 0.05; done")
    c.start_all()
    step = Step(c, "-N2 -K", "gate; exit 3")
    until(lambda: c.ask("status", node="n2")["steps"], "n2 to take the launch")
    step.go()
    until(lambda: "task 1: " in step.err, "srun to hear of the second task")
    (c.work / "go").touch()
    step.ends(3)
    lacks(step.err, "launch failed", "srun's messages")
    expect(step.file("pid1").exists(), False, "whether the second task ran")


@case(nodes=2)
def multi_prog(c):
    (c.work / "programs").write_text(
        "# a comment\n0 echo leader %t\n\n1,3-4\t/bin/echo worker %t \\\noffset %o\n"
        "* printf '%s|%s\\n' 'two words' a\\ b\n")
    expect(lines(c.output("srun", "-N2", "-n5", "-O", "-l", "--multi-prog", "programs")),
           ["0: leader 0", "1: worker 1 offset 0", "2: two words|a b", "3: worker 3 offset 1",
            "4: worker 4 offset 2"], "output")
    (c.work / "programs").write_text("0 echo first\n1 /no/such/program\n")
    done = c.run("srun", "-N2", "--multi-prog", "programs", "more")
    expect((done.returncode, done.stdout), (2, "first more\n"), "with one program missing")


@case(conf="TaskProlog={home}/prolog\nTaskEpilog={home}/epilog")
def task_prolog_and_epilog(c):
    def hook(path, more=""):
        return script(path, f"echo {path.name} $(id -u) >>{c.work}/order$SLURM_PROCID\n{more}")
    hook(c.home / "prolog", 'echo "export A=site $SLURM_PROCID"; echo unset B; echo print hello')
    hook(c.home / "epilog")
    hook(c.work / "before", 'echo "export C=$A, user"; echo noise')
    hook(c.work / "after")
    done = srun(c, f"-n2 -O -l --task-prolog={c.work}/before --task-epilog={c.work}/after",
                'echo task >>order$SLURM_PROCID; echo "$A|${B-gone}|$C"; exit 3', env={"B": "b"})
    expect((done.returncode, lines(done.stdout)),
           (3, ["0: hello", "0: site 0|gone|site 0, user", "1: hello",
                "1: site 1|gone|site 1, user"]), "exit code and output")
    order = [f"prolog {NOBODY}", f"before {NOBODY}", "task", f"after {NOBODY}", f"epilog {NOBODY}"]
    for rank in (0, 1):
        becomes(lambda: read(c.work / f"order{rank}").splitlines(), order, f"rank {rank}'s hooks")
    hook(c.home / "prolog", "exit 1")
    done = srun(c, "", "echo ran")
    expect((done.returncode, done.stdout), (1, ""), "after a prolog that fails")
    c.all_idle()
    nothing_left(c)


@case(nodes=3, conf=BACKFILL)
def heterogeneous(c):
    show = script(c.work / "show", "echo $1 $SLURM_PROCID/$SLURM_NTASKS $SLURM_NODEID "
                                   "$SLURMD_NODENAME $SLURM_JOB_ID $SLURM_STEP_NODELIST; exit $2")
    body = script(c.work / "job", f"srun -l {show} a 0 : {show} b 5 2>/dev/null | sort\n"
                                  f"srun --het-group=1 -l {show} c 0 | sort\n"
                                  f"srun -o rank%t {show} a 0 : -o rank%t {show} b 5 2>/dev/null")
    job = c.submit("-o", "out", "-w", "n1", ":", "-w", "n[2-3]", "-N2", body)
    expect(job.ends("FAILED 5:0"),
           ["0: a 0/3 0 n1 1 n[1-3]", "1: b 1/3 1 n2 1 n[1-3]", "2: b 2/3 2 n3 1 n[1-3]",
            "0: c 0/2 0 n2 1 n[2-3]", "1: c 1/2 1 n3 1 n[2-3]"], "output")
    c.all_idle()
    nothing_left(c)


@case(nodes=2, conf="LaunchParameters=use_interactive_step")
def interactive_step(c):
    done = c.run("script", "-qec", "SHELL=/bin/sh salloc -w n2", "/dev/null", user=ROOT,
                 input="echo on $SLURMD_NODENAME $(tty) $(squeue -hs -o %i) bind=$SLURM_CPU_BIND.\n"
                       "srun printenv SLURM_STEP_ID </dev/null | sed s/^/step-/; exit 4\n")
    contains(done.stdout, r"(?s)on n2 /dev/pts/\d+ 1.interactive bind=\..*step-0", "the session")
    expect(done.returncode, 4, "salloc's exit code")
    c.all_idle()
    nothing_left(c)


@case(nodes=2, conf="PrologFlags=Contain")
def extern_step(c):
    job, inside = allocate(c, "-N2")
    expect(lines(c.output("squeue", "-hs", "-o", "%i")), ["1.batch", "1.extern"], "steps")
    expect(lines(srun(c, f"{inside} -N2", "echo $SLURMD_NODENAME").stdout), c.nodes, "a step")
    expect(c.output("sstat", "-nP", "-o", "NTasks", "-j", "1.extern"), "2\n", "sstat")
    job.go()
    expect(job.ends_once(), [], "output")
    expect(c.output("salloc", "-N2", "true"), "", "an allocation without steps")
    c.all_idle()
    nothing_left(c)


@case(nodes=3)
def a_job_shrinks(c):
    job = c.sbatch("srun -N3 bash -c 'echo $$ >$HERE/$SLURMD_NODENAME; gate' 2>/dev/null\n"
                   "srun printenv SLURMD_NODENAME 2>/dev/null", "-N3")
    dropped = job.pid("n2")
    for node in ("n1", "n3"):
        job.pid(node)
    c.output("scontrol", "update", f"JobId={job.id}", "NodeList=n1,n3")
    until(lambda: not alive(dropped), "the task on the node that was given up to end")
    becomes(lambda: c.node_states()["n2"], "idle", "that node's state")
    job.go()
    expect(sorted(job.ends_once(SUCCESS)), ["n1", "n3"], "the nodes of the next step")
    nothing_left(c)


@case(nodes=2)
def notify(c):
    job = c.sbatch("gate")
    job.started()
    step = Step(c, "-N2", "gate")
    step.pids(2)
    for number, output in [(job.id, job.read), (step.job, lambda: step.err)]:
        c.admin("notify", number, "back in 100%s")
        until(lambda: "back in 100%s" in output(), f"the message to reach job {number}")
    job.go()
    step.go()
    job.ends()
    step.ends()


@case
def steps_in_a_row_and_side_by_side(c):
    job = c.sbatch("for n in {1..20}; do srun true || exit; done\n"
                   "for n in {1..10}; do srun --overlap printenv SLURM_STEP_ID & done; wait",
                   "--mem=200")
    expect(sorted(job.ends_once()), [str(step) for step in range(20, 30)], "output")
    no_steps_run(c)
    nothing_left(c)
    lacks(c.log("slurmctld"), "(?i)error:.*step", "the controller's log")


@case
def binding(c):
    show = "echo $SLURM_PROCID $(taskset -cp $$ | cut -d: -f2) $SLURM_CPU_BIND_TYPE"
    last = int(c.show_node()["CPUTot"]) - 1
    done = srun(c, f"--exclusive -n2 -O --cpu-bind=verbose,map_cpu:{last},0", show)
    expect(lines(done.stdout), [f"0 {last} map_cpu:", "1 0 map_cpu:"], "ranks and their CPUs")
    expect(len(re.findall(r"cpu-bind=MAP  - n1, task  \d  \d \[\d+\]: mask 0x\w+ set\n",
                          done.stderr)), 2, f"the number of reports in {done.stderr!r}")
    if c.release < "24.11":
        done = srun(c, "--exclusive -n2 -O --cpu-bind=rank", show)
        expect(lines(done.stdout), ["0 0 rank", f"1 {min(last, 1)} rank"], "CPUs by rank")
    done = srun(c, f"--exclusive --cpu-bind=map_cpu:{last + 1}", "true")
    contains(done.stderr, "CPU binding outside of job step allocation", "stderr")
    contains(srun(c, "--mem-bind=map_mem:0", "cat /proc/self/numa_maps").stdout, " bind:0 ", "maps")
    nothing_left(c)


@case
def slurmd_debug_tells_of_each_task(c):
    done = c.run("srun", "--slurmd-debug=verbose", "sh", "-c", "echo $$; exit 3", user=ROOT)
    task = rf"task 0 \({int(done.stdout)}\)"
    contains(done.stderr, rf"(?s){task} started 2.*{task} exited with exit code 3\.", "stderr")
    c.all_idle()
    expect(c.run("srun", "true", user=ROOT).stderr, "", "stderr without the option")


@case(conf="TaskEpilog={home}/epilog")
def a_users_task_epilog_has_five_seconds(c):
    script(c.home / "epilog", "echo unseen; echo the site says >&2; exit 2")
    hangs = script(c.work / "hangs", "sleep 600 & echo $! >helper; wait")
    done = c.run("srun", f"--task-epilog={hangs}", "true")
    expect((done.returncode, done.stdout), (0, ""), "exit code and stdout")
    contains(done.stderr, r"error: TaskEpilog failed status=9\nthe site says\n.*error: "
             rf"--task-epilog failed status={2 if c.release > '22.05' else 512}\n", "stderr")
    expect(alive(int(read(c.work / "helper"))), False, "whether the epilog's child is alive")
    contains(c.run("srun", "--task-epilog=/missing", "true").stderr,
             r"execve\(/missing\): No such file" if c.release > "22.05"
             else r"Could not run user task_epilog \[/missing\]: access denied", "stderr")
    nothing_left(c)


@case
def a_task_descends_from_a_slurmstepd(c):
    show = r"tr -d '\0' </proc/$PPID/cmdline; echo; cat /proc/$PPID/comm"
    job = c.sbatch(f"{show}; srun sh -c {shlex.quote(show)}")
    expect(job.ends_once(), [f"slurmstepd: [{job.id}.batch]", "slurmstepd",
                             f"slurmstepd: [{job.id}.0]", "slurmstepd"], "the parents")
