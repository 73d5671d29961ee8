"""Configuration files as sites type them, and errors that name their place."""
import re

from harness import ROOT, case, contains, expect, lacks, sandbox


def refusal(c, node="n1"):
    """What the daemon says as it declines to start."""
    c.start_munged()
    done = c.run(c.slurmd(), "-D", "-N", node, user=ROOT)
    expect(done.returncode > 0, True, f"whether exit code {done.returncode} is a plain failure")
    return done.stderr + c.log()


def append(path, line):
    """Returns the new line's number."""
    with path.open("a") as file:
        file.write(f"{line}\n")
    return len(path.read_text().splitlines())


@case(start=False, each={"lf": "\n", "crlf": "\r\n"})
def as_sites_type_it(c, newline):
    text = c.conf.read_text()
    node_line = contains(text, r"NodeName=.*Port=\S+ (.*)\n", "slurm.conf")
    (c.home / "nodes.conf").write_text(
        f"nodename=DEFAULT {node_line[1]} \\\n    Weight=5  # all alike\n"
        "NodeName=rack[1-2]node[01-02] NodeHostname=localhost Port=[18001-18004] State=FUTURE\n"
        f'NODENAME=n1 nodehostname=localhost port={c.port()} Feature="fast,new"\n',
        newline=newline)
    text = text.replace(node_line[0], "\n# The nodes, café-style\ninclude nodes.conf\n")
    text = re.sub(r"SlurmdSpoolDir=(\S+)", r'  slurmdspooldir = "\1"\t# local disk', text)
    c.conf.write_text(text, newline=newline)
    c.start_all()
    contains(c.sbatch("echo $0").ends_once()[0], f"^{c.spool()}/", "the script's path")
    lacks(c.log("slurmctld"), "different slurm.conf", "the controller's log")


@case(start=False, conf="GresTypes=gpu", node_conf="Gres=gpu:1 CpuSpecList=9999")
def slips_are_passed_over(c):
    number = append(c.conf, "JobAcctGatherFrequency=task=30s")
    cores = int(contains(c.conf.read_text(), r"CoresPerSocket=(\d+)", "slurm.conf")[1])
    (c.home / "gres.conf").write_text(  # newer controllers take only whole sockets
        f"NodeName=n1\nName=gpu File=/dev/full Links=0 Cores=[0],[0-{cores - 1}]\n")
    c.start_all()
    expect(c.output("srun", "-G1", "printenv", "SLURM_STEP_GPUS"), "0\n", "output")
    if c.is_drover("n1"):
        report = c.run(c.programs() / "drover", "doctor", "-N", "n1", user=ROOT).stdout
        for slip in (f"slurm.conf:{number}: JobAcct", "gres.conf:1: Node", "gres.conf:2: Links"):
            c.logged(slip)
            contains(report, slip, "the doctor's report")


@case(start=False, each={"alias": "vm-7.test vm-7 compute", "canonical_name": "compute vm-7"})
def the_node_is_found_by_another_name_of_the_host(c, names):
    text = c.conf.read_text().replace("NodeHostname=localhost", "NodeHostname=compute")
    c.conf.write_text(text + "NodeName=other NodeHostname=localhost Port=18001 State=FUTURE\n")
    sandbox.replace_file("/etc/hosts", f"127.0.0.1 localhost\n127.0.0.2 {names}\n")
    c.start_munged()
    c.start_controller()
    c.start("n1", "unshare", "--uts", "sh", "-c", f"hostname vm-7; exec {c.slurmd()} -D")
    c.wait_for_node()
    expect(c.output("srun", "printenv", "SLURMD_NODENAME"), "n1\n", "output")


@case(start=False, drover_only=True, each={
    "bad_number": ("slurm.conf", "SlurmdTimeout=soon", "SlurmdTimeout|soon"),
    "no_value": ("slurm.conf", "just some words", "just|="),
    "open_quote": ("slurm.conf", 'SlurmdSpoolDir="/spool', "quot"),
    "bad_range": ("slurm.conf", "NodeName=x[5-", r"x\[5-|bracket"),
    "missing_include": ("slurm.conf", "Include nowhere.conf", "nowhere.conf"),
    "include_loop": ("slurm.conf", "Include slurm.conf", "(?i)includ"),
    "cgroup_conf": ("cgroup.conf", "AllowedRAMSpace=lots", "AllowedRAMSpace|lots"),
    "drover_conf_value": ("drover.conf", "Witness=perhaps", "Witness|perhaps"),
    "drover_conf_key": ("drover.conf", "Wittness=no", "Wittness")})
def an_error_names_file_line_and_cause(c, name, line, cause):
    number = append(c.home / name, line)
    message = contains(refusal(c), rf"{name}(:|,? line ){number}\b(.*)", "message")
    contains(message[2], cause, "the cause")


@case(start=False, drover_only=True)
def an_error_in_an_included_file_names_that_file(c):
    (c.home / "extra.conf").write_text("# first\n\nSlurmdTimeout=soon\n")
    append(c.conf, "Include extra.conf")
    contains(refusal(c), r"extra\.conf(:|,? line )3\b", "message")


@case(start=False, drover_only=True)
def a_node_that_is_not_listed(c):
    contains(refusal(c, "stranger"), "stranger", "message")


@case(start=False, drover_only=True)
def a_missing_file(c):
    c.conf.unlink()
    contains(refusal(c), re.escape(str(c.conf)), "message")


@case(start=False, drover_only=True, conf="AuthType=auth/jwt")
def an_unsupported_setting_is_named(c):
    contains(refusal(c), "auth/jwt|AuthType", "message")
