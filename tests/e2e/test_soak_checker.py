"""The soak's checker, on made-up records. Job 7 is allocated at 0 s, and again at 100 s."""
from harness import OOM, SUCCESS, case, expect
from soak import excuses
from soak.checker import Checker, Evidence
from soak.faults import Fault, Faults
from soak.outcomes import CEILING, CUT, DOWN, LOST, SCRIPTS, STUCK, TWICE, WRONG
from soak.plan import Plan, Step
from soak.records import Event, Record, StepRecord
from soak.step_check import TIMED_OUT
from soak.truth import Part, Run, SiteScript

FINE, OUT_OF_MEMORY = ("exit", 0), ("oom", 0)
REFUSED = ("srun: error: Task launch for StepId=7.0 failed on node n1: Communication connection "
           "failure\nsrun: error: Application launch failed: Communication connection failure\n")
LAUNCHING = "srun: launching StepId=7.0 on host n1, 1 tasks: 0\n"
NO_END = StepRecord(SUCCESS, has_usage=False)  # sacct fills in the job's state
URGENT_JOB = Fault("preempt jobs", None, 0, 50)


def script(ending, at=0, node="n1"):
    """It runs from 1 s to 9 s after its allocation."""
    return Run(Part(at + 1, "7", node, ending and at + 9, ending))


def rerun(node="n1"):
    return script(FINE, 100, node)


def with_step(ending, code, said="", has_task=True, script_ending=FINE):
    """A script with one step of one task. srun runs from 2 s to 5 s, and the task from 3 to 4."""
    run = script(script_ending)
    run.sruns[0] = Part(2, "srun", "n1", said=said)
    if code is not None:
        run.sruns[0].ended, run.sruns[0].ending = 5, ("exit", code)
    if has_task:
        run.tasks[0].append(Part(3, "7.0", "n1", ending and 4, ending))
    return run


def controller_death(saved, accounted=None):
    return Fault("kill slurmctld", None, 10, 11, unsaved=(saved, 10),
                 unaccounted=accounted and (accounted, saved))


def evidence(runs, outcome=SUCCESS, step=None, faults=(), events=(), scripts=None, downs=(),
             copies=1, nodes=None, act="", **more):
    """`step` is the record of the first run's step. `scripts` replaces a prolog and an epilog
    around each run. With `nodes`, each run has those, and its step a task on each."""
    starts = [run.script.began - 1 for run in runs]
    rows = [Record("7", "REQUEUED 0:0", start=start + 0.5) for start in starts[:-1]]
    rows += [Record("7", outcome, start=max(starts, default=0) + 0.5)] if outcome else []
    if step:
        rows[0].steps["7.0"] = StepRecord(step) if isinstance(step, str) else step
    history = [Event(2.5, "step created", step="7.0"), Event(4.5, "step ended", step="7.0"),
               *events]
    around = {}
    for start, run in zip(starts, runs):
        history.append(Event(start, "allocated", nodes or [run.script.node]))
        for node in nodes or [run.script.node]:
            around.setdefault(node, []).extend([SiteScript("prolog", start + 0.1, start + 0.2),
                                                SiteScript("epilog", start + 60, start + 61)])
    step_plan = Step(len(nodes or [1]), ["an act"] * len(nodes or [1]))
    names = [f"j{number}" for number in range(copies)]
    return Evidence(
        {name: Plan(name, "steps", act, [step_plan]) for name in names},
        dict.fromkeys(names, runs), dict.fromkeys(names, rows),
        {"7": sorted(history, key=lambda event: event.time), None: downs},
        {"7": around if scripts is None else {"n1": scripts}}, Faults(faults), **more)


def finds(want, *arguments, **options):
    found = Checker(evidence(*arguments, **options)).findings
    expect(list(found), want, f"findings, which are {list(found.values())}")


