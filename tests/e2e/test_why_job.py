"""`drover why` gives one answer for a job, on its node or for the whole cluster."""
import json
import signal

from harness import NOBODY, OTHER_USER, case, contains, expect, lacks, nothing_left, script, until

from .steps import sacct

CRASH = """touch $HERE/up$SLURM_PROCID; [ $SLURM_PROCID = 2 ] || exec sleep 300
    until [ -e $HERE/up0 -a -e $HERE/up1 ]; do sleep 0.05; done; kill -SEGV $$"""


def drover(c, *words, user=NOBODY):
    return c.run(c.programs("n1") / "drover", *words, user=user)


def ask_cluster(c, job):
    done = drover(c, "why", "--cluster", job, "--json")
    expect(done.returncode, 0, f"the exit code ({done.stderr})")
    return json.loads(done.stdout)


def cause_of(answer, *names):
    return tuple(answer["cause"][name] for name in names)


def crashed_job(c):
    job = c.sbatch(f"srun --kill-on-bad-exit {script(c.work / 'rank', CRASH)}", "-N3")
    job.outcome()
    return job


@case(drover_only=True, each={
    "the_step_that_failed_the_script": ("srun workload anon 200", "oom", "0"),
    "the_first_of_two": ("srun sh -c 'exit 3'; srun sh -c 'kill -9 $$'", "failed", "0"),
    "not_one_that_the_job_got_over": ("srun sh -c 'exit 3'; srun true; kill -9 $$", "signaled",
                                      "batch")})
def the_cause_is(c, text, verdict, step):
    job = c.sbatch(text, "--mem=64")
    job.outcome()
    answer = c.ask("why", job.id)
    expect((answer["verdict"], *cause_of(answer, "verdict", "step")), (verdict, verdict, step),
           "(the job's verdict, the cause's, its step)")
    told = c.output(*c.cli("why", job.id))
    expect((told.startswith(f"job {job.id}"), told.count("\n  next ")), (True, 1),
           f"(a headline, pieces of advice) in {told}")


@case(drover_only=True)
def a_cancel_is_the_cause_and_not_what_it_killed(c):
    job = c.sbatch("srun sh -c 'exit 3'; srun sh -c 'echo $$ >$HERE/task; exec sleep 300'")
    job.pid("task")
    c.output("scancel", job.id)
    job.outcome()
    answer = c.ask("why", job.id)
    expect(cause_of(answer, "verdict", "step"), ("cancelled", "batch"), "the cause")


@case(drover_only=True)
def advice_does_not_deny_a_kill_that_the_job_got_over(c):
    job = c.sbatch("srun workload anon 200; srun true", "--mem=64")
    job.ends()
    answer = c.ask("why", job.id)
    expect((answer["verdict"], answer["advice"]), ("completed", None), "(verdict, advice)")


@case(drover_only=True)
def a_crash_in_a_handler_of_the_stop_is_not_the_cause(c):
    task = script(c.work / "task", "trap 'kill -ABRT $$' TERM; echo $$ >$HERE/pid; gate & wait")
    job = c.sbatch(f"srun --overlap {task} & trap '' TERM; wait")
    job.pid("pid")
    c.output("scancel", job.id)
    job.outcome()
    expect(cause_of(c.ask("why", job.id), "verdict"), ("cancelled",), "the cause")


@case(drover_only=True)
def advice_covers_what_the_steps_used(c):
    job = c.sbatch("srun workload anon 200", "--mem=2G")
    job.ends()
    answer = c.ask("why", job.id)
    expect(200 << 20 <= answer["peak_bytes"] < 256 << 20, True, f"a peak of {answer['peak_bytes']}")
    contains(answer["advice"], r"--mem=3\d\dM would do", "the advice")
    expect(c.ask("why", f"{job.id}.batch")["advice"], None, "the advice for one step")


