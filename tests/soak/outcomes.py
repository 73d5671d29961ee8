"""What the checker can find, and how Slurm words an ending."""
from harness import OOM, SUCCESS

WRONG, LOST, STUCK, TWICE, CUT, SCRIPTS, DOWN, CEILING = VIOLATIONS = (
    "wrong verdicts", "lost jobs", "stuck jobs", "second runs after a result", "runs cut short",
    "prologs or epilogs missed, repeated or out of turn", "nodes out of service for no cause",
    "excuses over their ceiling")

SIGNALED = ("CANCELLED 0:15", "CANCELLED 0:9")
NO_STATUS = "CANCELLED 0:102"  # 998, as sacct shows it


def outcome_of(ending, signaled):
    """In sacct's words. It shows exit codes modulo 128."""
    kind, number = ending
    if kind == "oom":
        return OOM
    if kind == "signal":
        return f"{signaled} 0:{number}"
    return f"FAILED {number % 128}:0" if number else SUCCESS


def srun_code_of(ending):
    kind, number = ending
    return {"exit": number, "signal": 128 + number, "oom": 1}[kind]
