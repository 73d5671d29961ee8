"""--container, under runc and under a runtime that only shows what it gets."""
import json
import os
import shutil

from harness import NOBODY, OOM, becomes, case, contains, expect, nothing_left, script
from harness.gpus import cover

SITE = {"start": False, "drover_only": True}


def make_bundle(c, name="bundle"):
    bundle = c.work / name
    for folder in ("bin", "proc", "dev", "tmp"):
        (bundle / "root" / folder).mkdir(parents=True)
    shutil.copy("/bin/busybox", bundle / "root/bin/sh")
    mapping = [{"containerID": 0, "hostID": NOBODY, "size": 1}]
    (bundle / "config.json").write_text(json.dumps({
        "ociVersion": "1.0.2", "root": {"path": "root"},
        "process": {"user": {"uid": 0, "gid": 0}, "cwd": "/", "env": ["IMAGE=own"]},
        "mounts": [{"destination": "/proc", "type": "proc", "source": "proc"},
                   {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"}],
        "linux": {"uidMappings": mapping, "gidMappings": mapping,
                  "namespaces": [{"type": kind} for kind in ("user", "mount", "pid")]}}))
    c.output("chown", "-R", f"{NOBODY}:{NOBODY}", bundle, user=0)
    return f"--container={bundle}"


def start(c, text):
    cover(c, "/tmp").chmod(0o1777)
    (c.home / "oci.conf").write_text(text)
    c.start_all()


def start_with_runc(c, *verbs):
    words = {"Run": "run -b %b", "Create": "create -b %b", "Start": "start", "Query": "state",
             "Kill": "kill -a", "Delete": "delete --force"}
    start(c, "".join(f'RunTime{verb}="runc --rootless=true --root={c.work}/runc {words[verb]} '
                     '%n.%u.%j.%s.%t"\n' for verb in (*verbs, "Query", "Kill", "Delete")))


def is_tidy(c):
    becomes(lambda: os.listdir("/tmp") + os.listdir(c.work / "runc"), [], "what containers left")
    nothing_left(c)


@case(**SITE, each={"run": "Run", "create_and_start": ("Create", "Start")})
def its_status_and_its_oom_kill_are_the_tasks(c, *verbs):
    start_with_runc(c, *verbs)
    bundle = make_bundle(c, "it's a $(bundle)")
    done = c.run("srun", "-n2", bundle, "/bin/sh", "-c", "echo $IMAGE $(id -u); exit 7")
    expect((done.stdout, done.returncode), ("own 0\n" * 2, 7), f"a step ({done.stderr})")
    bundle = make_bundle(c)
    job = c.submit(bundle, "-o", "out", "--wrap", "echo $0; exit 3")
    expect((job.outcome(), job.read()), ("FAILED 3:0", "/tmp/slurm/startup\n"), "a script")
    job = c.submit(bundle, "-o", "out", "--mem=48", "--wrap", "a=a; while :; do a=$a$a; done")
    expect(job.outcome(), OOM, "a script that grows")
    job = c.submit(bundle, "-o", "out", "--wrap",
                   "trap exit TERM; echo up; while :; do sleep 0.1; done")
    becomes(job.read, "up\n", "the output of one that waits")
    c.output("scancel", job.id)
    is_tidy(c)


@case(**SITE, each={"bare": "%b %@", "in_quotes": "'%b' %@"})
def a_users_text_is_never_a_command(c, pattern):
    runtime = script(c.home / "runtime", 'printf "[%s]" "$@" ${HIDDEN-}')
    start(c, f'IgnoreFileConfigJson=true\nRunTimeEnvExclude=^HIDDEN=\n'
             f'RunTimeRun="{runtime} {pattern}"\n')
    text = "a 'b' \"c\" $(touch ran) `touch ran`; \\"
    expect(c.output("srun", f"--container=/{text}", "/bin/echo", text, env={"HIDDEN": "1"}),
           f"[/{text}][/bin/echo][{text}]", "the runtime's arguments")


@case(**SITE)
def a_bundle_is_read_as_its_user(c):
    start_with_runc(c, "Run")
    bundle = make_bundle(c)
    config = c.work / "bundle/config.json"
    for text, mode, words in ((config.read_text(), 0o600, "Permission denied"),
                              ("{\n no", 0o644, r"config\.json:2: "), ("[]", 0o644, "root.path")):
        config.write_text(text)
        os.chown(config, 0, 0)
        config.chmod(mode)
        done = c.run("srun", bundle, "echo", "ran")
        expect((done.stdout, done.returncode), ("", 1), "output and exit code")
        contains(done.stderr, words, "its stderr")
    c.all_idle()
    expect(os.listdir("/tmp"), [], "what the tasks left")


@case(drover_only=True)
def without_oci_conf_nothing_runs_uncontained(c):
    done = c.run("srun", make_bundle(c), "echo", "ran")
    expect((done.stdout, done.returncode), ("", 1), "output and exit code")
    contains(done.stderr, "--container without oci.conf", "its stderr")