@case(drover_only=True)
def the_newest_run_comes_first_and_is_the_answer(c):
    job = c.sbatch('[ -n "$SLURM_RESTART_COUNT" ] && exit 4; gate')
    job.started()
    c.admin("requeue", job.id)
    job.hurry()
    job.ends("FAILED 4:0")
    expect(cause_of(c.ask("why", job.id), "restart", "exit_code"), (1, 4), "the cause")
    contains(c.output(*c.cli("why", job.id)), r"(?s)run 2: failed.*run 2: failed.*run 1: cancelled",
             "the answer")


@case(drover_only=True)
def an_earlier_job_with_the_same_id_is_left_out(c):
    forget = c.save_state()
    first = c.submit("--wrap", "srun sh -c 'exit 3'")
    first.ends("FAILED 3:0")
    started = first.show()["StartTime"]
    forget()
    until(lambda: c.output("date", "+%FT%T", "-d", "2 seconds ago") > started, "a later second")
    job = c.submit("--wrap", "true")
    expect(job.id, first.id, "the job's id")
    job.ends()
    answer = c.ask("why", job.id)
    expect(([step["step"] for step in answer["steps"]], answer["cause"]), (["batch"], None),
           "(steps, cause)")


@case(drover_only=True, conf="Prolog={home}/prolog")
def a_failed_prolog_is_named(c):
    script(c.home / "prolog", "exit 3")
    job = c.sbatch("true")
    until(lambda: "prolog failed" in (c.run(*c.cli("why", job.id)).stdout), "why to say so")


@case(drover_only=True, nodes=3)
def the_cluster_names_the_task_that_failed_first(c):
    job = crashed_job(c)
    expect(cause_of(ask_cluster(c, job.id), "node", "step", "task", "signal"), ("n3", "0", 2, 11),
           "the cause")
    told = drover(c, "why", "--cluster", job.id).stdout
    contains(told, r"cause +step 0 on n3: task 2 was ended by signal 11", "the answer")
    contains(told, r"nodes +n\[1-2\]\n", "the nodes that are alike")
    nothing_left(c)


@case(drover_only=True, nodes=["drover", "stock", "drover"])
def a_stock_node_is_named_and_serves_on(c):
    job = crashed_job(c)
    answer = ask_cluster(c, job.id)
    expect([node.get("code") for node in answer["nodes"]], [None, "not_drover", None], "refusals")
    expect(cause_of(answer, "node"), ("n3",), "the cause")
    contains(drover(c, "why", "--cluster", job.id).stdout, "The cause may lie on n2", "the answer")
    expect(c.output("srun", "-w", "n2", "echo", "alive"), "alive\n", "a step on the stock node")


@case(drover_only=True, nodes=3)
def a_silent_node_is_named(c):
    job = crashed_job(c)
    c.daemons["n2"].send_signal(signal.SIGSTOP)
    answer = ask_cluster(c, job.id)
    c.daemons["n2"].send_signal(signal.SIGCONT)
    expect([node.get("code") for node in answer["nodes"]], [None, "silent", None], "refusals")
    expect(cause_of(answer, "node"), ("n3",), "the cause")


@case(drover_only=True, accounting=True)
def accounting_finds_a_job_that_the_controller_lacks(c):
    forget = c.save_state()
    job = c.sbatch("exit 3")
    job.ends("FAILED 3:0")
    expect(sacct(c, job.id)[0], "FAILED", "the record")
    forget()
    expect(cause_of(ask_cluster(c, job.id), "exit_code"), (3,), "the cause")


@case(drover_only=True)
def the_cluster_refuses_with_the_usual_exit_codes(c):
    job = c.sbatch("exit 3", "-J private-name")
    job.outcome()
    for words, user, code in (([job.id], OTHER_USER, 1), (["9999"], NOBODY, 1),
                              (["1;reboot"], NOBODY, 2), ([job.id, "--socket=x"], NOBODY, 2)):
        done = drover(c, "why", "--cluster", *words, user=user)
        expect(done.returncode, code, f"the exit code for {words} ({done.stderr})")
        lacks(done.stdout + done.stderr, "private-name", "the refusal")