@case(start=False)
def verdicts(c):
    finds([], [script(("exit", 3))], "FAILED 3:0")
    finds([], [script(OUT_OF_MEMORY)], OOM)
    finds([WRONG], [script(("exit", 3))], SUCCESS)
    finds([WRONG], [script(("exit", 137))], OOM)
    finds([WRONG], [script(OUT_OF_MEMORY)], "FAILED 0:9")
    finds([CUT], [script(None)], SUCCESS)
    finds([LOST], [], SUCCESS)
    finds([LOST], [], None, accepted={"j0"})
    finds([LOST], [script(FINE)], "RUNNING 0:0")
    finds([STUCK], [script(FINE)], queued={"j0"})

    finds([], [with_step(("signal", 9), 137)], step="CANCELLED 0:9")
    finds([WRONG], [with_step(("exit", 3), 0)], step="FAILED 3:0")
    finds([WRONG], [with_step(("exit", 3), 3)], step=SUCCESS)
    finds([WRONG], [with_step(("exit", 3), 3)], step=StepRecord("FAILED 3:0", has_usage=False))


@case(start=False)
def a_failed_launch_needs_a_fault_on_its_way(c):
    def launch(want, *faults, said=REFUSED):
        finds([want], [with_step(None, 1, said, has_task=False)], faults=faults)
    launch(excuses.NOT_LAUNCHED, Fault("kill daemon", "n1", 1, 3))
    launch(CUT)
    launch(CUT, said="srun: error: Application launch failed: Unspecified error")
    launch(CUT, Fault("kill daemon", "n2", 1, 3))
    launch(CUT, Fault("kill daemon", "n1", 6, 7))
    launch(CUT, Fault("stop slurmctld", None, 1, 3))
    launch(CUT, Fault("stop daemon", "n1", 3, 3.1))
    unchecked = "srun: error: Task launch for StepId=7.0 failed on node n1: Invalid job credential"
    launch(CUT, Fault("kill daemon", "n1", 1, 3), said=unchecked)
    launch(excuses.NOT_LAUNCHED, Fault("kill munged", None, 1, 3), said=unchecked)
    launch(CUT, said="srun: error: Unable to create step for job 7: Socket timed out")


@case(start=False)
def only_the_death_of_munged_interrupts_srun(c):
    def launch(want, fault):
        said = "srun: No step_layout given for pending step for job 7"
        finds([want], [with_step(None, 1, said, has_task=False)], faults=[fault])
    launch(excuses.NOT_CREATED, Fault("kill munged", None, 3, 4))
    launch(CUT, Fault("stop munged", None, 3, 4))
    launch(CUT, Fault("kill munged", None, 0, 4, struck=1))


@case(start=False)
def a_task_that_never_starts_needs_a_blow_at_its_launch(c):
    def launch(want, fault):
        finds([want], [with_step(None, 1, LAUNCHING, has_task=False)], faults=[fault])
    launch(excuses.STILLBORN, Fault("kill shepherds", "n1", 3, 3))
    launch(CUT, Fault("kill shepherds", "n2", 3, 3))
    launch(CUT, Fault("kill daemon, kill shepherds", "n1", 0, 4, struck=1))


@case(start=False)
def srun_is_misled_only_by_word_of_another_job(c):
    def told(want, job):
        said = f"srun: Complete StepId={job}.0+0 received\nsrun: Job step aborted\n"
        finds([want], [with_step(None, 137, said)], step="CANCELLED 0:9",
              faults=[Fault("stop slurmctld", None, 0, 3)])
    told(excuses.MISADDRESSED, 6)
    told(CUT, 7)


