"""--cpu-freq, --gpu-freq and their defaults, on a made-up cpufreq and made-up GPUs."""
import os
import signal
from pathlib import Path

from harness import ROOT, becomes, case, contains, expect, read, until
from harness.gpus import Gpus, put
from harness.system import MS_BIND, bind, mount

USUAL = "ondemand 800000 3000000"
GOVERNORS = "CpuFreqGovernors=OnDemand,Performance,UserSpace,PowerSave"
SHOW = "cat /sys/devices/system/cpu/cpu0/cpufreq/scaling_{governor,min_freq,max_freq}"


def add_cpufreq(c, governors="ondemand performance powersave userspace", listed=True,
                one_clock=False):
    cpus = range(os.cpu_count())
    for cpu in cpus:
        path, real = Path(f"/sys/devices/system/cpu/cpu{cpu}"), c.home / f"real{cpu}"
        files = {"scaling_governor": "ondemand", "scaling_min_freq": 800000,
                 "scaling_max_freq": 3000000, "scaling_cur_freq": 2000000,
                 "scaling_setspeed": "<unsupported>", "scaling_available_governors": governors,
                 "related_cpus": " ".join(map(str, cpus)) if one_clock else cpu}
        if listed:
            files["scaling_available_frequencies"] = "3000000 2400000 1600000 800000 "
        policy = c.home / f"policy{0 if one_clock else cpu}"
        for name, text in files.items():
            put(policy / name, f"{text}\n")
        folder = c.home / f"cpu{cpu}"
        folder.mkdir()
        real.mkdir()
        bind(path, real)
        for entry in real.iterdir():
            if entry.name != "cpufreq":
                (folder / entry.name).symlink_to(entry)
        (folder / "cpufreq").symlink_to(policy)
        mount(folder, path, flags=MS_BIND)


def clock(c, cpu=0):
    return " ".join(read(c.home / f"policy{cpu}/scaling_{name}").strip()
                    for name in ("governor", "min_freq", "max_freq"))


def during(c, option):
    return " ".join(c.output("srun", "--exclusive", *option.split(), "bash", "-c", SHOW).split())


@case(start=False, conf=GOVERNORS)
def a_step_has_its_cpu_frequency_and_gives_it_back(c):
    add_cpufreq(c)
    c.start_all()
    for option, want in {"Performance": "performance 800000 3000000",
                         "1600000-2400000:PowerSave": "powersave 1600000 2400000",
                         "low-medium:OnDemand": "ondemand 800000 1600000"}.items():
        expect(during(c, f"--cpu-freq={option}"), want, option)
        becomes(lambda: clock(c), USUAL, f"the CPU after {option}")
    expect(c.output("srun", "--exclusive", "--cpu-freq=2000000", "cat",
                    c.home / "policy0/scaling_setspeed"), "2400000\n", "one speed, rounded up")
    becomes(lambda: clock(c), USUAL, "the CPU afterwards")


@case(start=False, drover_only=True)
def without_the_userspace_governor_the_limits_hold_one_speed(c):
    add_cpufreq(c, "performance ondemand", listed=False)
    c.start_all()
    expect(during(c, "--cpu-freq=low"), "ondemand 800000 800000", "the lowest")
    expect(during(c, "--cpu-freq=high"), "ondemand 3000000 3000000", "the highest")
    becomes(lambda: clock(c), USUAL, "the CPU afterwards")


@case(start=False, conf="CpuFreqDef=Performance")
def the_default_governor_is_for_steps_and_not_for_scripts(c):
    add_cpufreq(c)
    c.start_all()
    job = c.sbatch(f"{SHOW}; srun {SHOW}", "--exclusive")
    expect(job.ends_once()[::3], ["ondemand", "performance"], "the script and its step")
    becomes(lambda: clock(c), USUAL, "the CPU afterwards")


@case(start=False, drover_only=True, conf=GOVERNORS)
def the_newest_step_decides_and_the_last_puts_back(c):
    add_cpufreq(c, one_clock=True)
    c.start_all()
    jobs = []
    for governor in ("Performance", "PowerSave"):
        jobs.append(c.sbatch("srun bash -c 'echo >$HERE/up; gate'", f"--cpu-freq={governor}"))
        jobs[-1].wrote("up")
        expect(clock(c).split()[0], governor.lower(), "the governor")
    for job, want in zip(reversed(jobs), ("performance", "ondemand")):
        job.go()
        job.ends_once()
        becomes(lambda: clock(c).split()[0], want, "the governor")


@case(drover_only=True)
def a_user_is_told_of_a_frequency_that_cannot_be_set(c):
    if Path("/sys/devices/system/cpu/cpu0/cpufreq").exists():
        for cpu in range(os.cpu_count()):
            mount("tmpfs", f"/sys/devices/system/cpu/cpu{cpu}/cpufreq", "tmpfs")
    done = c.run("srun", "--cpu-freq=Performance", "echo", "ran")
    expect(done.stdout, "ran\n", "its output")
    contains(done.stderr, "the CPU frequency is not set: .* no cpufreq driver", "its stderr")


