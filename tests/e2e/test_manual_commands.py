"""The shell blocks of the README and the administrator's manual, run as they are printed."""
import json
import re
import signal

from harness import (NOBODY, OOM, ROOT, Job, becomes, case, contains, expect, lacks, read, script,
                     until)
from harness.gpus import Gpus

from . import pages

PAGES = [pages.TOP / "README.md", *pages.ADMIN]
BLOCKS = {name: text for page in PAGES for name, language, text in pages.blocks(page)
          if language != "text"}

NEEDS_SYSTEMD = "it needs systemd; test_systemd.py runs the service in a virtual machine"
NEEDS_DNF = "it needs dnf, and Enterprise Linux's repositories"
CANNOT_RUN = {
    "README#try-it": "it starts these tests",
    "README#install-it": NEEDS_DNF,
    "install#almalinux-and-rocky-linux-9": NEEDS_DNF,
    "install#debian-and-ubuntu": "it installs on the machine; see test_package.py",
    "install#without-a-package": "it installs on the machine; see test_package.py",
    "install#3-switch-the-services": NEEDS_SYSTEMD,
    "install#upgrade": NEEDS_SYSTEMD,
    "install#2-switch-the-services-back": NEEDS_SYSTEMD,
}
claimed = set()


class Reader:
    """Types blocks into a shell on n1, where the first command that fails ends the block."""

    def __init__(self, c):
        self.c, self.typed = c, set()
        self.env = {"PATH": f"{c.programs()}:{c.env['PATH']}", "SLURMD_NODENAME": "n1"}

    def types(self, name, user=ROOT):
        self.typed.add(name)
        return self.c.output("bash", "-eo", "pipefail", "-c", BLOCKS[name], env=self.env, user=user)

    def starts(self, name):
        """For a block that waits until the case has done something."""
        self.typed.add(name)
        return self.c.popen("bash", "-ec", BLOCKS[name], env=self.env, user=ROOT)

    def sees_the_same(self, name):
        """For a block of one command and its output. Only numbers may differ, and a last line
        "..." stands for the rest."""
        def steady(text):
            return re.sub(r"\d[\d.:-]*( (ms|s|[KMG]iB)\b)?", "N", text)
        self.typed.add(name)
        command, _, shown = BLOCKS[name].removeprefix("$ ").removeprefix("sudo ").partition("\n")
        got = self.c.run("bash", "-c", f"exec 2>&1; {command}", env=self.env, user=ROOT).stdout
        if shown.endswith("\n...\n"):
            got = "".join(got.splitlines(True)[:shown.count("\n") - 1]) + "...\n"
        if steady(got) != steady(shown):
            expect(got, shown, f"the output of {command}")


def runs(*names, conf="", **setup):
    """Declares function(c, reader) a case that must type all of these blocks. Its first job has
    the manual's id, 42."""
    claimed.update(names)

    def declare(function):
        def checked(c):
            reader = Reader(c)
            function(c, reader)
            expect(reader.typed, set(names), "the blocks that were run")
        checked.__name__ = function.__name__
        return case(checked, drover_only=True, conf=f"FirstJobId=42\n{conf}", **setup)
    return declare


@case(start=False, drover_only=True)
def every_block_is_run_or_has_a_reason(c):
    expect(set(BLOCKS) - claimed - set(CANNOT_RUN), set(), "blocks that no case runs")
    expect((claimed | set(CANNOT_RUN)) - set(BLOCKS), set(), "names of blocks that are gone")
    for page in PAGES:
        lacks(pages.prose(page), r"\n\n {4}\S|```|~~~", f"code in {page.name} that is no block")


def switch_to(c, kind):
    """What the blocks with systemctl do."""
    c.stop("n1", signal.SIGTERM)
    c.kinds["n1"] = kind
    c.start_node()


def drains(c, reader, name):
    """The block must wait for a running job. Returns its output."""
    job = c.sbatch("gate; exit 3", "-w n1")
    job.started()
    shell = reader.starts(name)
    until(lambda: shell.poll() is not None or c.node_states()["n1"] == "drng", "a drain")
    expect(shell.poll(), None, "the block's exit code while a job runs")
    job.go()
    job.ends("FAILED 3:0")
    becomes(shell.poll, 0, "the block's exit code")
    return shell.stdout.read()


