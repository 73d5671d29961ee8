"""Generic resources: registration, variables, binding, and access to devices made by mknod."""
import os
import signal
import stat

from harness import (ROOT, becomes, case, cgroups, contains, expect, lacks, nothing_left, script,
                     skip_unless)

NO_DRIVER = 60  # a major for local use: an open that is let through fails with ENXIO
GPUS = "Name=gpu Type=a100 File={home}/dev[0-3]"
SITE = {"start": False, "conf": "GresTypes=gpu", "node_conf": "Gres=gpu:a100:4"}
FENCED = SITE | {"cgroup_conf": "ConstrainDevices=yes"}


def prepare(c, gres_conf):
    """Jobs get a command `opens`, which prints the devices that it may open, such as [02]."""
    for number in range(4):
        kind = stat.S_IFBLK if number == 3 else stat.S_IFCHR
        os.mknod(c.home / f"dev{number}", kind, os.makedev(NO_DRIVER, number))
        (c.home / f"dev{number}").chmod(0o666)
    if gres_conf:
        (c.home / "gres.conf").write_text(gres_conf.format(home=c.home) + "\n")
    c.env["PATH"] += f":{c.work}"
    script(c.work / "opens", f"echo [$(for n in 0 1 2 3; do cat {c.home}/dev$n 2>&1 | "
                             "grep -q 'not permitted' || printf $n; done)]")
    script(c.work / "show", "echo ${CUDA_VISIBLE_DEVICES-unset} $(opens)")


def start(c, gres_conf=GPUS):
    prepare(c, gres_conf)
    c.start_all()


def by_task(c, options, command="show"):
    overcommit = ["-O"] * ("--gpus-per-task" not in options)  # newer controllers refuse the pair
    lines = c.output("srun", *overcommit, "-l", *options.split(), command).splitlines()
    return [line.partition(": ")[2] for line in sorted(lines)]


def occupy(c, gres):
    job = c.sbatch("gate", f"--gres={gres}")
    job.started()
    return job


@case(**FENCED)
def jobs_and_steps_open_only_their_own(c):
    start(c)
    neighbour = occupy(c, "gpu:1")
    job = c.sbatch("show; echo $SLURM_JOB_GPUS $SLURM_GPUS_ON_NODE; srun show\n"
                   "srun --gres=gpu:1 show; srun --gres=none show\n"
                   "srun --gres=gpu:2 printenv SLURM_STEP_GPUS SLURM_GPUS_ON_NODE", "--gres=gpu:3")
    expect(job.ends_once(), ["0,1,2 [123]", "1,2,3 3", "0,1,2 [123]", "0 [1]", "unset []", "1,2",
                             "2"], "the script and its steps")
    expect(c.sbatch("show", shell="export CUDA_VISIBLE_DEVICES=0").ends_once(), ["unset []"],
           "a job without GPUs")
    neighbour.go()
    neighbour.ends_once()
    nothing_left(c)


@case(label="not_asked", **SITE)
@case(label="no_task_cgroup", **FENCED | {"conf": "GresTypes=gpu\nTaskPlugin=task/affinity"})
def without_constraint_numbers_are_the_nodes(c):
    start(c)
    occupy(c, "gpu:1")
    expect(by_task(c, "-G2"), ["1,2 [0123]"], "a step")
    expect(by_task(c, "-n2 -G3 --gpu-bind=map_gpu:3,1"), ["3 [0123]", "1 [0123]"], "a map")
    expect(by_task(c, "-n2 --gpus-per-task=1"), ["1 [0123]", "2 [0123]"], "one each")
    lacks(c.output("srun", "-G1", "cat", "/proc/self/cgroup"), "devices:.*job_",
          "cgroups")


@case(**FENCED)
def bound_tasks_open_only_their_part(c):
    start(c)
    for options, want in {
            "-n3 -G4 --gpu-bind=map_gpu:3,1": ["0 [3]", "0 [1]", "0 [3]"],
            "-n3 -G4 --gpu-bind=map_gpu:2*2,0": ["0 [2]", "0 [2]", "0 [0]"],
            "-n2 -G4 --gpu-bind=mask_gpu:0xA,0x1": ["0,1 [13]", "0 [0]"],
            "-n3 -G2 --gpu-bind=single:2": ["0 [0]", "0 [0]", "0 [1]"],
            "-n1 -G2 --gpu-bind=map_gpu:1": ["0 [1]" if c.release >= "25.11" else "0,1 [01]"],
            "-n2 --gpus-per-task=2": ["0,1 [01]", "0,1 [23]"],
            "-n2 -G2 --gpu-bind=closest": ["0,1 [01]", "0,1 [01]"]}.items():
        expect(by_task(c, options), want, options)
    nothing_left(c)