@case(start=False, drover_only=True)
def a_governor_that_the_site_forbids_is_refused(c):
    add_cpufreq(c)
    c.start_all()
    own = c.work / "own.conf"
    own.write_text(f"{c.conf.read_text()}{GOVERNORS}\n")
    done = c.run("srun", "--cpu-freq=PowerSave", "echo", "ran", env={"SLURM_CONF": str(own)})
    expect((done.stdout, clock(c)), ("", USUAL), "its output, and the CPU")
    contains(done.stderr, "a governor that CpuFreqGovernors lacks", "its stderr")


GPU_SITE = {"start": False, "drover_only": True, "conf": "GresTypes=gpu", "node_conf": "Gres=gpu:2"}


@case(**GPU_SITE, each={
    "application_clocks": ("nvml", {}, "800 900", "memory_freq:800,graphics_freq:900"),
    "locked_clocks": ("nvml", {"locks": 1}, "locked 900-900", "memory_freq:800,graphics_freq:900"),
    "rsmi": ("rsmi", {}, "mask 2", "memory_freq:500,graphics_freq:1200")})
def a_step_has_its_gpu_frequency_and_gives_it_back(c, method, files, want, told):
    gpus = Gpus(c, 2, method)
    gpus.set(**files)
    c.start_all()
    done = c.run("srun", "-G1", "--gpu-freq=700,memory=low,verbose", "cat", gpus.folder / "clocks0")
    expect((done.stdout, done.stderr), (want, f"GpuFreq={told}\n"), "the step")
    becomes(lambda: gpus.clocks(0), "default", "its GPU afterwards")
    expect(gpus.clocks(1), "", "the other GPU")


@case(**GPU_SITE | {"conf": "GresTypes=gpu\nGpuFreqDef=highm1,memory=low"})
def the_default_gpu_frequency_follows_the_release(c):
    gpus = Gpus(c, 2)
    gpus.set(clocks0="untouched")
    c.start_all()
    show = ("cat", gpus.folder / "clocks0")
    expect(c.output("srun", "-G1", *show), "800 1200" if c.release >= "23.11" else "untouched",
           "a step that asks for nothing")
    expect(c.output("srun", "-G1", "--gpu-freq=medium", *show), "800 1200", "one that asks")


@case(**GPU_SITE, each={"while_it_runs": False, "over_its_end": True})
def frequencies_are_put_back_after_a_crash(c, ends_meanwhile):
    gpus = Gpus(c, 2)
    add_cpufreq(c)
    c.start_all()
    job = c.sbatch("srun bash -c 'echo $$ >$HERE/pid; gate'",
                   "--exclusive -G1 --gpu-freq=low --cpu-freq=low")
    task = job.pid()
    c.kill_node_software()
    if ends_meanwhile:
        job.go()
        until(lambda: not read(f"/proc/{task}/cmdline"), "the task to end")
    c.start_node()
    if not ends_meanwhile:
        becomes(lambda: (gpus.clocks(0), clock(c)), ("1600 300", "userspace 800000 800000"),
                "the frequencies under the new daemon")
        job.go()
    becomes(lambda: (gpus.clocks(0), clock(c)), ("default", USUAL), "the frequencies afterwards")
    becomes(lambda: os.listdir("/run/drover/n1/clocks"), [], "what is left to put back")


@case(**GPU_SITE)
def a_library_that_crashes_on_clocks_is_asked_until_they_are_back(c):
    gpus = Gpus(c, 2)
    c.start_all()
    c.deaths.allow("gpus", signal.SIGSEGV)
    job = c.sbatch("srun bash -c 'echo >$HERE/up; gate'", "-G1 --gpu-freq=low")
    job.wrote("up")
    gpus.set(fault="crash clocks")
    done = c.run("srun", "-G1", "--gpu-freq=low", "echo", "ran")
    expect(done.stdout, "ran\n", "a step on the other GPU")
    contains(done.stderr, "the GPU frequency is not set: .* crashed", "its stderr")
    job.go()
    job.ends_once()
    expect(gpus.clocks(0), "1600 300", "the first GPU")
    gpus.set(fault="")
    becomes(lambda: gpus.clocks(0), "default", "the first GPU, once the library works", 60)


@case(start=False, drover_only=True, conf=GOVERNORS)
def a_suspended_step_gives_its_frequency_up(c):
    add_cpufreq(c)
    c.start_all()
    job = c.sbatch("srun bash -c 'echo >$HERE/up; gate'", "--exclusive --cpu-freq=PowerSave")
    job.wrote("up")
    for command, want in (("suspend", "ondemand"), ("resume", "powersave")):
        c.output("scontrol", command, job.id, user=ROOT)
        becomes(lambda: clock(c).split()[0], want, f"the governor after {command}")


@case(start=False, drover_only=True, conf=GOVERNORS)
def a_cpu_is_put_back_once_it_can_be(c):
    add_cpufreq(c)
    c.start_all()
    job = c.sbatch("srun bash -c 'echo >$HERE/up; gate'", "--exclusive --cpu-freq=PowerSave")
    job.wrote("up")
    note = Path("/run/drover/n1/clocks/cpu0.scaling_governor")
    original = note.read_text()
    note.unlink()
    note.symlink_to(note)
    job.go()
    c.logged("not put back yet")
    put(note, original)
    becomes(lambda: clock(c), USUAL, "the CPU once its note can be read")