@case(start=False)
def a_step_lacks_a_part_only_if_nobody_could_report_it(c):
    """The task on n1 ends well, and the other is on n2."""
    def step(want, other, record, *faults, **more):
        run = with_step(FINE, 1, "" if other else REFUSED.replace("n1", "n2"))
        run.tasks[0] += [Part(3, "7.0", "n2", 4, other)] if other else []
        finds(want, [run], step=record, faults=faults, nodes=["n1", "n2"], **more)
    outage, down = Fault("stop daemon", "n2", 4, 58), [Event(55, "down", ["n2"])]
    step([excuses.DROPPED_STEP], OUT_OF_MEMORY, SUCCESS, outage, downs=down)
    step([WRONG], OUT_OF_MEMORY, "FAILED 3:0", outage, downs=down)
    step([WRONG], OUT_OF_MEMORY, SUCCESS, outage)
    step([WRONG], OUT_OF_MEMORY, SUCCESS, Fault("stop daemon", "n2", 30, 58), downs=down)
    step([WRONG], OUT_OF_MEMORY, SUCCESS, controller_death(saved=4))

    dead = Fault("kill daemon", "n2", 1, 6)
    step([excuses.NOT_LAUNCHED, excuses.UNREPORTED_PART], None, SUCCESS, dead, controller_death(4))
    step([excuses.NOT_LAUNCHED, WRONG], None, SUCCESS, dead)


@case(start=False)
def a_broken_stream_needs_a_double_death(c):
    def step(want, code, fault):
        finds([want], [with_step(None, code)], step="CANCELLED 0:9", faults=[fault])
    step(excuses.BROKEN, 137, Fault("kill daemon, kill shepherds", "n1", 3, 4))
    step(WRONG, 0, Fault("kill daemon, kill shepherds", "n1", 3, 4))
    step(CUT, 137, Fault("kill daemon, kill shepherds", "n2", 3, 4))
    step(CUT, 137, Fault("kill shepherds", "n1", 3, 4))


@case(start=False)
def srun_may_give_0_only_if_its_node_has_no_power(c):
    def step(want, kind, ended=58, said="srun: error: Node failure on n1\n"):
        run = with_step(None, 0, said)
        run.sruns[0].ended = 55
        finds([want], [run], step="CANCELLED 0:102", faults=[Fault(kind, "n1", 3.5, ended)])
    step(excuses.UNTOLD_OF_TASK, "reboot node")
    step(excuses.UNTOLD_OF_TASK, "reboot node", said=TIMED_OUT)
    step(WRONG, "kill daemon", said=TIMED_OUT)
    step(WRONG, "reboot node", ended=10)
    step(WRONG, "reboot node", said="")
    step(WRONG, "stop daemon")
    step(WRONG, "kill daemon, kill shepherds")


@case(start=False)
def a_step_loses_its_status_only_to_a_reboot_as_it_ends(c):
    def step(want, kind, at, record="CANCELLED 0:102"):
        finds([want], [with_step(OUT_OF_MEMORY, 1)], step=record,
              faults=[Fault(kind, "n1", at, at + 1)])
    step(excuses.REBOOTED, "reboot node", 4.1)
    step(WRONG, "reboot node", 4.1, SUCCESS)
    step(WRONG, "reboot node", 50)
    step(WRONG, "kill daemon, kill shepherds", 4.1)


@case(start=False)
def a_node_must_repeat_an_end_that_was_not_saved(c):
    def oom(want, step, death):
        finds([want], [with_step(OUT_OF_MEMORY, 1)], step=step, faults=[death])
    oom(WRONG, SUCCESS, controller_death(saved=4))
    oom(WRONG, NO_END, controller_death(saved=4))
    oom(WRONG, SUCCESS, controller_death(saved=2))
    oom(WRONG, SUCCESS, controller_death(saved=5, accounted=4))
    oom(excuses.FORGOTTEN_STEP, NO_END, controller_death(saved=2))
    oom(excuses.UNACCOUNTED, NO_END, controller_death(saved=5, accounted=4))
    finds([LOST], [script(FINE)], "RUNNING 0:0", events=[Event(9, "ended")],
          faults=[controller_death(saved=4)])


@case(start=False)
def a_missed_launch_reply_excuses_no_result_that_could_have_come(c):
    def twice(want, first, *faults):
        finds([want], [script(first), rerun()], events=[Event(10, "unanswered")], faults=faults)
    twice(TWICE, FINE)
    twice(TWICE, FINE, Fault("stop daemon", "n1", 0, 10))
    twice(TWICE, FINE, Fault("kill munged", None, 0, 2))
    twice(CUT, None)
    twice(excuses.UNANSWERED, None, Fault("stop daemon", "n1", 0, 10))
    twice(excuses.UNANSWERED, FINE, Fault("kill munged", None, 0, 10))