@case(**FENCED)
def a_binding_cannot_reach_another_jobs_gpu(c):
    start(c)
    occupy(c, "gpu:2")
    for binding in ("map_gpu:3", "mask_gpu:0xC", "map_gpu:99999"):
        done = c.run("srun", "-O", "-n2", "-G2", f"--gpu-bind={binding}", "opens")
        expect(done.stdout, "[2]\n" * 2, binding)
        contains(done.stderr, "Binding to the first device", binding)


@case(**FENCED | {"conf": "GresTypes=gpu\nSlurmdParameters=config_overrides"})
def closest_follows_the_tasks_cores(c):
    """Each core is made a socket, since newer controllers take only whole sockets in Cores=."""
    shape = "SocketsPerBoard=1 CoresPerSocket=2 ThreadsPerCore=1"
    skip_unless(shape in c.conf.read_text(), "the case is written for two cores of one thread")
    c.conf.write_text(c.conf.read_text().replace(shape, "SocketsPerBoard=2 CoresPerSocket=1"))
    start(c, "Name=gpu Type=a100 File={home}/dev[0-1] Cores=1\n"
             "Name=gpu Type=a100 File={home}/dev[2-3] Cores=0")
    for option in ("--gpu-bind=closest", "--accel-bind=g"):
        expect(by_task(c, f"-n2 -G4 --exclusive --cpu-bind=map_cpu:0,1 {option}"),
               ["0,1 [23]", "0,1 [01]"], option)
    job = c.sbatch("srun -l -O -n4 --cpu-bind=map_cpu:0,1 --gpu-bind=single:1 opens | sort",
                   "--exclusive -G4")
    expect([line[-2] for line in job.ends_once()], list("2031" if c.release >= "23.02" else "2121"),
           "each task's single GPU")


@case(**SITE)
def the_daemon_waits_for_a_device(c):
    prepare(c, GPUS)
    (c.home / "dev2").rename(c.home / "late")
    c.start_munged()
    c.start_controller()
    c.start_node(wait=False)
    c.logged("(?i)waiting.*dev2")
    (c.home / "late").rename(c.home / "dev2")
    c.all_idle()
    expect(by_task(c, "-G4"), ["0,1,2,3 [0123]"], "a step")


@case(**SITE)
def verbose_binding(c):
    start(c)
    done = c.run("srun", "-O", "-n2", "-G3", "--gpu-bind=verbose,mask_gpu:0x6", "true")
    expect(done.stderr, "gpu-bind: usable_gres=0x6; bit_alloc=0x7; local_inx=0; global_list=1,2; "
                        "local_list=1,2\n" * 2, "the report")


@case(**SITE, each={
    "default": ("", ["CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ROCR_VISIBLE_DEVICES",
                     "ZE_AFFINITY_MASK"]),
    "amd": ("Flags=amd_gpu_env", ["ROCR_VISIBLE_DEVICES"]),
    "none": ("Flags=no_gpu_env", [])})
def flags_choose_the_variables(c, flags, names):
    start(c, f"{GPUS} {flags}")
    job = c.sbatch("env | grep -E '^(CUDA|GPU|ROCR|ZE)_' | sort", "-G2")
    expect(job.ends_once(), [f"{name}=0,1" for name in names], "variables")


@case(**FENCED | {"node_conf": "Gres=gpu:big:1,gpu:small:2"})
def types_and_multiple_files(c):
    start(c, "NodeName=n[1-2] Name=gpu Type=small File={home}/dev[0,1]\n"
             "NodeName=n1 Name=gpu Type=big MultipleFiles={home}/dev[2-3]\n"
             "NodeName=n2 Name=gpu Type=big File=/dev/elsewhere")
    expect(by_task(c, "--gres=gpu:big:1"), ["0 [23]"], "the GPU with two files")
    expect(by_task(c, "--gres=gpu:small:2"), ["0,1 [01]"], "the other type")


@case(**FENCED | {"nodes": 2})
def each_node_uses_its_own_share(c):
    start(c)
    c.sbatch("gate", "-w n2 --gres=gpu:2").started()
    job = c.sbatch("srun -l show | sort; srun -N1 -n1 -w n2 show", "-N2 --gres=gpu:1")
    expect(job.ends_once(), ["0: 0 [0]", "1: 0 [2]", "0 [2]"], "two steps")


@case(start=False, conf="GresTypes=bandwidth,licence,gpu",
      node_conf="Gres=bandwidth:lustre:no_consume:4G,licence:2",
      each={"no_file": "", "file": "Name=licence Count=2 Flags=CountOnly\n"
                                   "Name=bandwidth Type=lustre Count=4G Flags=CountOnly"})
def counted_resources(c, gres_conf):
    start(c, gres_conf)
    expect(by_task(c, "--gres=licence:2,bandwidth:1G"), ["unset [0123]"], "a step")


