"""Reboots, power actions and the features that helpers change."""
import signal

from harness import becomes, case, contains, expect, read, script, until

from .test_forgetting import next_second

HELPERS = "NodeFeaturesPlugins=node_features/helpers\nRebootProgram={home}/reboot\n" \
          "ResumeTimeout=600"


def add_helpers(c, setting="echo $1 >$0.now"):
    script(c.home / "reboot", f"echo $1 >{c.work}/rebooted")
    for name, now in [("mode", "whole"), ("pace", "slow")]:
        (c.home / f"{name}.now").write_text(f"{now}\n")
        script(c.home / name, f"if [ $# = 0 ]; then cat $0.now; echo noise; else {setting}; fi")
    flags = " Flags=rebootless" * (c.release >= "24.11")
    (c.home / "helpers.conf").write_text("".join(
        f"Feature={feature} Helper={c.home}/{helper}\n" for feature, helper in
        [("whole", "mode"), ("split", "mode"), ("slow", f"pace{flags}"), ("fast", f"pace{flags}")]))
    c.start_all()


def active(c):
    return sorted(c.show_node()["ActiveFeatures"].split(","))


@case(start=False, conf=HELPERS)
def a_feature_is_set_before_the_reboot(c):
    add_helpers(c)
    becomes(lambda: active(c), ["slow", "whole"], "active features")
    c.sbatch("true", "-C split", user=0)
    becomes(lambda: read(c.work / "rebooted"), "split\n", "RebootProgram's argument")
    expect(read(c.home / "mode.now"), "split\n", "the mode")
    c.stop("n1", signal.SIGTERM)
    next_second()
    c.start_node("n1", "-b")
    becomes(lambda: active(c), ["slow", "split"], "active features after the boot")


@case(start=False, conf=HELPERS)
def a_rebootless_feature_needs_none(c):
    c.needs_release("24.11")
    add_helpers(c)
    c.sbatch("true", "-C fast", user=0)
    becomes(lambda: active(c), ["fast", "whole"], "active features")
    expect(read(c.work / "rebooted"), "", "what RebootProgram wrote")


@case(start=False, conf=HELPERS + "\nReturnToService=0", drover_only=True)
def a_helper_that_fails_sets_the_node_down(c):
    add_helpers(c, "exit 1")
    c.sbatch("true", "-C split", user=0)
    until(lambda: "Failed to set node feature(s): 'split'" in c.admin("show", "node", "n1"),
          "the reason")
    contains(c.show_node()["State"], "DOWN", "the node's state")
    expect(read(c.work / "rebooted"), "", "what RebootProgram wrote")


@case(conf="RebootProgram=/bin/true\nSlurmdParameters=shutdown_on_reboot")
def the_daemon_can_leave_at_a_reboot(c):
    c.admin("reboot", "n1")
    expect(c.wait("n1"), 0, "exit code")


ACTIONS = 'RebootProgram=/bin/false\nResumeProgram=/bin/true\nSuspendProgram=/bin/true\n' \
          'SuspendTime=3600\nPowerAction=other Location=slurmd Program="{home}/act first"\n' \
          'SlurmctldParameters=power_save_interval=1,power_save_min_interval=1'


@case(conf=ACTIONS, start=False, each={
    "reboot": (("reboot", "action=other", "n1"), "n1 first\n"),
    "power_down": (("power", "down", "n1", "action=other"), "n1 first n1\n")})
def a_power_action_runs_on_the_node(c, words, want):
    c.needs_release("26.05")
    script(c.home / "act", f"echo $SLURM_NODE_NAME $* >{c.work}/acted")
    c.start_all()
    c.admin(*words)
    becomes(lambda: read(c.work / "acted"), want, "the node's name and the arguments")
