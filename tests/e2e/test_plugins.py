"""SPANK plugins and PAM, and the host that runs them."""
import os
import signal

from harness import (OOM, ROOT, alive, becomes, case, contains, expect, kill, lacks, nothing_left,
                     proc, read, sandbox, script, until)
from harness.gpus import cover
from harness.surroundings import BATCH, EXTERN, Plugin

WAIT = "echo $$ >$HERE/pid; gate"
STEPS = {"script": (f"{WAIT}; exit 7", BATCH), "step": (f"srun bash -c '{WAIT}; exit 7'", "0")}


def start(c, **orders):
    plugin = Plugin(c)
    c.start_all()
    plugin.order(**orders)
    return plugin


def incidents(c, job):
    return [incident["text"] for step in c.ask("why", job.id)["steps"]
            for incident in step["incidents"]]


def is_drained(c):
    until(lambda: c.node_states()["n1"] in ("drain", "drng"), "the node to be drained")
    return c.output("sinfo", "-ho", "%E")


@case(start=False)
def calls_come_in_order_and_under_their_identities(c):
    plugin = start(c)
    done = c.run("srun", "-n2", "--word=a 'b'", "sh", "-c", "echo $WORD; exit $((3+SLURM_PROCID))")
    expect((done.stdout, done.returncode), ("a 'b'\n" * 2, 4), "output and exit code")
    becomes(lambda: plugin.names(job=1, task=-1), [
        "job_prolog", "init", "init_post_opt", "user_init", "exit", "job_epilog"], "the calls")
    for task in (0, 1):
        expect([(call.name, call.uids, call.status) for call in plugin.calls(task=task)
                if call.name != "task_post_fork"],
               [("task_init_privileged", "0/0", "-1"), ("task_init", "65534/65534", "-1"),
                ("task_exit", "0/0", str(3 + task << 8))], f"the calls for task {task}")
    expect(plugin.calls(name="user_init")[0].uids, "0/65534", "the identity in user_init")
    expect(plugin.calls(name="job_epilog")[0].option, "a 'b'", "the option in job_epilog")
    nothing_left(c)


@case(start=False, conf="PrologFlags=Contain")
def the_daemon_and_the_extern_step_have_their_calls(c):
    plugin = start(c)
    c.sbatch("true").ends_once()
    c.all_idle()
    expect(plugin.names(step=EXTERN), ["init", "init_post_opt", "task_post_fork", "exit"], "extern")
    c.stop("n1", signal.SIGTERM)
    expect(plugin.names(job=0), ["start", "slurmd_exit"], "the daemon's calls")


@case(start=False, drover_only=True)
def a_reload_renews_the_daemons_host(c):
    plugin = start(c)
    kill([c.daemons["n1"].pid], signal.SIGHUP)
    becomes(lambda: plugin.names(job=0), ["start", "slurmd_exit", "start"], "the daemon's calls")


@case(start=False, drover_only=True)
def without_plugins_there_is_no_host_and_an_option_is_named(c):
    c.start_all()
    job = c.sbatch("gate")
    job.started()
    expect(c.hosts(), [], "hosts")
    Plugin(c)
    done = c.run("srun", "--word=a", "echo", "ran")
    expect((done.stdout, done.returncode), ("ran\n", 0), "a step with an option")
    contains(done.stderr, "no SPANK plugin on this node has the option --word", "its stderr")


@case(start=False, drover_only=True)
def a_task_gets_no_descriptor_of_the_hosts(c):
    start(c)
    expect(c.output("srun", "-n2", "sh", "-c", "cd /proc/$$/fd; echo *"), "0 1 2 3\n" * 2,
           "descriptors, with that of the listing")


@case(start=False, drover_only=True)
def errors_reach_the_user_as_text(c):
    start(c, user_init="talk", task_init="talk", task_exit="talk", exit="talk")
    job = c.sbatch("true")
    for said in ("\n".join(job.ends_once()), c.run("srun", "true").stderr):
        for call in ("user_init", "task_init", "task_exit"):
            contains(said, rf"error: {call} says \\x1b\[31m", "the step's stderr")
        lacks(said, "error: exit says", "the step's stderr")
    c.logged(": exit says")


@case(start=False, drover_only=True, each={
    f"{order}_in_{call}": (call, order) for call, order in [
        ("init", "fail"), ("user_init", "crash"), ("task_post_fork", "fail"),
        ("task_init_privileged", "crash")]})
