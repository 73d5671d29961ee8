"""One soak, from the first job to the summary."""
import contextlib
import os
import time
from concurrent.futures import ThreadPoolExecutor
from signal import SIGTERM

from harness import Failure, until
from harness.checks import SLOW
from harness.system import mount
from harness.tokens import SACK

from . import checker, gauges, outcomes, records, truth
from .chaos import Chaos
from .faults import MESSAGE_TIMEOUT, SLURMD_TIMEOUT, SURVIVOR, fault
from .load import BACKLOG, Load
from .plan import SLOTS

# The short timeouts make the controller repeat a lost message, and notice a node's return, sooner.
SETUP = {"nodes": 3, "accounting": True, "start": False, "cgroup_conf": "MinRAMSpace=8",
         "drover_conf": "JournalMaxSize=1M", "conf": f"""
    AuthInfo=socket={{home}}/munge/socket,cred_expire=30,ttl=30
    Licenses=slot:{SLOTS}
    SchedulerType=sched/builtin
    SchedulerParameters=batch_sched_delay=0,sched_min_interval=100000,sched_interval=1
    MessageTimeout={MESSAGE_TIMEOUT}
    SlurmdTimeout={SLURMD_TIMEOUT}
    SlurmctldTimeout=60
    MinJobAge=10
    Prolog={{home}}/work/site-script
    Epilog={{home}}/work/site-script
    PreemptType=preempt/partition_prio
    PreemptMode=REQUEUE
    PartitionName=urgent Nodes=ALL PriorityTier=2 PreemptMode=OFF
    DebugFlags=Steps
    SlurmctldDebug=verbose
"""}
WARM_UP_JOBS, JOBS_AT_ONCE = 12, 6
LONGEST_CALM = 3  # seconds between faults, should the jobs stall
LONGEST_STANDSTILL = 150  # seconds in which the queue does not change, after the last fault
SHOWN = 10  # of each kind of violation


