"""AutoDetect, with made-up devices and a stand-in for the vendors' libraries."""
import re
import shutil
import signal

from harness import ROOT, becomes, case, contains, expect, lacks, nothing_left, proc, until
from harness.gpus import Gpus, add_devices, cover, gpu_processes, put

SITE = {"start": False, "drover_only": True, "conf": "GresTypes=gpu",
        "cgroup_conf": "ConstrainDevices=yes"}
SHOW = "echo ${CUDA_VISIBLE_DEVICES--} ${ROCR_VISIBLE_DEVICES--} $(opens)"


def seen_by(c, *requests):
    jobs = []
    for options in requests:
        jobs.append(c.sbatch(f"srun bash -c '{SHOW}'; gate", options))
        jobs[-1].started()
    for job in jobs:
        job.go()
    return [job.ends_once()[0] for job in jobs]


def printed(c, flag):
    return c.run(c.slurmd(), flag, "-N", "n1", user=ROOT)


def check(c, name, *options):
    checks = c.ask("doctor", "-N", "n1", *options)["checks"]
    return next(check for check in checks if check["name"] == name)


@case(node_conf="Gres=gpu:a100-sxm:2,gpu:3g.40gb:2", **SITE)
def nvml_orders_by_its_own_numbers_and_names_mig_by_uuid(c):
    Gpus(c, 3, split=True)
    contains(printed(c, "-C").stdout, r"RealMemory=\d+ Gres=gpu:nvidia_a100-sxm4-80gb:2,"
             r"gpu:nvidia_a100_3g.40gb:2\nFound .*nvml.*\nUpTime=", "-C")
    expect(re.findall(r"Type=(\S+) .*File=(\S+).* Links=(\S+)", printed(c, "-G").stdout), [
        ("a100-sxm", "/dev/nvidia2", "-1,4,0"), ("a100-sxm", "/dev/nvidia1", "4,-1,0"),
        *(("3g.40gb", f"/dev/nvidia0,/dev/nvidia-caps/nvidia-cap{n}0,"
                      f"/dev/nvidia-caps/nvidia-cap{n}1", "(null)") for n in (1, 2))], "-G")
    c.start_all()
    first, second = ("GPU-0", "GPU-1") if c.release >= "26.05" else "00"
    expect(seen_by(c, *["--gres=gpu:a100-sxm:1"] * 2, *["--gres=gpu:3g.40gb:1"] * 2, ""), [
        f"{first} - nvidia2", f"{second} - nvidia1", "MIG-100 - nvidia0 nvidia-cap10 nvidia-cap11",
        "MIG-101 - nvidia0 nvidia-cap20 nvidia-cap21", "- -"], "five jobs")
    expect(check(c, "gpus")["ok"], True, "the doctor's verdict")
    becomes(gpu_processes, [], "the processes that hold the cards of an idle node")
    nothing_left(c)


@case(node_conf="Gres=gpu:mi300x:2", each={"rsmi": "rsmi", "full": "FULL"}, **SITE)
def amd_cards_get_their_own_variable(c, method):
    Gpus(c, 2, "rsmi", gres_conf=f"AutoDetect = {method} # all nodes\r\n")
    c.start_all()
    expect(seen_by(c, "-G1", "-G1"), ["- 0 renderD129", "- 0 renderD128"], "two jobs")


def add_driver(c, count):
    add_devices(c, *(f"nvidia{minor}" for minor in range(count)))
    gpus = cover(c, "/proc/driver") / "nvidia/gpus"
    for minor in range(count):
        put(gpus / f"0000:{9 - minor}b:00.0/information",
            f"Model: \t\t Tesla T4\nGPU UUID: \t GPU-{minor}\nDevice Minor: \t {minor}\n")
    return gpus


@case(node_conf="Gres=gpu:2", **SITE)
def a_node_that_loses_a_card_gives_no_step_anothers(c):
    gpus = add_driver(c, 2)
    (c.home / "gres.conf").write_text("AutoDetect=nvidia\n")
    c.start_all()
    expect(seen_by(c, "-G1", "-G1"), ["0 - nvidia0", "0 - nvidia1"], "two jobs")
    job = c.sbatch("gate; srun --gres=none echo plain; srun opens; echo $?", "-G1 --no-requeue")
    job.started()
    c.stop("n1", signal.SIGTERM)
    shutil.rmtree(gpus / "0000:9b:00.0")
    c.start_node()
    becomes(lambda: "lower than configured (1 < 2)" in c.output("sinfo", "-ho", "%E"), True,
            "whether the node is drained")
    contains(c.log(), r"Gres=gpu:2: the node will be drained.* finds gpu:tesla_t4:1", "the log")
    expect(check(c, "gpus")["ok"], False, "the doctor's verdict")
    job.go()
    job.outcome()
    contains(job.read(), r"plain\n(.*\n)*1\n$", "the job's output")
    lacks(job.read(), "nvidia", "the job's output")
    contains(c.output(*c.cli("why", job.id)), "no longer finds all its GPUs", "why")


