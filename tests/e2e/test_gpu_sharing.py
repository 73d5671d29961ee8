"""shard and mps, on devices made by mknod."""
from harness import case, expect, nothing_left, script

from .test_gres import start

FENCED = {"start": False, "cgroup_conf": "ConstrainDevices=yes"}
TWO = "Name=gpu Type=a100 File={home}/dev[0-1]"


def seen_by(c, variable, *requests):
    """The same in the script and in its step."""
    script(c.work / "shares", f"echo ${{{variable}-unset}} ${{SLURM_GPUS_ON_NODE-unset}} $(show)")
    jobs = []
    for options in requests:
        jobs.append(c.sbatch("shares; srun shares; gate", options, shell=f"export {variable}=99"))
        jobs[-1].started()
    for job in jobs:
        job.go()
    seen = [job.ends_once() for job in jobs]
    expect([step for _, step in seen], [own for own, _ in seen], "what the steps see")
    return [own for own, _ in seen]


@case(conf="GresTypes=shard,gpu", node_conf="Gres=gpu:a100:2,shard:7", drover_only=True,
      label="named_first", **FENCED)
@case(conf="GresTypes=gpu,shard", node_conf="Gres=gpu:a100:2,shard:7", **FENCED)
def shards_are_spread_over_the_gpus(c):
    start(c, TWO)
    expect(seen_by(c, "SLURM_SHARDS_ON_NODE", "--gres=shard:4", "--gres=shard:2",
                   "--gres=shard:1", ""),
           ["4 1 0 [123]", "2 1 0 [023]", "1 1 0 [023]", "unset unset unset [23]"], "four jobs")
    nothing_left(c)


@case(conf="GresTypes=gpu,mps\nProlog={home}/prolog", node_conf="Gres=gpu:a100:2,mps:200", **FENCED)
def mps_is_a_percentage_of_its_own_gpu(c):
    script(c.home / "prolog", "echo $CUDA_VISIBLE_DEVICES $CUDA_MPS_ACTIVE_THREAD_PERCENTAGE "
                              f">>{c.work}/prologs")
    start(c, TWO + "\nName=mps Count=200 File={home}/dev1")
    expect(seen_by(c, "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE", "--gres=mps:101", "--gres=mps:1", "-G1"),
           ["50 1 0 [123]", "1 1 0 [123]", "unset 1 0 [023]"], "three jobs")
    expect((c.work / "prologs").read_text().splitlines(), ["1 50", "1 1", "0"], "their prologs")


@case(conf="GresTypes=gpu,shard\n"
           "SelectTypeParameters=CR_Core_Memory,MULTIPLE_SHARING_GRES_PJ",
      node_conf="Gres=gpu:a100:2,shard:8", **FENCED)
def each_task_opens_the_gpu_of_its_shards(c):
    c.needs_release("23.11")
    start(c, TWO)
    lines = c.output("srun", "-l", "-n2", "--tres-per-task=gres/shard:3", "show").splitlines()
    expect(sorted(line[3:] for line in lines), ["0 [023]", "0 [123]"], "the tasks")
