"""Messages that travel down the tree. With TreeWidth=1 each node passes them to the next."""
import signal

from harness import becomes, case, expect, nothing_left

CHAIN = "TreeWidth=1"


@case(label="drover", nodes=4, conf=CHAIN)
@case(label="drover_first", nodes=["drover", "stock"] * 2, conf=CHAIN)
@case(label="stock_first", nodes=["stock", "drover"] * 2, conf=CHAIN)
def a_jobs_end_reaches_every_node(c):
    c.sbatch("exit 2", "-N4").ends_once("FAILED 2:0")
    job = c.sbatch("exec sleep 600", "-N4")
    job.started()
    c.output("scancel", job.id)
    job.ends_once("CANCELLED 0:15")
    c.all_idle()
    nothing_left(c)


@case(nodes=4, conf=CHAIN, each={"in_the_middle": "n2", "at_the_end": "n4"})
def past_a_dead_node(c, dead):
    job = c.sbatch("gate", "-N4")
    job.started()
    c.stop(dead)
    job.go()
    becomes(lambda: [node for node, state in c.node_states().items() if state != "idle"], [dead],
            "the nodes that are not idle", seconds=90)
    c.sbatch("true", f"-N3 --exclude={dead}").ends()


@case(nodes=3, conf=CHAIN)
def a_hung_node_does_not_hang_its_parent(c):
    job = c.sbatch("gate", "-N3")
    job.started()
    c.daemons["n2"].send_signal(signal.SIGSTOP)
    job.go()
    becomes(lambda: c.node_states()["n1"], "idle", "n1", seconds=90)
    expect(c.sbatch("echo served", "-w n1").ends(), ["served"], "output")
