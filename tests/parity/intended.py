"""The differences that drover means to have. One that harms a job or a site is to be mended."""
from .compare import Row, Seen

NONE = r"\(none\)"
NO_LIMIT = "9223372036854771712"
OLDER, NEWER = "22.05 24.11", "24.11 26.05"


def only_stock(what, **where):
    return Seen(what, drover=NONE, **where)


def only_drover(what, **where):
    return Seen(what, stock=NONE, **where)


ROWS = [
    # Processes and cgroups
    Row("A node's tasks share the process group of the first", "Each task leads its own",
        "A task's `kill 0` cannot end its neighbours",
        Seen("process group", "another's", "its own", who="task [1-9]")),
    Row("A task's own cgroup has no memory limit, and `MemorySwappiness` stops at the job's",
        "It has the step's limit and the site's swappiness", "Runtimes read only their own cgroup",
        Seen(r"memory\.(memsw\.)?limit_in_bytes of own cgroup", NO_LIMIT, "the step's"),
        Seen("memory.swappiness of (own|step) cgroup", "60", "10", probe=r"tuned\..*")),
    Row("On cgroup v1, `task_N` counts through the step in some hierarchies",
        "It counts on the node", "One name serves all hierarchies",
        Seen("cgroup (cpuacct|memory)", r".*/slurm_n2/.*/task_\d", r".*/slurm_n2/.*/task_\d",
             who="task [1-9]"),
        Seen("cgroup (cpuacct|memory)", r".*/step_0/task_\d", r".*/step_0/task_\d",
             probe=r"steps\.(cyclic|arbitrary)")),
    Row("On cgroup v1, each task has a `devices` cgroup, and from 24.11 a `cpuset`",
        "It is in the step's, and has a `devices` cgroup only if a device is denied it",
        "The limits are the same",
        Seen("cgroup devices", r".*/step_\w+/task_\d", r".*/(step_\w+|devices)",
             probe=r"gpus\..*"),
        Seen("cgroup cpuset", r".*/step_\w+/task_\d", r".*/step_\w+", releases=NEWER)),
    Row("With no cgroup plugin, jobs have no cgroups", "They have them, with no limits",
        "drover finds, signals and measures a job by its cgroup",
        Seen("cgroup (cpuacct|freezer|memory)", r"/sys/fs/cgroup/\w+", probe=r"loose\..*"),
        only_drover(r"memory\.\S+ of (job|step) cgroup", drover=f"{NO_LIMIT}|60",
                    probe=r"loose\..*")),
    Row("A batch script's copy is `jobID/slurm_script` in the spool", "It is under `scripts/`",
        "Two runs of a job, or two jobs with one id, can be on the node at once",
        Seen("arguments", r".*/job\d+/slurm_script .*", r".*/scripts/{name}/slurm_script .*")),

    # Variables
    Row("Only a node's first task gets a missing `TMPDIR`", "Every task does",
        "The ranks of a step agree", only_drover("variable TMPDIR", drover="/tmp")),
    Row("A login environment comes through `su`, with PAM's `MAIL` and the home as `PWD`",
        "It has neither", "drover opens no PAM session, and the job does not start in the home",
        only_stock("variable (MAIL|PWD)", probe=r"batch\.export_\w+")),
    Row("Under `ConstrainDevices`, a bound task's `SLURM_STEP_GPUS` counts from the step's first "
        "GPU. It also gets `SLURMD_TRES_BIND`",
        "It has the node's numbers of the task's GPUs, as does `--gpu-bind=verbose`",
        "It names the task's devices; the other variable is internal to `slurmd`",
        Seen("variable SLURM_STEP_GPUS", r"[\d,]+", r"[\d,]+",
             probe=r"gpus\.(bind_.*|step_by_task)"),
        Seen("line gpu-bind: .*", probe=r"gpus\.bind_map"),
        only_stock("variable SLURMD_TRES_BIND")),
    Row("A task epilog lacks some of its task's variables, and from 24.11 has `SLURM_JOB_GID=0`",
        "It has them all", "It can tell which task it follows",
        only_drover("variable SLURM_(CPUS_ON_NODE|GTIDS|TASK_PID|STEP_?ID|CPU_BIND.*"
                    "|JOB_(GID|.*_TIME|SLUID))", who=r"task-epilog\..*"),
        Seen("variable SLURM_JOB_GID", "0", "65534", who=r"task-epilog\..*", releases=NEWER)),
    Row("In 22.05, a prolog and an epilog lack `SLURM_JOB_NODELIST`", "They have it",
        "The manual and later releases have it",
        only_drover("variable SLURM_JOB_NODELIST", who=r"(pro|epi)log\..*", releases="22.05")),
    Row("A prolog and an epilog start in the daemon's working folder", "They start in `/`",
        "That folder depends on how the daemon was started",
        Seen(r"variable \(folder\)", "{home}", "/", who=r"(pro|epi)log\..*")),
    Row("In 22.05, `sacct` misses the memory of a task on the step's second node", "It counts it",
        "So do later releases",
        Seen("s(acct|stat) (Ave|Max)RSS(Node|Task)?", probe=r"endings\.usage_of_two_nodes",
             releases="22.05")),
    Row("With no energy plugin, `TRESUsage` fields have `energy=0`", "They leave energy out",
        "It is not measured",
        *(Seen(f"s(acct|stat) TRESUsage{way}\\w+", stock, stock.replace("energy ", ""))
          for way, stock in {"In": "cpu energy fs/disk mem pages vmem",
                             "Out": "energy fs/disk"}.items())),

    # Failures and messages
    Row("From 24.11, a prolog that fails under `PrologFlags=Alloc` leaves the exit code `0:54`",
        "The requeued job's exit code stays `0:0`",
        "The report that carries the code would also release the job's launch",
        Seen("ExitCode|variable SLURM_JOB_EXIT_CODE2?", "0:54|4022", "0:0|0",
             probe=r"contain\.prolog_fails", releases=NEWER)),
    Row("In 22.05, a failed prolog leaves a line in the job's output", "It makes no file",
        "The job is requeued, and later releases make none",
        only_stock("file|line Error running slurm prolog: 3", probe=r"scripts\.prolog_fails",
                   releases="22.05")),
    Row("A step whose files cannot be opened can end as `COMPLETED`", "It fails, and says why",
        "No task has run",
        Seen("JobState|ExitCode|Reason|exit code", "COMPLETED|0:0|None|0",
             "FAILED|1:0|NonZeroExitCode|1", probe=r"slips\.task_no_(input|output_folder)"),
        only_drover("prefix|line .*(Exited with exit code 1|Could not open stdin file .*)",
                    probe=r"slips\.task_no_(input|output_folder)")),
    Row("A `--mem-bind` that cannot be met fails each task with code 1",
        "It fails the launch, with the same cause", "No task starts in vain",
        Seen("exit code|ExitCode|Reason", "1|1:0|NonZeroExitCode",
             "192|0:64|RaisedSignal:64.*|JobLaunchFailure",
             probe=r"slips\.memory_outside"),
        Seen("prefix|line .*", probe=r"slips\.memory_outside")),
    Row("A signal that does not exist is lost, with at most a line in the output",
        "`scancel` fails for a step; for a script the node logs it", "The slip is the sender's",
        Seen("exit code|line scancel: .*", who="act 1.*", probe=r"slips\.task_no_such_signal"),
        only_stock("prefix|line .*failed signal 100 .*", probe=r"slips\.no_such_signal")),
    Row("A task prolog or epilog that fails is reported in up to three lines",
        "One line names the program and the cause", "Several can run, and the status is kept",
        Seen("line error: .*", probe=r"slips\.no_task_(pro|epi)log"),
        Seen(r"line error: TaskProlog failed status=3( \(.*\))?")),
    Row("An OOM kill gets one line", "Another names the victim and the limit",
        "It tells the user what to change",
        only_drover("line drover: (job|step) .* the kernel killed .*")),
    Row("Up to 24.11, Debian's build starts its lines with `slurmstepd-NODE:`",
        "They start with `slurmstepd:`", "So do those of Slurm's default build",
        Seen("prefix", "slurmstepd-NODE:", "slurmstepd:", releases=OLDER)),
]