def a_failure_before_the_tasks_is_the_nodes(c, call, order):
    start(c, **{call: order})
    for role in ("host", "task"):
        c.deaths.allow(role, signal.SIGSEGV)
    done = c.run("srun", "echo", "ran")
    expect((done.stdout, done.returncode != 0), ("", True), "a step's output, and its failure")
    c.all_idle()
    job = c.sbatch("true")
    contains(is_drained(c), rf"(?=.*test\.so).*in {call}", "the reason")
    becomes(job.state, "PENDING", "the job")
    expect(job.runs(), [], "its runs")
    nothing_left(c)


@case(start=False, each={call: call for call in ("task_init_privileged", "task_init")})
def a_failure_in_a_task_is_the_jobs(c, call):
    start(c, **{call: "fail"})
    job = c.sbatch("true")
    expect((job.outcome(), job.runs()), ("FAILED 1:0", []), "outcome and runs")
    c.all_idle()


@case(start=False, drover_only=True)
def a_launch_that_hangs_can_be_cancelled(c):
    plugin = start(c, user_init="hang")
    c.deaths.allow("host", signal.SIGKILL)
    job = c.sbatch("true")
    until(lambda: plugin.calls(name="user_init"), "the call")
    c.output("scancel", job.id)
    c.all_idle()
    contains(" ".join(incidents(c, job)), "hanging in user_init of test.so", "why")
    nothing_left(c)


@case(start=False, drover_only=True, conf="PrologEpilogTimeout=3", each={
    f"{order}_in_{call}": (call, order) for call in ("task_exit", "exit")
    for order in ("crash", "hang")})
def a_failure_at_the_end_costs_no_result(c, call, order):
    start(c, **{call: order})
    c.deaths.allow("host", signal.SIGSEGV if order == "crash" else signal.SIGKILL)
    job = c.sbatch("srun bash -c 'exit 9'; echo $?; exit 7")
    output = job.ends_once("FAILED 7:0")
    expect("9" in output, True, f"whether the step's status is in {output}")
    contains(output[-1], f"host of its plugins .* in {call} of test.so", "the job's last line")
    expect([text.endswith(f" in {call} of test.so") for text in incidents(c, job)], [True] * 2,
           "what why says of the two steps")
    c.all_idle()
    nothing_left(c)


@case(start=False, drover_only=True, each=STEPS)
def the_host_outlives_daemon_and_shepherd(c, body, step):
    plugin = start(c)
    c.needs_witness()
    job = c.sbatch(body)
    task = job.pid()
    c.stop("n1")
    c.kill_shepherds()
    job.go()
    until(lambda: not alive(task), "the task to end")
    c.start_node()
    job.ends_once("FAILED 7:0")
    c.all_idle()
    expect([(call.name, call.status) for call in plugin.calls(job=job.id, step=step)][-3:],
           [("task_init", "-1"), ("task_exit", str(7 << 8)), ("exit", "-1")], "the last calls")
    nothing_left(c)


@case(start=False, drover_only=True, each=STEPS)
def a_killed_host_is_not_started_again(c, body, step):
    plugin = start(c)
    job = c.sbatch(body)
    job.pid()
    kill([int(plugin.calls(name="init", job=job.id, step=step)[0].pid)])
    job.go()
    job.ends_once("FAILED 7:0")
    expect(incidents(c, job), ["the host of its plugins died"], "why")
    expect(plugin.names(job=job.id, step=step)[-1], "task_init", "the last call")


@case(start=False, drover_only=True)
def an_oom_kill_is_the_tasks_and_spares_the_host(c):
    plugin = start(c)
    job = c.sbatch("exec workload anon 100", "--mem=32")
    job.ends_once(OOM)
    expect([call.status for call in plugin.calls(name="task_exit")], ["9"], "task_exit's status")


@case(start=False, drover_only=True)
def a_plugin_that_cannot_start_stops_only_an_idle_daemon(c):
    plugin = start(c, start="fail")
    job = c.sbatch("gate; exit 7")
    job.started()
    c.stop("n1", signal.SIGTERM)
    c.start_node()
    contains(is_drained(c), "test.so failed in init", "the reason")
    job.go()
    expect(job.outcome(), "FAILED 7:0", "the running job's outcome")
    nothing_left(c)
    c.stop("n1", signal.SIGTERM)
    for journal in (c.spool() / "journal").iterdir():
        journal.unlink()
    plugin.path.unlink()
    done = c.run(c.slurmd(), "-D", "-N", "n1", user=ROOT)
    expect(done.returncode, 1, "the daemon's exit code")
    contains(done.stderr + c.log(), "cannot be loaded: .*test.so", "its last words")


