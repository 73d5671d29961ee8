/* Slurm's numbers: message types, return codes, states and flags. */
#pragma once

#include "common/base.h"

/* Each with the struct that holds its body, if it has one. */
enum msg_type {
    MSG_REGISTRATION_REQUEST = 1001,
    MSG_REGISTRATION = 1002, /* msg_registration */
    MSG_RECONFIGURE = 1003,
    MSG_RECONFIGURE_WITH_FILES = 1004, /* msg_config_files */
    MSG_SHUTDOWN = 1005,               /* msg_shutdown */
    MSG_PING = 1008,
    MSG_SET_LOG_LEVEL = 1010, /* msg_set_log_level */
    MSG_HEALTH_CHECK = 1011,
    MSG_SET_DEBUG_FLAGS = 1014,
    MSG_REBOOT = 1015,     /* msg_reboot */
    MSG_PING_REPLY = 1016, /* msg_ping_reply */
    MSG_ENERGY_POLL = 1017,
    MSG_ENERGY_POLL_REPLY = 1018, /* msg_energy_reply */
    MSG_SENSOR_QUERY = 1019,
    MSG_SENSOR_REPLY = 1020,       /* msg_energy_reply */
    MSG_REGISTRATION_REPLY = 1024, /* msg_registration_reply */
    MSG_NODE_HEALTH_CHECK = 1029,  /* msg_node_health_check */
    MSG_CONFIG = 2001,
    MSG_CONFIG_REPLY = 2002,     /* msg_config_reply */
    MSG_JOB_INFO_REPLY = 2004,   /* msg_job_info_reply */
    MSG_STEP_INFO = 2005,        /* msg_step_query */
    MSG_STEP_INFO_REPLY = 2006,  /* msg_step_info_reply */
    MSG_NODE_INFO_REPLY = 2008,  /* msg_node_info_reply */
    MSG_PID_TO_JOB = 2013,       /* msg_pid_to_job */
    MSG_PID_TO_JOB_REPLY = 2014, /* msg_pid_to_job_reply */
    MSG_CONFIG_FILES = 2015,
    MSG_CONFIG_FILES_REPLY = 2016, /* msg_config_files */
    MSG_JOB_INFO = 2021,           /* msg_job_info */
    MSG_NODE_INFO = 2040,          /* msg_node_info */
    MSG_UPDATE_JOB = 3001,         /* msg_update_job */
    MSG_UPDATE_NODE = 3002,        /* msg_update_node */
    MSG_POWER_ACTION = 3010,       /* msg_power_action */
    MSG_BATCH_LAUNCH = 4005,       /* msg_batch_launch */
    MSG_NOTIFY = 4022,             /* msg_notify */
    MSG_CANCEL_STEP = 5005,        /* msg_cancel_step */
    MSG_STEP_COMPLETE = 5016,      /* msg_step_complete */
    MSG_BATCH_COMPLETE = 5018,     /* msg_batch_complete */
    MSG_STEP_STAT = 5019,          /* msg_step_query */
    MSG_STEP_STAT_REPLY = 5020,    /* msg_step_stat_reply */
    MSG_REQUEUE = 5023,            /* msg_requeue */
    MSG_DAEMON_STATUS = 5024,
    MSG_DAEMON_STATUS_REPLY = 5025, /* msg_daemon_status_reply */
    MSG_STEP_PIDS = 5027,           /* msg_step_query */
    MSG_STEP_PIDS_REPLY = 5028,     /* msg_step_pids_reply */
    MSG_FORWARD_DATA = 5029,        /* msg_forward_data */
    MSG_SUSPEND = 5031,             /* msg_suspend */
    MSG_CALLER_ID = 5035,           /* msg_caller_id */
    MSG_CALLER_ID_REPLY = 5036,     /* msg_caller_id_reply */
    MSG_TASK_LAUNCH = 6001,         /* msg_task_launch */
    MSG_TASKS_STARTED = 6002,       /* msg_tasks_started */
    MSG_TASK_EXIT = 6003,           /* msg_task_exit */
    MSG_SIGNAL_TASKS = 6004,        /* msg_signal_tasks */
    MSG_TERMINATE_TASKS = 6006,     /* msg_signal_tasks */
    MSG_ATTACH = 6007,              /* msg_attach */
    MSG_ATTACH_REPLY = 6008,        /* msg_attach_reply */
    MSG_KILL_TIMELIMIT = 6009,      /* msg_kill_job */
    MSG_RESIZE_MEMORY = 6010,       /* msg_resize_memory */
    MSG_TERMINATE_JOB = 6011,       /* msg_kill_job */
    MSG_EPILOG_COMPLETE = 6012,     /* msg_epilog_complete */
    MSG_ABORT_JOB = 6013,           /* msg_kill_job */
    MSG_FILE_BCAST = 6014,          /* msg_file_bcast */
    MSG_MEMORY_RESIZED = 6015,      /* msg_memory_resized */
    MSG_KILL_PREEMPTED = 6016,      /* msg_kill_job */
    MSG_PROLOG_LAUNCH = 6017,       /* msg_prolog_launch */
    MSG_PROLOG_COMPLETE = 6018,     /* msg_prolog_complete */
    MSG_X11_CLIENT = 7010,          /* msg_x11_client */
    MSG_RC = 8001,                  /* msg_rc */
    MSG_RC_TEXT = 8002,             /* msg_rc */
    MSG_FORWARD_FAILED = 9001,
    /* drover's own, far from Slurm's numbers */
    MSG_WHY = 53001,       /* msg_text: a job id */
    MSG_WHY_REPLY = 53002, /* msg_text: JSON */
};