@case(**FENCED | {"conf": "GresTypes=nic", "node_conf": "Gres=nic:2"})
def network_cards(c):
    start(c, "Name=nic File={home}/dev[1-2]")
    job = c.sbatch("echo $SLURM_JOB_NICS $OMPI_MCA_btl_openib_if_include $(opens)", "--gres=nic:1")
    expect(job.ends_once(), ["mlx4_1 mlx4_0 [013]"], "the script")


@case(drover_only=True, **FENCED | {"conf": "GresTypes=fpga", "node_conf": "Gres=fpga:4"})
def any_name_with_files_is_guarded(c):
    start(c, "Name=fpga File={home}/dev[0-3]")
    expect(by_task(c, "--gres=fpga:2"), ["unset [01]"], "a step")


@case(**SITE, each={"too_few": ("Name=gpu Type=a100 File={home}/dev[0-2]", 3), "no_file": ("", 0)})
def missing_gpus_drain_the_node(c, gres_conf, count):
    prepare(c, gres_conf)
    c.start_munged()
    c.start_controller()
    c.start_node(wait=False)
    becomes(lambda: c.output("sinfo", "-h", "-o", "%E").strip(),
            f"gres/gpu count reported lower than configured ({count} < 4)", "the node's reason")


@case(drover_only=True, **FENCED | {"conf": "GresTypes=gpu\nPrologFlags=Contain"})
def the_extern_step_is_constrained(c):
    start(c)
    job = occupy(c, "gpu:1")
    hierarchy = next(h for h in cgroups.hierarchies()
                     if cgroups.is_v2() or "devices" in h.controllers)
    extern = cgroups.of(job.started(), hierarchy).parent / "step_extern"
    expect(c.output("sh", "-c", f"echo $$ >{extern}/cgroup.procs && opens", user=ROOT), "[0]\n",
           "a process that joins it")
    job.go()
    job.ends_once()
    nothing_left(c)


@case(drover_only=True, **FENCED)
def rules_outlast_the_daemon_and_the_shepherd(c):
    start(c)
    job = c.sbatch("gate; opens; srun -O -n2 --gpus-per-task=1 opens | sort", "-G2")
    job.started()
    c.stop("n1", signal.SIGKILL)
    c.kill_shepherd(job.started())
    c.start_node()
    job.go()
    expect(job.ends_once(), ["[01]", "[0]", "[1]"], "the script and a step")
    nothing_left(c)


@case(drover_only=True, **FENCED)
def a_task_epilog_is_constrained(c):
    start(c)
    epilog = script(c.work / "epilog", f"opens >{c.work}/seen$SLURM_PROCID")
    c.output("srun", "-n2", "--gpus-per-task=1", f"--task-epilog={epilog}", "true")
    expect([(c.work / f"seen{rank}").read_text() for rank in (0, 1)], ["[0]\n", "[1]\n"], "epilogs")


@case(drover_only=True, **FENCED)
def nothing_runs_if_devices_cannot_be_denied(c):
    skip_unless(not cgroups.is_v2(), "only v1 has a devices controller to take away")
    prepare(c, GPUS)
    point = next(h.point for h in cgroups.hierarchies() if "devices" in h.controllers)
    c.start_munged()
    c.start_controller()
    c.start("n1", "unshare", "--mount", "sh", "-c", f'umount {point} && exec "$0" -D -N n1',
            c.slurmd())
    c.all_idle()
    done = c.run("srun", "-G1", "opens")
    expect(done.stdout, "", "the output")
    contains(done.stderr, "launch failed", "srun's message")
    c.logged("devices controller is not mounted")


@case(drover_only=True, **SITE | {"node_conf": "Gres=gpu:99999P"})
def the_daemon_refuses_a_count_that_is_too_large(c):
    prepare(c, GPUS)
    done = c.run(c.slurmd(), "-D", "-N", "n1", user=ROOT)
    expect(done.returncode > 0, True, f"whether exit code {done.returncode} is a plain failure")
    contains(done.stderr + c.log(),
             r"slurm\.conf:\d+: Gres=gpu:99999P: the count \S+ is too large", "message")


@case(**FENCED)
def an_external_launcher_has_the_jobs_devices(c):
    c.needs_release("23.11")
    start(c)
    occupy(c, "gpu:1")
    job = c.sbatch("srun --external-launcher sh -c 'show; echo $SLURM_STEP_GPUS'", "--gres=gpu:2")
    expect(job.ends_once(), ["0,1 [12]", "1,2"], "what mpirun's helper sees")


@case(**SITE)
def cpus_per_gpu_decide_the_binding(c):
    """From 23.11 the controller works out the CPUs of each task, and srun passes them on."""
    c.needs_release("23.11")
    skip_unless(len(os.sched_getaffinity(0)) >= 2, "this needs two CPUs")
    start(c)
    job = c.sbatch("srun -n1 --gpus-per-task=1 --cpus-per-gpu=2 --cpu-bind=threads nproc",
                   "-n1 --gpus-per-task=1 --cpus-per-gpu=2")
    expect(job.ends_once(), ["2"], "the task's CPUs")