class Soak:
    def __init__(self, cluster, seed, jobs, faults, seconds, is_mild=False):
        self.cluster, self.seed = cluster, seed
        self.jobs, self.faults, self.seconds = jobs, faults, seconds
        self.load, self.gauges = Load(cluster, seed), gauges.Gauges(cluster)
        self.chaos = Chaos(cluster, self.load)
        self.is_mild, self.submitting = is_mild, True

    def run(self, with_memory=True):
        """Prints the summary, and returns the number of violations. Memory takes half a minute."""
        began = time.monotonic()
        self._start_cluster()
        self._warm_up()
        self._storm(time.monotonic() + self.seconds)
        self._drain()
        leaks, verdicts = self.gauges.leaks(), self._check()
        with_memory = with_memory and not self.cluster.is_sanitized
        for kind, detail in leaks + (self.gauges.growth() if with_memory else []):
            verdicts.findings[kind].append(detail)
        return self._summarize(verdicts, time.monotonic() - began)

    def _start_cluster(self):
        self.cluster.needs_disk()
        for name in ("state", "db"):  # spares Slurm's own programs the wait for a disk
            (self.cluster.home / name).mkdir(exist_ok=True)
            mount("tmpfs", self.cluster.home / name, "tmpfs", options="mode=755")
        with open(self.cluster.home / "slurmdbd.conf", "a") as conf:
            print("CommitDelay=1", file=conf)
        self.cluster.start_munged()
        self.cluster.start_accounting()
        self.cluster.start_controller()
        self.cluster.stop("slurmctld", SIGTERM)  # killed before it has saved all, it cannot start
        self.cluster.start_controller()
        for node in self.cluster.nodes:
            self.chaos.start(node, gauges.PLAIN_HEAP if node == SURVIVOR else {})
            if node == SURVIVOR and self.cluster.setup.tokens:
                self._keep_sack_socket()
        self.cluster.start_all()
        if self.cluster.is_drover():
            self.cluster.needs_witness()  # without it, some faults rightly make a job run again

    def _keep_sack_socket(self):
        """The nodes share /run, where each takes the socket's name. Commands keep to this one."""
        until(lambda: os.path.exists(SACK), "the sack socket")
        os.link(SACK, SACK + ".kept")
        self.cluster.env["SLURM_SACK_SOCKET"] = SACK + ".kept"

    def _warm_up(self):
        """A daemon opens some files only when it first needs them."""
        self.load.submit(WARM_UP_JOBS)
        self._drain()
        self.gauges.note_rest()

    def _submit(self):
        while self.submitting:
            if len(self.load.waiting) < min(BACKLOG, self.jobs / 8):
                self.load.submit(JOBS_AT_ONCE)
            else:
                time.sleep(0.1)

    def _storm(self, deadline):
        """Faults keep pace with the jobs, so that both reach their number together."""
        with ThreadPoolExecutor(32) as pool:
            threads, tried = [pool.submit(self._submit), pool.submit(self._watch)], 0
            last_fault = time.monotonic()
            try:
                while time.monotonic() < deadline and not self._has_had_enough():
                    for thread in [thread for thread in threads if thread.done()]:
                        threads.remove(thread)
                        thread.result()
                    inflicted = len(self.chaos.done) + len(threads) - 2
                    is_due = inflicted < self.faults * len(self.load.truth.jobs) / self.jobs
                    if is_due or time.monotonic() > last_fault + LONGEST_CALM:
                        tried, last_fault = tried + 1, time.monotonic()
                        threads.append(pool.submit(self.chaos.inflict, fault(
                            self.seed, tried, self.cluster.nodes, self.is_mild)))
                    time.sleep(0.2)
            finally:
                self.submitting = False
            for thread in threads:
                thread.result()

    def _has_had_enough(self):
        return len(self.load.truth.jobs) >= self.jobs and len(self.chaos.done) >= self.faults

    def _watch(self):
        while self.submitting or self.load.submitting.locked():
            self._look()

    def _look(self):
        time.sleep(0.5)
        if answered := self.load.look():
            self.load.tidy(self.chaos.controller_deaths)
            self.load.hurry(everyone=not self.submitting)
            self.chaos.resume_nodes()
        return answered

    def _drain(self):
        changed, queue = time.monotonic(), None
        while time.monotonic() < changed + LONGEST_STANDSTILL * SLOW:
            if self._look() and not self.load.queue and not self.load.sruns:
                break
            if queue != (queue := self.load.queue.keys()):
                changed = time.monotonic()
        self.load.truth.catch_up()

    def _evidence(self):
        load, history = self.load, records.history(self.cluster.log("slurmctld"))
        return checker.Evidence(
            plans=load.plans, runs={name: load.truth.runs(name) for name in load.plans},
            records=records.accounts(self.cluster), history=history,
            site_scripts=truth.site_scripts(self.cluster.work), faults=self.chaos.faults(history),
            cancels=load.cancels, accepted=load.accepted, helped=load.helped,
            queued=load.queue.keys() | load.sruns.keys(),
            drained={node for node, state in load.node_states().items() if state.startswith("dr")})

    def _check(self):
        """slurmdbd hears of things a little after the controller, so this tries for a while."""
        verdicts = []

        def is_clean():
            verdicts[:] = [checker.Checker(self._evidence())]
            time.sleep(1)
            return not verdicts[0].findings.keys() & set(outcomes.VIOLATIONS)
        with contextlib.suppress(Failure):
            until(is_clean, "the records", 20)
        return verdicts[0]

    def _summarize(self, verdicts, seconds):
        findings, violations = verdicts.findings, (*outcomes.VIOLATIONS, *gauges.VIOLATIONS)
        (self.cluster.home / "log/findings").write_text("".join(
            f"{kind}: {detail}\n" for kind, details in findings.items() for detail in details))
        print(f"seed {self.seed}, {self.cluster.kinds['n1']} under Slurm {self.cluster.release}: "
              f"{verdicts.load['jobs']} jobs, {verdicts.load['steps']} steps and "
              f"{len(self.chaos.done)} faults in {seconds:.0f} s")
        _table("Faults", self.chaos.tally().most_common())
        moves = [run.script.node != rerun.script.node for runs in verdicts.evidence.runs.values()
                 for run, rerun in zip(runs, runs[1:])]
        print(f"Reruns: {len(moves)}, of which {sum(moves)} on another node. "
              f"Nodes set DOWN: {len(verdicts.downs)}")
        lag = sum(lag.ended - lag.began for lag in self.load.lags)
        print(f"The controller was slow or away for {lag:.0f} s")
        _table("Excuses", [(f"{excuse} (at most {verdicts.ceiling(excuse)})", len(findings[excuse]))
                           for excuse in verdicts.excuses()])
        _table("Violations", [(kind, len(findings[kind])) for kind in violations])
        print(self.gauges)
        for kind in violations:
            for detail in findings[kind][:SHOWN]:
                print(f"seed {self.seed}, {kind}: {detail}")
        return sum(len(findings[kind]) for kind in violations)


def _table(title, rows):
    print(f"{title}:" + ("".join(f"\n{count:7} {kind}" for kind, count in rows) or " none"))