/* Codes below 1000 are errno values. */
enum rc {
    RC_ERROR = -1,
    RC_OK = 0,
    RC_UNEXPECTED_MESSAGE = 1000,
    RC_CONNECTION_FAILED = 1001,
    RC_SEND_FAILED = 1002,
    RC_RECEIVE_FAILED = 1003,
    RC_PROTOCOL_VERSION = 1005,
    RC_AUTHENTICATION = 1007,
    RC_MESSAGE_TOO_LONG = 1008,
    RC_MPI_PLUGIN_INVALID = 1009,
    RC_MPI_SETUP_FAILED = 1010,
    RC_UNKNOWN_FORWARD_ADDRESS = 1012,
    RC_CONTROLLER_BUSY = 1804,
    RC_ACCESS_DENIED = 2002,
    RC_USER_ID_MISSING = 2010,
    RC_DUPLICATE_JOB_ID = 2011,
    RC_INVALID_JOB_ID = 2017,
    RC_INVALID_NODE_NAME = 2018,
    RC_IN_TRANSITION = 2020,
    RC_ALREADY_DONE = 2021,
    RC_JOB_PENDING = 2024,
    RC_IN_STANDBY = 2027,
    RC_NOT_SUPPORTED = 2036,
    RC_DISABLED = 2037,
    RC_BATCH_ONLY = 2039,
    RC_JOB_NOT_PENDING = 2073,
    RC_JOB_FINISHED = 2084,
    RC_NOT_HET_LEADER = 2107,
    RC_CONFIGLESS_DISABLED = 2126,
    RC_USE_BACKUP = 2131,
    RC_USER_ID_UNKNOWN = 2166,
    RC_KILL_TASK_FAILED = 4001,
    RC_JOB_ALREADY_COMPLETE = 4002,
    RC_INVALID_ACCT_FREQUENCY = 4003,
    RC_INVALID_CREDENTIAL = 4004,
    RC_UID_NOT_FOUND = 4005,
    RC_CREDENTIAL_EXPIRED = 4007,
    RC_CREDENTIAL_REVOKED = 4008,
    RC_CREDENTIAL_REPLAYED = 4009,
    RC_BATCH_DIR_FAILED = 4010,
    RC_BATCH_SCRIPT_FAILED = 4012,
    RC_ENVIRONMENT_FAILED = 4014,
    RC_SET_UID_FAILED = 4016,
    RC_FORK_FAILED = 4019,
    RC_EXEC_FAILED = 4020,
    RC_IO_ERROR = 4021,
    RC_PROLOG_FAILED = 4022,
    RC_EPILOG_FAILED = 4023,
    RC_TOO_MANY_STEPS = 4025,
    RC_STEP_EXISTS = 4026,
    RC_JOB_NOT_RUNNING = 4027,
    RC_STEP_SUSPENDED = 4028,
    RC_CPU_BIND_FAILED = 4032,
    RC_CPU_LAYOUT_FAILED = 4033,
    RC_INCOMPLETE_MESSAGE = 5003,
    RC_TIMED_OUT = 5004,
};

/* What a code means, for logs. Never NULL. */
const char *rc_text(int rc);

/* Stands in for the wait status of what the OOM killer ended. */
#define SLURM_STATUS_OOM 253

enum pseudo_signal {
    PSEUDO_TERM_KILL = 991, /* CONT, TERM, and KILL after KillWait */
    PSEUDO_MEMORY_FAULT = 992,
    PSEUDO_REQUEUED = 993,
    PSEUDO_PREEMPTED = 994,
    PSEUDO_DEBUG_WAKE = 995,
    PSEUDO_TIME_LIMIT = 996,
    PSEUDO_ABORT = 997,
    PSEUDO_NODE_FAIL = 998,
    PSEUDO_FAILURE = 999,
};

enum signal_flag {
    KILL_BATCH_SHELL = 0x1,
    KILL_STEPS_ONLY = 0x4,
    KILL_FULL_JOB = 0x8, /* the steps, and the batch script's process group */
    KILL_FOR_OOM = 0x40,
};

