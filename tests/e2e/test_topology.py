"""SLURM_TOPOLOGY_ADDR, which `--stock` shows to be the same under slurmd."""
from harness import case, expect

TREE = """SwitchName=leaf1 Nodes=n1
SwitchName=leaf2 Nodes=n2 LinkSpeed=10
SwitchName=row1 Switches=leaf1
SwitchName=row2 Switches=leaf1
SwitchName=top Switches=row[1-2],leaf2
"""
YAML = """- topology: spare
  cluster_default: false
  flat: true
- topology: racks
  cluster_default: true
  block:
    block_sizes: [1]
    blocks:
      - {block: b1, nodes: n1}
      - {block: b2, nodes: n2}
"""
SWITCHES = "switch.switch.switch.node"


def addresses(c):
    show = "echo $SLURM_TOPOLOGY_ADDR $SLURM_TOPOLOGY_ADDR_PATTERN"
    c.start_all()
    return c.sbatch(f"{show}; srun sh -c '{show}' | sort -t n -k2", "-N2").ends_once()


@case(nodes=2, start=False, conf="TopologyPlugin=topology/tree")
def an_uneven_tree(c):
    (c.home / "topology.conf").write_text(TREE)
    first, second = f"top.row[1-2].leaf1.n1 {SWITCHES}", f"top..leaf2.n2 {SWITCHES}"
    expect(addresses(c), [first, first, second], "the script's, and the tasks'")


@case(nodes=2, start=False, conf="TopologyPlugin=topology/tree")
def the_default_of_the_yaml_file_wins(c):
    c.needs_release("26.05")
    (c.home / "topology.conf").write_text(TREE)
    (c.home / "topology.yaml").write_text(YAML)
    expect(addresses(c), ["b1.n1 block.node", "b1.n1 block.node", "b2.n2 block.node"], "addresses")