@case(start=False)
def a_forgotten_launch_runs_again_only_elsewhere_or_if_aborted(c):
    death, abort = [controller_death(saved=-1)], [Event(15, "aborted")]
    finds([TWICE], [script(FINE), rerun("n2")])
    finds([TWICE], [script(FINE), rerun("n2")], faults=[controller_death(saved=1)])
    finds([TWICE], [script(FINE), rerun()], faults=death)
    finds([TWICE], [script(FINE), rerun()], faults=death, events=abort)
    finds([excuses.FORGOTTEN_LAUNCH], [script(FINE), rerun("n2")], faults=death)
    finds([excuses.FORGOTTEN_LAUNCH], [script(None), rerun()], faults=death, events=abort)

    def unanswered(want, stopped_at):
        finds([want], [script(FINE), rerun()],
              faults=[*death, Fault("stop daemon", "n1", stopped_at, 41)],
              events=[Event(30, "allocated", ["n1"]), Event(40, "unanswered")])
    unanswered(excuses.UNANSWERED, 30.1)
    unanswered(TWICE, 35)


@case(start=False)
def a_preempted_run_keeps_its_steps(c):
    def preempted(want, first, at=4, faults=(URGENT_JOB,), **more):
        finds(want, [first, rerun()], events=[Event(at, "preempted")], faults=faults, **more)
    cut = with_step(None, None, script_ending=None)
    preempted([excuses.PREEMPTED], cut, step="CANCELLED 0:15")
    preempted([excuses.PREEMPTED, WRONG], cut, step=StepRecord("CANCELLED ", has_usage=False))
    preempted([excuses.PREEMPTED, WRONG], cut, step=SUCCESS)
    preempted([CUT], script(None), faults=[])
    preempted([excuses.PREEMPTED], script(FINE), at=9.1)
    preempted([TWICE], script(FINE), at=49)
    lag = Fault("slow answers", None, 9, 48)
    preempted([excuses.PREEMPTED], script(FINE), at=49, faults=[URGENT_JOB, lag])
    preempted([TWICE], script(FINE), at=49, faults=[lag])


@case(start=False)
def a_result_counts_again_only_if_the_requeue_that_overtook_it_is_forgotten(c):
    def after(want, first, outcome, saved, *events):
        finds([*want, excuses.PREEMPTED], [script(first), script(None, 100, "n2")], outcome,
              events=[Event(9.1, "preempted"), Event(61, "requeued"), *events],
              faults=[URGENT_JOB, Fault("kill slurmctld", None, 106, 107, unsaved=(saved, 106))])
    after([], FINE, SUCCESS, 5)
    after([WRONG], ("exit", 3), SUCCESS, 5)
    after([CUT], None, SUCCESS, 5)
    after([CUT], FINE, SUCCESS, 30)
    after([CUT], FINE, SUCCESS, 5, Event(110, "allocated", ["n2"]))


@case(start=False)
def a_timeout_needs_a_requeue_that_was_not_finished(c):
    def after(want, outcome, node, *events):
        finds([want, excuses.PREEMPTED], [script(None), rerun("n2")], outcome,
              events=[Event(4, "preempted"), *events], downs=[Event(55, "down", [node])],
              faults=[URGENT_JOB, Fault("stop daemon", node, 3, 58)])
    after(excuses.HALF_REQUEUED, "TIMEOUT 0:0", "n1")
    after(WRONG, "FAILED 3:0", "n1")
    after(WRONG, "TIMEOUT 0:0", "n3")
    after(WRONG, "TIMEOUT 0:0", "n1", Event(55, "requeued"))


def findings_with_one_record(runs, step, start, **more):
    """The two runs share a record in sacct."""
    shared = evidence(runs, **more)
    shared.records["j0"] = [Record("7", SUCCESS, {"7.0": step}, start)]
    return list(Checker(shared).findings)


