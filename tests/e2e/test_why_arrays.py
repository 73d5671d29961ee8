"""A step's array ids come from its user, so the node does not simply believe them."""
from harness import NOBODY, OTHER_USER, ROOT, case, contains, expect, lacks


def steps_of(c, name, node):
    return [(step["step"], step["uid"]) for step in c.ask("why", name, node=node)["steps"]]


@case(nodes=2, drover_only=True)
def a_step_cannot_pose_as_part_of_an_array(c):
    array = c.sbatch("srun true", "--array=3 -N2")
    array.ends()
    task = f"{array.id}_3"
    expect(steps_of(c, task, "n2"), [("0", NOBODY)], "the task's steps away from its script")

    impostor = c.output("srun", "-N2", "printenv", "SLURM_JOB_ID", user=OTHER_USER,
                        env={"SLURM_ARRAY_JOB_ID": array.id, "SLURM_ARRAY_TASK_ID": "3"}).split()[0]
    expect(steps_of(c, task, "n1"), [("batch", NOBODY), ("0", NOBODY)], "those beside its script")
    contains(c.output(*c.cli("why", task)), rf"step {task}\.0", "n1's answer")
    expect(steps_of(c, task, "n2"), [("0", NOBODY)], "those away from it")
    for node in c.nodes:
        expect(c.ask("why", impostor, node=node)["steps"][0]["array_task"], None, "the claim")
        told = c.output(*c.cli("events", "--json", "--job", task, node=node), user=ROOT)
        contains(told, '"type":"start"', f"the task's events on {node}")
        lacks(told, f'"uid":{OTHER_USER}', f"the task's events on {node}")
    told = c.output(c.programs("n1") / "drover", "why", "--cluster", task, user=ROOT)
    contains(told, rf"step {task}\.0.*\n +nodes +n\[1-2\]", "the cluster's answer")
    lacks(told, rf"step {impostor}\.", "the cluster's answer")