@case(start=False, drover_only=True, conf="GresTypes=gpu,disk\nMaxNodeCount=4",
      each={"alone": "", "beside_others": "Gres=disk:4"})
def a_new_dynamic_node_has_the_gpus_that_its_release_would(c, settings):
    add_driver(c, 2)
    c.start_all()
    c.start("d1", c.slurmd(), "-D", "-Z", "-N", "d1", "--conf", f"Port=17100 {settings}")
    until(lambda: "idle" in c.output("sinfo", "-hn", "d1", "-o", "%t"), "the node to join")
    want = ["disk:4"] * bool(settings) + ["gpu:tesla_t4:2"] * (c.release >= "26.05")
    expect(sorted(c.output("sinfo", "-hn", "d1", "-o", "%G").strip().split(",")),
           want or ["(null)"], "its resources")
    if c.release < "26.05":
        c.logged("slurm.conf again", "d1")


@case(**SITE)
def a_node_without_gpus_loads_nothing(c):
    Gpus(c, 1).set(fault="crash start")
    c.start_all()
    c.sbatch("srun true").ends_once()
    contains(check(c, "gpus")["detail"], "no library is loaded", "the doctor")
    lacks(proc(c.daemons["n1"].pid, "maps"), "nvidia", "the daemon's memory")


@case(node_conf="Gres=gpu:1", **SITE, each={
    "crash": ("crash", "AutoDetect=nvml crashed"), "refuse": ("refuse", "start: GPU is lost")})
def a_library_that_fails_at_the_first_start_drains_the_node(c, fault, words):
    Gpus(c, 1).set(fault=f"{fault} start")
    c.deaths.allow("gpus", signal.SIGSEGV)
    c.start_munged()
    c.start_controller()
    c.start_node()
    c.logged(words)
    becomes(lambda: "(0 < 1)" in c.output("sinfo", "-ho", "%E"), True, "whether it is drained")
    contains(check(c, "gpus")["detail"], words, "the doctor")
    contains(printed(c, "-C").stderr, words.replace("nvml", "full"), "-C")


@case(node_conf="Gres=gpu:2", **SITE)
def a_library_that_hangs_at_a_restart_costs_no_result_and_no_fence(c):
    gpus = Gpus(c, 2)
    c.start_all()
    job = c.sbatch("gate; srun opens; exit 3", "-G1")
    job.started()
    gpus.set(fault="hang start")
    c.deaths.allow("gpus", signal.SIGKILL)
    c.stop("n1")
    c.start_node()
    c.logged("gave no answer within 10 s, so the GPUs are those last found")
    job.go()
    expect(job.ends_once("FAILED 3:0"), ["nvidia1"], "what its step could open")
    expect(c.sbatch("opens; echo none").ends_once(), ["", "none"], "a job without GPUs")
    contains(check(c, "gpus", "--timeout", "1")["detail"], "no answer within 1 s", "the doctor")
    expect(check(c, "configuration", "--timeout", "1")["ok"], True, "the configuration's check")


@case(node_conf="Gres=gpu:2", **SITE, each={
    "by_file": "AutoDetect=nvml\nName=gpu File=/dev/nvidia[0-1]\n", "full": "AutoDetect=full\n"})
def a_library_that_refuses_at_a_restart_moves_no_card(c, gres_conf):
    gpus = Gpus(c, 2, gres_conf=gres_conf)
    driver = cover(c, "/proc/driver") / "nvidia/gpus"
    for minor in range(2):
        put(driver / f"0000:0{minor}:00.0/information", f"Model: A100\nDevice Minor: {minor}\n")
    c.start_all()
    job = c.sbatch("opens; gate; srun opens", "-G1")
    job.started()
    gpus.set(fault="refuse start")
    c.stop("n1")
    c.start_node()
    job.go()
    expect(job.ends_once(), ["nvidia1"] * 2, "what the script and its later step could open")