@case(start=False)
def a_node_may_go_down_in_the_millisecond_of_the_next_allocation(c):
    def found(outcome, has_usage=True):
        return findings_with_one_record(
            [with_step(OUT_OF_MEMORY, 1, script_ending=None), rerun("n2")],
            StepRecord(outcome, has_usage), 100,
            events=[Event(6, "preempted")], downs=[Event(100, "down", ["n1"])],
            faults=[URGENT_JOB, Fault("stop daemon", "n1", 5, 103)])
    expect(found(OOM), [excuses.PREEMPTED], "the right record")
    expect(found(SUCCESS), [excuses.PREEMPTED, WRONG], "a wrong one")
    expect(found("CANCELLED ", has_usage=False), [excuses.PREEMPTED, excuses.DROPPED_STEP],
           "one that the controller closed")


@case(start=False)
def a_forgotten_reruns_step_may_have_the_record_of_the_run_before(c):
    def found(saved):
        second = rerun()
        second.sruns[0] = Part(102, "srun", "n1", 105, ("exit", 4))
        second.tasks[0].append(Part(103, "7.0", "n1", 104, ("exit", 4)))
        return findings_with_one_record(
            [with_step(("exit", 3), 3, script_ending=None), second],
            StepRecord("FAILED 3:0"), 0.5,
            events=[Event(6, "preempted"), Event(61, "requeued"),
                    Event(102.5, "step created", step="7.0")],
            faults=[URGENT_JOB, Fault("kill slurmctld", None, 106, 107, unsaved=(saved, 106))])
    expect(found(saved=5), [excuses.PREEMPTED, excuses.FORGOTTEN_STEP], "with no requeue saved")
    expect(found(saved=99), [excuses.PREEMPTED, WRONG], "with the requeue saved")


@case(start=False)
def reboots_and_outages(c):
    finds([excuses.REBOOTED], [script(None), rerun()], faults=[Fault("reboot node", "n1", 5, 6)])
    finds([CUT], [script(None), rerun()], faults=[Fault("reboot node", "n2", 5, 6)])
    finds([TWICE], [script(FINE), rerun()], faults=[Fault("reboot node", "n1", 50, 51)])
    for want, act, node in ((excuses.REBOOTED, "0:oom_child:0", "n1"), (CUT, "0:oom_child:0", "n2"),
                            (CUT, "0:cache:0", "n1")):
        finds([want], [script(None)], OOM, act=act, events=[Event(9, "ended")],
              faults=[Fault("reboot node", node, 5, 6)])

    def down(want, began, ended):
        finds(want, [script(FINE), rerun("n2")], events=[Event(55, "node failed", ["n1"])],
              downs=[Event(55, "down", ["n1"])], faults=[Fault("stop daemon", "n1", began, ended)])
    down([excuses.NODE_DOWN], 8, 58)
    down([TWICE], 45, 58)
    down([TWICE, DOWN], 54, 55)
    finds([DOWN], [script(FINE)], drained={"n1"})


@case(start=False)
def prologs_and_epilogs(c):
    def around(want, *scripts, faults=()):
        finds(want, [script(FINE)], scripts=scripts, faults=faults)
    prolog, epilog = SiteScript("prolog", 0.5, 0.6), SiteScript("epilog", 20, 21)
    around([], prolog, epilog)
    around([SCRIPTS], prolog)
    around([SCRIPTS], epilog)
    around([SCRIPTS], SiteScript("prolog", 0.5, 2), epilog)
    around([SCRIPTS], prolog, SiteScript("epilog", 8, 10))
    around([SCRIPTS], prolog, SiteScript("epilog", 20))
    around([SCRIPTS], SiteScript("prolog", 0.1, 0.2), prolog, epilog)
    again = prolog, SiteScript("epilog", 10), epilog
    around([SCRIPTS], *again)
    around([SCRIPTS], *again, faults=[Fault("kill daemon", "n1", 10, 11)])
    around([excuses.SCRIPT_REPEATED], *again, faults=[Fault("kill shepherds", "n1", 10, 11)])
    around([SCRIPTS], prolog, faults=[controller_death(saved=-1)])