@case(start=False, drover_only=True)
def the_doctor_names_missing_symbols(c):
    def examine():
        checks = c.ask("doctor", "-N", "n1", "--timeout", "5")["checks"]
        return next(check for check in checks if check["name"] == "plugins")
    plugin = Plugin(c, "-DMISSING")
    c.start_munged()
    c.start_controller()
    detail = examine()["detail"]
    for name in ("slurm_never_was", "slurm_nor_this"):
        contains(detail, name, "the doctor")
    if not c.root:  # whose library needs a newer libc
        lacks(detail, "slurm_hostlist_count", "the doctor")
    plugin.path.write_text("text")
    expect(examine()["ok"], False, "the verdict on a file that is no library")
    expect(plugin.calls(), [], "calls")


@case(start=False)
def a_task_epilog_has_what_plugins_gave_the_step(c):
    start(c, init_post_opt="settle")
    epilog = script(c.work / "epilog", f"echo $SETTLED $(ls /mnt) >{c.work}/seen")
    c.output("srun", f"--task-epilog={epilog}", "touch", "/mnt/own")
    expect(read(c.work / "seen"), "yes own\n", "its variable, and the plugin's mount")


@case(start=False, drover_only=True)
def a_task_epilog_stays_in_the_daemons_chroot(c):
    start(c)
    c.stop("n1", signal.SIGTERM)
    (c.home / "jail").mkdir()
    c.start_node(through=["unshare", "--mount", "sh", "-ec",
                          "mount -n --rbind / jail; mount -nt tmpfs tmpfs jail/mnt; "
                          'touch jail/mnt/inside; exec chroot jail "$@"', "sh"])
    epilog = script(c.work / "epilog", f"ls /mnt >{c.work}/seen")
    expect(c.output("srun", f"--task-epilog={epilog}", "ls", "/mnt"), "inside\n", "the task's")
    expect(read(c.work / "seen"), "inside\n", "what the epilog sees in /mnt")


@case(start=False, drover_only=True)
def root_leaves_the_users_folder_and_no_helper_stays(c):
    plugin = start(c, user_init="fork")
    job = c.sbatch("gate")
    job.started()
    host, = (pid for pid in c.hosts() if pid == int(plugin.calls(name="user_init")[0].pid))
    expect((os.readlink(f"/proc/{host}/cwd"), len(c.hosts())), ("/", 2), "its folder, and hosts")
    job.go()
    job.ends_once()
    nothing_left(c)


def use_pam(c):
    log = c.work / "pam"
    (c.home / "limits.conf").write_text("nobody - msgqueue 4096\n")
    note = script(c.home / "note", f"echo $PAM_TYPE $PAM_USER >>{log}; [ ! -e {c.work}/refuse ]")
    (cover(c, "/etc/pam.d") / "slurm").write_text(
        f"auth required pam_permit.so\nsession required pam_exec.so {note}\n"
        f"session required pam_limits.so conf={c.home}/limits.conf\n")
    c.start_all()
    return log


@case(start=False, drover_only=True, conf="UsePAM=1")
def a_pam_session_lasts_as_long_as_its_step(c):
    log = use_pam(c)
    job = c.sbatch("ulimit -q; gate")
    job.started()
    expect(read(log), "open_session nobody\n", "PAM's calls")
    lacks("".join(proc(pid, "maps") for pid in [c.daemons["n1"].pid, *c.shepherds()]), "libpam",
          "the daemon's and the shepherd's memory")
    job.go()
    expect(job.ends_once(), ["4096"], "the limit")
    expect(read(log), "open_session nobody\nclose_session nobody\n", "PAM's calls")
    (c.work / "refuse").touch()
    done = c.run("srun", "echo", "ran")
    expect((done.stdout, done.returncode), ("", 1), "a step that is refused its session")
    contains(done.stderr, "opens no session for nobody", "its stderr")
    becomes(lambda: set(c.hosts()) & set(sandbox.processes()), set(), "hosts")
