"""Writes a cluster's configuration files."""
import os

from . import cgroups

FIRST_PORT = 17001
REPEATABLE = {"nodename", "partitionname"}

SLURM = """
    ClusterName=test
    SlurmctldHost=primary(127.0.0.1)
    SlurmUser=root
    AuthInfo=socket={home}/munge/socket,cred_expire=30
    StateSaveLocation={home}/state
    SlurmdSpoolDir={home}/spool/%n
    SlurmctldPidFile={home}/controller/pid
    SlurmdPidFile={home}/%n.pid
    SlurmdLogFile={home}/log/%n.log
    ProctrackType=proctrack/cgroup
    TaskPlugin=task/cgroup,task/affinity
    JobAcctGatherType=jobacct_gather/cgroup
    SelectType=select/cons_tres
    SelectTypeParameters=CR_Core_Memory
    SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
    DefMemPerNode=64
    MailProg=/bin/true
    ReturnToService=2
    KillWait=2
    {nodes}
    PartitionName=all Nodes=ALL Default=YES OverSubscribe=FORCE:1000
"""
# Only the backfill scheduler starts a heterogeneous job.
BACKFILL = "SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,bf_interval=1"
ACCOUNTING = """
    AccountingStorageType=accounting_storage/slurmdbd
    AccountingStorageHost=127.0.0.1
    AccountingStoragePass={home}/munge/socket
"""
TOKENS = """
    AuthType=auth/slurm
    CredType=cred/slurm
"""
BACKUP = """
    SlurmctldHost=backup(127.0.0.3)
    CommunicationParameters=NoCtldInAddrAny
    SlurmctldTimeout=10
"""
SLURMDBD = """
    AuthInfo=socket={home}/munge/socket
    DbdHost=localhost
    SlurmUser=root
    PidFile={home}/slurmdbd.pid
    StorageType=accounting_storage/mysql
    StorageHost=127.0.0.1
    StorageUser=root
"""
CGROUP = """
    CgroupPlugin={plugin}
    ConstrainCores=yes
    ConstrainRAMSpace=yes
    ConstrainSwapSpace=yes
"""


def _lines(text):
    return [line.strip() for line in text.splitlines() if line.strip()]


def _key(line):
    return line.partition("=")[0].lower()


def _merge(defaults, changes):
    """A changed key replaces its default line; anything else is added."""
    changed = set(map(_key, _lines(changes))) - REPEATABLE
    kept = [line for line in _lines(defaults) if _key(line) not in changed]
    return "".join(f"{line}\n" for line in kept + _lines(changes))


def write(home, setup, hardware):
    count = len(setup.kinds)
    nodes = (f"NodeName=n[1-{count}] NodeHostname=localhost NodeAddr=127.0.0.1 "
             f"Port=[{FIRST_PORT}-{FIRST_PORT + count - 1}] {hardware} {setup.node_conf}")
    plugin = "cgroup/v2\nIgnoreSystemd=yes" if cgroups.is_v2() else "cgroup/v1"

    def save(name, defaults, changes, mode=0o644):
        text = _merge(defaults.format(home=home, nodes=nodes, plugin=plugin), changes)
        (home / name).write_text(text.replace("{home}", str(home)))
        (home / name).chmod(mode)

    save("slurm.conf", SLURM + ACCOUNTING * setup.accounting + BACKUP * setup.backup
         + TOKENS * setup.tokens, setup.conf)
    if setup.tokens:
        (home / "slurm.key").touch(0o600)
        (home / "slurm.key").write_bytes(os.urandom(1024))
    save("cgroup.conf", CGROUP, setup.cgroup_conf)
    if setup.drover_conf:
        save("drover.conf", "", setup.drover_conf)
    if setup.accounting:
        save("slurmdbd.conf", SLURMDBD, "AuthType=auth/slurm" * setup.tokens, 0o600)