@case(start=False)
def only_a_forgotten_run_shares_its_prolog(c):
    def shared(want, *faults):
        finds(want, [script(None), rerun()], events=[Event(4, "preempted")],
              scripts=[SiteScript("prolog", 0.5, 0.6), SiteScript("epilog", 120, 121)],
              faults=[URGENT_JOB, *faults])
    shared([excuses.PREEMPTED, excuses.SHARED_SCRIPTS], controller_death(saved=-1))
    shared([excuses.PREEMPTED, SCRIPTS], controller_death(saved=1))


@case(start=False)
def only_a_run_whose_end_was_forgotten_has_a_second_pair(c):
    def idle(want, kinds, *faults):
        made = evidence([script(FINE)], nodes=["n1", "n2"], faults=faults)
        made.site_scripts["7"]["n2"] = [
            SiteScript(kind, began, began + 0.1) for kind, began in zip(kinds, (0.5, 1.5, 15, 20))]
        expect(list(Checker(made).findings), [want], "findings")
    pair = ["prolog", "epilog"]
    idle(excuses.REVIVED, pair * 2, controller_death(saved=1))
    idle(SCRIPTS, pair * 2, controller_death(saved=1.8))
    idle(SCRIPTS, pair * 2)
    idle(SCRIPTS, [*pair, "epilog"], controller_death(saved=1))


@case(start=False)
def only_a_node_that_never_heard_of_a_run_may_skip_the_epilog(c):
    def idle(want, on_idle_node, *faults):
        made = evidence([script(FINE)], nodes=["n1", "n2"], faults=faults)
        made.site_scripts["7"]["n2"] = on_idle_node
        expect(list(Checker(made).findings), [want], "findings")
    idle(excuses.NO_TERMINATION, [], controller_death(saved=-1))
    idle(SCRIPTS, [])
    idle(SCRIPTS, [SiteScript("prolog", 2, 3)], controller_death(saved=-1))


@case(start=False)
def an_excuse_over_its_ceiling_is_a_violation(c):
    """Both for too many to one fault, and for too large a share of the load."""
    def launches(want, copies, faults):
        finds(want, [with_step(None, 1, REFUSED, has_task=False)], copies=copies,
              faults=[Fault("kill daemon", "n1", 1, 3) for _ in range(faults)])
    excuse = excuses.NOT_LAUNCHED
    launches([excuse], excuse.per_fault, 1)
    launches([excuse, CEILING], excuse.per_fault + 1, 1)
    launches([excuse], excuse.per_fault + 1, 2)
    launches([excuse, CEILING], 2 * excuse.per_fault, 100)


@case(start=False)
def the_soaks_own_help_needs_a_fault(c):
    helped = {"j0": (excuses.UNSENT_LAUNCH, (8, 14))}
    finds([excuses.UNSENT_LAUNCH], [script(FINE)], helped=helped, faults=[controller_death(1)])
    finds([STUCK], [script(FINE)], helped=helped)

    def left(want, fault):
        finds([want], [script(FINE)], helped={"j0": (excuses.SRUN_LEFT, (0, 9))},
              events=[Event(9, "ended")], faults=[fault])
    left(excuses.SRUN_LEFT, Fault("stop slurmctld", None, 2, 9))
    left(excuses.SRUN_LEFT, controller_death(saved=8))
    left(STUCK, controller_death(saved=9.5))
    left(STUCK, Fault("stop slurmctld", None, 8, 8.1))


@case(start=False)
def an_srun_that_the_soak_ends_is_not_cut_short_by_the_node(c):
    def ended(want, excuse, *faults):
        run = with_step(None, 1, "srun: Job allocation 7 has been revoked", has_task=False)
        finds(want, [run], helped={"j0": (excuse, (8, 14))}, faults=faults)
    ended([excuses.UNTOLD_SRUN], excuses.UNTOLD_SRUN, controller_death(1))
    ended([STUCK], excuses.UNTOLD_SRUN)
    ended([excuses.UNSENT_LAUNCH, CUT], excuses.UNSENT_LAUNCH, controller_death(1))