/* The low byte of a job's state. */
enum slurm_job_state {
    SLURM_JOB_PENDING,
    SLURM_JOB_RUNNING,
    SLURM_JOB_SUSPENDED,
    SLURM_JOB_COMPLETE,
    SLURM_JOB_CANCELLED,
    SLURM_JOB_FAILED,
    SLURM_JOB_TIMEOUT,
    SLURM_JOB_NODE_FAIL,
    SLURM_JOB_PREEMPTED,
    SLURM_JOB_BOOT_FAIL,
    SLURM_JOB_DEADLINE,
    SLURM_JOB_OOM,
};

#define SLURM_JOB_BASE(state) ((enum slurm_job_state)((state)&0xff))
#define SLURM_JOB_IS_ALLOCATED(state)                                                              \
    (SLURM_JOB_BASE(state) == SLURM_JOB_RUNNING || SLURM_JOB_BASE(state) == SLURM_JOB_SUSPENDED)

/* The other bits of a job's state. */
enum slurm_job_flag {
    SLURM_JOB_LAUNCH_FAILED = 0x100,
    SLURM_JOB_REQUEUE_HOLD = 0x800,
    SLURM_JOB_SPECIAL_EXIT = 0x1000,
    SLURM_JOB_COMPLETING = 0x8000,
};

enum slurm_node_state {
    SLURM_NODE_DOWN = 1, /* a base state */
    SLURM_NODE_BASE = 0xf,
    SLURM_NODE_UNDRAIN = 0x40,
    SLURM_NODE_DRAIN = 0x200,
    SLURM_NODE_FAIL = 0x2000,
    SLURM_NODE_REBOOT_REQUESTED = 0x10000,
    SLURM_NODE_REBOOT_ISSUED = 0x100000,
    SLURM_NODE_REJECTED = 0x400000, /* INVALID_REG */
    SLURM_NODE_POWER_DOWN = 0x800000,
    SLURM_NODE_POWER_DOWN_SOON = 0x2000000, /* POWER_DRAIN */
};

enum open_mode {
    OPEN_MODE_DEFAULT, /* as JobFileAppend says */
    OPEN_MODE_APPEND,
    OPEN_MODE_TRUNCATE,
};

enum launch_flag {
    LAUNCH_PARALLEL_DEBUG = 0x1,
    LAUNCH_MULTI_PROG = 0x2,
    LAUNCH_PTY = 0x4,
    LAUNCH_BUFFERED_IO = 0x8,
    LAUNCH_LABEL_IO = 0x10,
    LAUNCH_EXTERNAL_LAUNCHER = 0x20, /* from 23.11, as are those after LAUNCH_OVERCOMMIT */
    LAUNCH_NO_ALLOC = 0x40,
    LAUNCH_OVERCOMMIT = 0x80,
    LAUNCH_SHARE_GRES_AMONG_TASKS = 0x200,
    LAUNCH_WAIT_FOR_CHILDREN = 0x400,
};

enum cpu_bind_flag {
    CPU_BIND_VERBOSE = 0x1,
    CPU_BIND_TO_THREADS = 0x2,
    CPU_BIND_TO_CORES = 0x4,
    CPU_BIND_TO_SOCKETS = 0x8,
    CPU_BIND_TO_LDOMS = 0x10,
    CPU_BIND_NONE = 0x20,
    CPU_BIND_RANK = 0x40,
    CPU_BIND_MAP = 0x80,
    CPU_BIND_MASK = 0x100,
    CPU_BIND_LDOM_RANK = 0x200,
    CPU_BIND_LDOM_MAP = 0x400,
    CPU_BIND_LDOM_MASK = 0x800,
    CPU_BIND_ONE_THREAD_PER_CORE = 0x2000,
};

enum memory_bind_flag {
    MEM_BIND_VERBOSE = 0x1,
    MEM_BIND_NONE = 0x2,
    MEM_BIND_RANK = 0x4,
    MEM_BIND_MAP = 0x8,
    MEM_BIND_MASK = 0x10,
    MEM_BIND_LOCAL = 0x20,
    MEM_BIND_SORT = 0x40,
    MEM_BIND_PREFER = 0x80,
};

enum mpi_plugin {
    MPI_PLUGIN_NONE = 101,
    MPI_PLUGIN_PMI2,
    MPI_PLUGIN_CRAY_SHASTA,
    MPI_PLUGIN_PMIX2,
    MPI_PLUGIN_PMIX3,
    MPI_PLUGIN_PMIX4,
    MPI_PLUGIN_PMIX5,
    MPI_PLUGIN_PMIX6,
};

enum select_plugin {
    SELECT_CONS_RES = 101,
    SELECT_LINEAR = 102,
    SELECT_CONS_TRES = 109,
};