@runs("install#2-check-and-drain-the-node", "install#4-resume-the-node", "install#1-empty-the-node",
      "install#3-return-the-node-to-service", nodes=["drover", "stock"], start=False)
def a_node_is_converted_and_goes_back(c, reader):
    c.kinds["n1"] = "stock"
    c.start_all()
    drains(c, reader, "install#2-check-and-drain-the-node")
    switch_to(c, "drover")
    contains(reader.types("install#4-resume-the-node"), r"\n43 +root .* hostname\n", "the jobs")
    contains(drains(c, reader, "install#1-empty-the-node"), r"\n +outbox ", "the status")
    c.outbox_empties()
    switch_to(c, "stock")
    reader.types("install#3-return-the-node-to-service")
    c.sbatch("exit 4", "-w n1").ends_once("FAILED 4:0")


@runs("README#drover", "README#try-it:2")
def the_readme_shows_real_output(c, reader):
    train = script(c.work / "train.sh", "exec python3 -c 'bytearray(10**9)'")
    c.submit("--mem=64M", train).ends(OOM)
    c.outbox_empties()
    reader.sees_the_same("README#drover")
    reader.sees_the_same("README#try-it:2")


@runs("troubleshooting#trouble-with-a-node", "troubleshooting#the-node-is-down-or-not-responding")
def a_node_is_examined(c, reader):
    contains(reader.types("troubleshooting#trouble-with-a-node"),
             r"(?s)ok +daemon.*controller +primary", "the doctor's report, and the status")
    c.stop("munged", signal.SIGTERM)
    becomes(lambda: c.ask("status")["munge"]["ok"], False, "whether MUNGE counts as working")
    contains(reader.types("troubleshooting#the-node-is-down-or-not-responding"), "munge",
             "the refusals")


@runs("jobs#trouble-with-a-job", "monitoring#jobs-and-events", "monitoring#metrics",
      "monitoring#your-own-programs")
def a_failed_job_is_examined(c, reader):
    c.sbatch("exec workload anon 100").ends(OOM)
    answers = reader.types("jobs#trouble-with-a-job")  # a newer Slurm tells the job's name
    expect(len(re.findall(r"(?m)^job 42( \(sbatch\))?: out of memory$", answers)), 2, "answers")
    contains(reader.types("monitoring#jobs-and-events"), r"(?s)\n42 .* oom .*the kernel killed",
             "the list, and the events")
    reader.types("monitoring#metrics")
    contains(read(c.work / "drover.prom"), r'steps_ended_total\{verdict="oom"\} 1\n', "the metrics")
    expect(json.loads(reader.types("monitoring#your-own-programs"))["verdict"], "oom", "verdict")


@runs("jobs#find-the-right-size", "jobs#retry-with-more-memory", drover_conf="OomRetry=yes")
def a_job_gets_the_memory_that_it_needs(c, reader):
    expect(reader.types("jobs#find-the-right-size"), "", "the output of a command that fits")
    script(c.work / "job.sh", "workload anon 100 && echo fits in $SLURM_MEM_PER_NODE >size")
    reader.types("jobs#retry-with-more-memory", user=NOBODY)
    job = Job(c, "42", c.work)
    expect(job.wrote("size"), "fits in 128\n", "the run that got through")
    job.ends()


@runs("monitoring#health-check")
def the_health_check_drains_only_an_unfit_node(c, reader):
    reader.types("monitoring#health-check")
    expect(c.node_states(), {"n1": "idle"}, "a fit node")
    (c.spool() / "journal").chmod(0o777)
    reader.types("monitoring#health-check")
    contains(c.output("sinfo", "-ho", "%t %E"), "^drain FAIL spool ", "an unfit one")


@runs("gpus#detection", start=False, conf="GresTypes=gpu", node_conf="Gres=gpu:2")
def detected_gpus_are_printed(c, reader):
    Gpus(c, 2)
    expect(sorted(re.findall(r"File=(\S+)", reader.types("gpus#detection"))),
           ["/dev/nvidia0", "/dev/nvidia1"], "the devices")
