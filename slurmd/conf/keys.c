/* Every key of Slurm 22.05 to 26.05, and retired ones. keys.h explains the rows. */
#include "slurmd/conf/keys.h"

/* clang-format off */

/* The classes. A row that stores its value is honoured unless it says otherwise. */
#define HONOURED         .class = KEY_HONOURED
#define IRRELEVANT       .class = KEY_IRRELEVANT
#define UNSUPPORTED(why) .class = KEY_UNSUPPORTED, .reason = (why)
#define REFUSED(why)     .class = KEY_REFUSED, .reason = (why)

/* A field of the wrong type does not compile. */
#define STORE(parser, type, field) .parse = (parser), \
    .offset = _Generic(((struct load *)0)->field, __typeof__(type): offsetof(struct load, field))
#define TEXT(field)    STORE(parse_text, const char *, field)
#define PATH(field)    STORE(parse_path, const char *, field)
#define FLAG(field)    STORE(parse_flag, bool, field)
#define PROGRAM(field) STORE(parse_program, const char *, field)
#define BOOLEAN(field) STORE(parse_boolean, bool, field)
#define U16(field)     STORE(parse_u16, uint32_t, field)
#define U32(field)     STORE(parse_u32, uint32_t, field)
#define U64(field)     STORE(parse_u64, uint64_t, field)
#define TIMEOUT(field) STORE(parse_timeout, uint32_t, field)
#define PERCENT(field) STORE(parse_percent, float, field)
#define LINE(parser)   .parse_line = (parser)
#define DEFAULT(text)  .fallback = (text)
#define PATTERN(field) STORE(parse_oci_pattern, const char *, field)
#define FULL_PATH(field) STORE(parse_full_path, const char *, field)
#define ANYWHERE       .anywhere = true

#define NO_OTHER_AUTH "drover authenticates with MUNGE or auth/slurm only"
#define NO_PLUGINS    "drover loads no Slurm plugins"
#define OWN_PMIX      "drover's PMIx sends through the daemons, over TCP"
#define NO_GATHERING  "drover gathers no network, file system or profile data"
#define NO_KEEPALIVE  "drover leaves TCP keep-alive to the kernel's settings"
#define OWN_CGROUPS   "drover finds and lays out its cgroups by itself"

#define SLURMD_PARAMETERS(key) \
    { key "=config_overrides", FLAG(conf.config_overrides) }, \
    { key "=config_override", FLAG(conf.config_overrides), ANYWHERE }, \
    { key "=l3cache_as_socket", FLAG(conf.l3cache_as_socket), ANYWHERE }, \
    { key "=numa_node_as_socket", FLAG(conf.numa_node_as_socket), ANYWHERE }, \
    { key "=allow_ecores", HONOURED }, \
    { key "=conmgr_*", IRRELEVANT }, \
    { key "=contain_spank", FLAG(conf.contains_plugins), ANYWHERE }, \
    { key "=shutdown_on_reboot", FLAG(conf.stops_after_reboot), ANYWHERE }

#define NAMESPACE_TYPES(key) \
    { key "=none", HONOURED }, \
    { key "=tmpfs", FLAG(has_namespace) }, \
    { key "=linux", FLAG(conf.namespace.is_linux) }, \
    { key "=*", REFUSED(NO_PLUGINS) }

const struct key slurm_keys[] = {
    /* The cluster and its controllers */
    { "ClusterName", LINE(parse_cluster_line) },
    { "NodeName", LINE(parse_node_line) },
    { "SlurmctldHost", LINE(parse_controller_line) },
    { "SlurmctldAddr", TEXT(conf.controller_address) },
    { "SlurmctldPort", STORE(parse_controller_ports, uint16_t, conf.controller_port),
      DEFAULT("6817") },
    { "ControlMachine", TEXT(old_primary.name) },
    { "ControlAddr", TEXT(old_primary.address) },
    { "BackupController", TEXT(old_backup.name) },
    { "BackupAddr", TEXT(old_backup.address) },

    /* Authentication */
    { "AuthType=munge", HONOURED },
    { "AuthType=slurm", FLAG(has_auth_tokens) },
    { "AuthType=*", REFUSED(NO_OTHER_AUTH) },
    { "AuthInfo=socket=*", TEXT(conf.munge_socket), ANYWHERE },
    { "AuthInfo=/*", TEXT(conf.munge_socket) },
    { "AuthInfo=ttl=*", STORE(parse_ttl, uint32_t, conf.auth_ttl), ANYWHERE },
    { "AuthInfo=cred_expire=*", STORE(parse_cred_expire, uint32_t, conf.cred_expire), ANYWHERE,
      DEFAULT("120") },
    { "AuthInfo=use_client_ids", FLAG(conf.sends_identities), ANYWHERE },
    { "AuthInfo=disable_sack", FLAG(conf.no_sack), ANYWHERE },
    { "CredType=munge", HONOURED },
    { "CredType=slurm", FLAG(has_cred_tokens) },
    { "CredType=*", REFUSED(NO_OTHER_AUTH) },
    { "CryptoType=munge", HONOURED },
    { "CryptoType=*", REFUSED(NO_OTHER_AUTH) },
    { "HashPlugin=k12", HONOURED },
    { "HashPlugin=*", REFUSED("drover hashes messages with K12 only") },
    { "TLSType", REFUSED("drover does not speak TLS") },
    { "CertmgrType", REFUSED("drover does not speak TLS") },
    { "SlurmUser", STORE(parse_user, uid_t, conf.slurm_uid) },
    { "SlurmdUser=root", HONOURED },
    { "SlurmdUser=0", HONOURED },
    { "SlurmdUser=*", REFUSED("drover runs as root") },

    /* The daemon */
    { "SlurmdPort", STORE(parse_port, uint32_t, slurmd_port), DEFAULT("6818") },
    { "SlurmdSpoolDir", STORE(parse_spool, const char *, conf.spool_dir),
      DEFAULT("/var/spool/slurmd") },
    { "SlurmdPidFile", PATH(conf.pid_file), DEFAULT("/var/run/slurmd.pid") },
    { "SlurmdLogFile", PATH(conf.log_file) },
    { "SlurmdDebug", STORE(parse_log_level, enum log_level, conf.log_level), DEFAULT("info") },
    { "SlurmdSyslogDebug", UNSUPPORTED("drover has one log, at the level of SlurmdDebug") },
    { "DebugFlags=GLOB_SILENCE", FLAG(reader.skips_globs) },
    { "DebugFlags=*", IRRELEVANT },
    { "LogTimeFormat", UNSUPPORTED("drover's log has one time format") },
    SLURMD_PARAMETERS("SlurmdParameters"),
    { "RebootProgram", TEXT(conf.reboot_program) },
    { "PowerAction", LINE(parse_power_action_line) },
    { "HealthCheckProgram", TEXT(conf.health_check_program) },
    { "HealthCheckInterval", U16(conf.health_check_interval) },
    { "HealthCheckTimeout", STORE(parse_not_zero, uint32_t, conf.health_check_timeout),
      DEFAULT("60") },
    { "HealthCheckNodeState=START_ONLY", FLAG(conf.health_check_start_only) },
    { "HealthCheckNodeState=REBOOT_ONLY", FLAG(conf.health_check_reboot_only) },
    { "HealthCheckNodeState=*", IRRELEVANT },
    { "NodeFeaturesPlugins=helpers", FLAG(has_helpers) },
    { "NodeFeaturesPlugins=*", UNSUPPORTED("drover changes features only through helpers.conf") },
    { "MetricsType=none", HONOURED },
    { "MetricsType=*", FLAG(conf.has_metrics) },
    { "MetricsAuthUsers", TEXT(metrics_users) },
    { "MetricsParameters=ignore_private_data", FLAG(ignores_private_data) },
    { "MetricsParameters=*", IRRELEVANT },
    { "PrivateData=none", IRRELEVANT },
    { "PrivateData=*", FLAG(has_private_data) },
    { "SlurmdHttpAuthParameters", UNSUPPORTED("drover serves nothing over HTTP that needs a login") },
    { "TmpFS", PATH(conf.tmp_fs), DEFAULT("/tmp") },

    /* The network */
    { "MessageTimeout", U16(conf.message_timeout), DEFAULT("10") },
    { "SlurmdTimeout", U16(conf.slurmd_timeout), DEFAULT("300") },
    { "TCPTimeout", U16(conf.tcp_timeout), DEFAULT("2") },
    { "TreeWidth", STORE(parse_not_zero, uint32_t, conf.tree_width) },
    { "MaxTasksPerNode", U16(conf.max_tasks_per_node), DEFAULT("512") },
    { "KeepAliveTime", UNSUPPORTED(NO_KEEPALIVE) },
    { "CommunicationParameters=DisableIPv4", FLAG(no_ipv4), ANYWHERE },
    { "CommunicationParameters=EnableIPv6", FLAG(conf.ipv6), ANYWHERE },
    { "CommunicationParameters=NoAddrCache", FLAG(conf.no_address_cache), ANYWHERE },
    { "CommunicationParameters=NoInAddrAny", FLAG(conf.bind_node_address), ANYWHERE },
    { "CommunicationParameters=block_null_hash", HONOURED },
    { "CommunicationParameters=disable_http", FLAG(conf.no_http), ANYWHERE },
    { "CommunicationParameters=keepalive*", UNSUPPORTED(NO_KEEPALIVE) },
    { "CommunicationParameters=CheckGhalQuiesce", UNSUPPORTED("drover has no Cray support") },
    { "CommunicationParameters=NoCtldInAddrAny", IRRELEVANT },
    { "CommunicationParameters=getnameinfo_cache_timeout=*", IRRELEVANT },
    { "CommunicationParameters=host_unreach_retry_count=*", IRRELEVANT },
    { "SwitchType", REFUSED("drover sets up no interconnect for jobs") },
    { "TopologyParam=NoInAddrAny", FLAG(conf.bind_node_address), ANYWHERE }, /* its old place */
    { "TopologyParam=*", IRRELEVANT },
    { "TopologyPlugin=none", HONOURED },
    { "TopologyPlugin=default", HONOURED },
    { "TopologyPlugin=flat", HONOURED },
    { "TopologyPlugin=3d_torus", HONOURED }, /* these two also give only the node's name */
    { "TopologyPlugin=hypercube", HONOURED },
    { "TopologyPlugin=tree", FLAG(has_tree) },
    { "TopologyPlugin=block", FLAG(has_blocks) },
    { "TopologyPlugin=*", UNSUPPORTED(NO_OTHER_TOPOLOGY) },

    /* Resources */
    { "SelectType=cons_*", FLAG(conf.cores_are_consumable) },
    { "SelectType=linear", FLAG(conf.select_linear) },
    { "SelectType=*", REFUSED(NO_PLUGINS) },
    { "SelectTypeParameters=CR_Pack_Nodes", FLAG(conf.pack_nodes) },
    { "SelectTypeParameters=CR_CORE_DEFAULT_DIST_BLOCK", FLAG(conf.block_within_node) },
    { "SelectTypeParameters=*", IRRELEVANT },
    { "SlurmctldParameters=enable_stepmgr", FLAG(has_stepmgr), ANYWHERE },
    { "SlurmctldParameters=*", IRRELEVANT },
    { "PreemptMode=gang", FLAG(conf.gang_scheduling) },
    { "PreemptMode=*", IRRELEVANT },
    { "PreemptParameters=suspend_grace_time=*", U32(conf.suspend_grace), DEFAULT("2") },
    { "PreemptParameters=*", IRRELEVANT },
    { "ProctrackType=cray*", REFUSED(NO_PLUGINS) },
    { "ProctrackType=linuxproc", FLAG(conf.signal_descendants) },
    { "ProctrackType=pgid", FLAG(conf.signal_groups) },
    { "ProctrackType=*", HONOURED }, /* a cgroup finds all that the others would */
    { "TaskPlugin=cgroup", FLAG(conf.task_cgroup) },
    { "TaskPlugin=affinity", FLAG(conf.task_affinity) },
    { "TaskPlugin=none", HONOURED },
    { "TaskPlugin=*", REFUSED(NO_PLUGINS) },
    { "TaskPluginParam=OOMKillStep", HONOURED },
    { "TaskPluginParam=Autobind=threads", FLAG(conf.autobind_threads) },
    { "TaskPluginParam=Autobind=cores", FLAG(conf.autobind_cores) },
    { "TaskPluginParam=Autobind=sockets", FLAG(conf.autobind_sockets) },
    { "TaskPluginParam=None", HONOURED }, /* these five reach the node by way of srun */
    { "TaskPluginParam=Threads", HONOURED },
    { "TaskPluginParam=Cores", HONOURED },
    { "TaskPluginParam=Sockets", HONOURED },
    { "TaskPluginParam=Verbose", HONOURED },
    { "TaskPluginParam=SlurmdOffSpec", FLAG(conf.daemon_avoids_reserved) },
    { "TaskPluginParam=*", UNSUPPORTED("drover knows only the options that bind tasks") },
    { "CoreSpecPlugin", REFUSED(NO_PLUGINS) },
    { "CpuFreqDef", STORE(parse_governor, uint32_t, conf.cpu_governor) },
    { "CpuFreqGovernors", STORE(parse_governors, uint32_t, conf.cpu_governors),
      DEFAULT(USUAL_GOVERNORS) },
    { "GresTypes", TEXT(gres_names) },
    { "GpuFreqDef", STORE(parse_gpu_clocks, struct gpu_clocks, conf.gpu_clocks) },
    { "VSizeFactor", U16(conf.vsize_factor) },
    { "PropagatePrioProcess", U16(conf.propagate_priority) },
    { "PropagateResourceLimits", STORE(parse_limits, uint32_t, conf.propagate_limits),
      DEFAULT("ALL") },
    { "PropagateResourceLimitsExcept",
      STORE(parse_limits_except, uint32_t, conf.propagate_limits) },

    /* Launching and ending jobs */
    { "JobFileAppend", STORE(parse_switch, bool, conf.job_file_append) },
    { "KillWait", U16(conf.kill_wait), DEFAULT("30") },
    { "UnkillableStepProgram", TEXT(conf.unkillable_program) },
    { "UnkillableStepTimeout", U16(conf.unkillable_timeout) },
    { "GetEnvTimeout", U16(conf.get_env_timeout), DEFAULT("120") }, /* what stock in fact allows */
    { "LaunchParameters=disable_send_gids", FLAG(conf.look_up_users), ANYWHERE },
    { "LaunchParameters=batch_step_set_cpu_freq", FLAG(conf.batch_sets_cpu_clock), ANYWHERE },
    { "LaunchParameters=interactive_step_set_cpu_freq", FLAG(conf.interactive_sets_cpu_clock),
      ANYWHERE },
    { "LaunchParameters=enable_nss_slurm", FLAG(conf.serves_nss), ANYWHERE },
    { "LaunchParameters=mem_sort", UNSUPPORTED("drover does not sort NUMA memory") },
    { "LaunchParameters=slurmstepd_memlock*", UNSUPPORTED("shepherds lock no memory") },
    { "LaunchParameters=ulimit_pam_adopt", UNSUPPORTED("drover sets no resource limits on ssh logins") },
    { "LaunchParameters=cray_net_exclusive", IRRELEVANT },
    { "LaunchParameters=lustre_no_flush", IRRELEVANT },
    { "LaunchParameters=mpir_use_nodeaddr", IRRELEVANT },
    { "LaunchParameters=send_gids", IRRELEVANT },
    { "LaunchParameters=srun_exclusive_allocation", IRRELEVANT },
    { "LaunchParameters=test_exec", IRRELEVANT },
    { "LaunchParameters=use_interactive_step", IRRELEVANT },
    { "MpiDefault=none", HONOURED }, /* srun names the plugin in each launch */
    { "MpiDefault=openmpi", HONOURED }, /* an old name for none */
    { "MpiDefault=pmi2", HONOURED },
    { "MpiDefault=pmix", HONOURED },
    { "MpiDefault=pmix_v3", HONOURED },
    { "MpiDefault=pmix_v4", HONOURED },
    { "MpiDefault=pmix_v5", HONOURED },
    { "MpiDefault=pmix_v6", HONOURED },
    { "MpiDefault=*", UNSUPPORTED("drover serves only PMI2 and PMIx") },
    { "TaskProlog", PROGRAM(conf.task_prolog) },
    { "TaskEpilog", PROGRAM(conf.task_epilog) },
    { "Prolog", LINE(parse_prolog_line) },
    { "Epilog", LINE(parse_epilog_line) },
    { "PrologEpilogTimeout", STORE(parse_script_timeouts, uint32_t, conf.prolog_timeout) },
    { "PrologTimeout", TIMEOUT(conf.prolog_timeout) }, /* these two come later, so they win */
    { "EpilogTimeout", TIMEOUT(conf.epilog_timeout) },
    { "PrologFlags=Alloc", FLAG(conf.prolog_alloc) },
    { "PrologFlags=Contain", FLAG(conf.prolog_contain) },
    { "PrologFlags=NoHold", FLAG(conf.prolog_no_hold) },
    { "PrologFlags=Serial", FLAG(conf.prolog_serial) },
    { "PrologFlags=ForceRequeueOnFail", FLAG(conf.prolog_alloc) }, /* the rest is the controller's */
    { "PrologFlags=DeferBatch", FLAG(conf.prolog_alloc) },
    { "PrologFlags=X11", FLAG(conf.forwards_x11) },
    { "PrologFlags=RunInJob", FLAG(conf.prolog_in_job) },
    { "SchedulerParameters=nohold_on_prolog_fail", FLAG(conf.no_hold_on_prolog_fail), ANYWHERE },
    { "SchedulerParameters=spec_cores_first", FLAG(reserve_lowest), ANYWHERE },
    { "SchedulerParameters=*", IRRELEVANT },
    { "X11Parameters=home_xauthority", FLAG(conf.x11_at_home), ANYWHERE },
    { "X11Parameters=local_xauthority", HONOURED }, /* an old name for the default */
    { "X11Parameters=use_raw_hostname", HONOURED }, /* likewise */
    { "PrEpPlugins=script", IRRELEVANT },
    { "PrEpPlugins=*", REFUSED(NO_PLUGINS) },
    { "PlugStackConfig", TEXT(plugstack) },
    { "PluginDir", TEXT(conf.plugin_folders),
      DEFAULT("/usr/lib64/slurm:/usr/lib/*/slurm-wlm:/usr/lib/*/slurm:/usr/lib/slurm:/usr/local/lib/slurm") },
    NAMESPACE_TYPES("JobContainerType"),
    NAMESPACE_TYPES("NamespaceType"),
    { "UsePAM", BOOLEAN(conf.uses_pam) },

    /* Accounting */
    { "JobAcctGatherType=cgroup", FLAG(conf.accounting) },
    { "JobAcctGatherType=linux", FLAG(conf.accounts_by_process) },
    { "JobAcctGatherType=none", HONOURED },
    { "JobAcctGatherType=*", REFUSED(NO_PLUGINS) },
    { "JobAcctGatherFrequency", STORE(parse_sampling, uint32_t, conf.accounting_period),
      DEFAULT("30") },
    { "JobAcctGatherParams=OverMemoryKill", REFUSED("drover limits memory by cgroup only") },
    { "JobAcctGatherParams=NoOverMemoryKill", HONOURED },
    { "JobAcctGatherParams=DisableGPUAcct", FLAG(conf.no_gpu_accounting) },
    { "JobAcctGatherParams=*", UNSUPPORTED("drover has one way to measure memory: the cgroup's") },
    { "AcctGatherEnergyType=rapl", FLAG(conf.rapl_energy) },
    { "AcctGatherEnergyType=gpu", FLAG(conf.gpu_energy) },
    { "AcctGatherEnergyType=none", HONOURED },
    { "AcctGatherEnergyType=*", UNSUPPORTED("drover reads energy from RAPL or the GPUs only") },
    { "AcctGatherFilesystemType", UNSUPPORTED(NO_GATHERING) },
    { "AcctGatherInfinibandType", UNSUPPORTED(NO_GATHERING) },
    { "AcctGatherInterconnectType", UNSUPPORTED(NO_GATHERING) },
    { "AcctGatherNodeFreq", U16(conf.node_energy_period) },
    { "AcctGatherProfileType", UNSUPPORTED(NO_GATHERING) },

    /* For the controller and the clients */
    { "DownNodes", IRRELEVANT, LINE(skip_line) },
    { "NodeSet", IRRELEVANT, LINE(skip_line) },
    { "PartitionName", IRRELEVANT, LINE(parse_partition_line) },
    { "FrontendName", IRRELEVANT, LINE(skip_line) },
    { "AccountingStorageBackupHost", IRRELEVANT }, { "AccountingStorageEnforce", IRRELEVANT },
    { "AccountingStorageExternalHost", IRRELEVANT }, { "AccountingStorageHost", IRRELEVANT },
    { "AccountingStorageLoc", IRRELEVANT }, { "AccountingStorageParameters", IRRELEVANT },
    { "AccountingStoragePass", IRRELEVANT }, { "AccountingStoragePort", IRRELEVANT },
    { "AccountingStorageTRES", IRRELEVANT }, { "AccountingStorageType", IRRELEVANT },
    { "AccountingStorageUser", IRRELEVANT }, { "AccountingStoreFlags", IRRELEVANT },
    { "AccountingStoreJobComment", IRRELEVANT },
    { "AllowSpecResourcesUsage", IRRELEVANT }, { "AuthAltParameters", IRRELEVANT },
    { "AuthAltTypes", IRRELEVANT }, { "BcastExclude", IRRELEVANT },
    { "BatchStartTimeout", IRRELEVANT }, { "ReturnToService", IRRELEVANT },
    { "BcastParameters", IRRELEVANT }, { "BurstBufferParameters", IRRELEVANT },
    { "BurstBufferType", IRRELEVANT }, { "CertgenParameters", IRRELEVANT },
    { "CertgenType", IRRELEVANT }, { "CertmgrParameters", IRRELEVANT },
    { "CliFilterParameters", IRRELEVANT }, { "CliFilterPlugins", IRRELEVANT },
    { "CompleteWait", IRRELEVANT },
    { "DataParserParameters", IRRELEVANT },
    { "DefCPUPerGPU", IRRELEVANT }, { "DefMemPerCPU", IRRELEVANT }, { "DefMemPerGPU", IRRELEVANT },
    { "DefMemPerNode", IRRELEVANT }, { "DependencyParameters", IRRELEVANT },
    { "DisableRootJobs", IRRELEVANT }, { "EioTimeout", IRRELEVANT },
    { "EnforcePartLimits", IRRELEVANT }, { "EpilogMsgTime", IRRELEVANT },
    { "EpilogSlurmctld", IRRELEVANT }, { "ExtSensorsFreq", IRRELEVANT },
    { "ExtSensorsType", IRRELEVANT }, { "FairShareDampeningFactor", IRRELEVANT },
    { "FastSchedule", IRRELEVANT }, { "FederationParameters", IRRELEVANT },
    { "FirstJobId", IRRELEVANT }, { "GroupUpdateForce", IRRELEVANT },
    { "GroupUpdateTime", IRRELEVANT },
    { "HttpParserType", IRRELEVANT },
    { "InactiveLimit", IRRELEVANT }, { "InteractiveStepOptions", IRRELEVANT },
    { "JobCompHost", IRRELEVANT }, { "JobCompLoc", IRRELEVANT }, { "JobCompParams", IRRELEVANT },
    { "JobCompPass", IRRELEVANT }, { "JobCompPassScript", IRRELEVANT },
    { "JobCompPort", IRRELEVANT }, { "JobCompType", IRRELEVANT }, { "JobCompUser", IRRELEVANT },
    { "JobCredentialPrivateKey", IRRELEVANT }, { "JobCredentialPublicCertificate", IRRELEVANT },
    { "JobRequeue", IRRELEVANT }, { "JobSubmitPlugins", IRRELEVANT },
    { "KillOnBadExit", IRRELEVANT }, { "LaunchType", IRRELEVANT },
    { "LicenseParameters", IRRELEVANT }, { "Licenses", IRRELEVANT }, { "MailDomain", IRRELEVANT },
    { "MailProg", IRRELEVANT }, { "MaxArraySize", IRRELEVANT }, { "MaxBatchRequeue", IRRELEVANT },
    { "MaxDBDMsgs", IRRELEVANT }, { "MaxJobCount", IRRELEVANT }, { "MaxJobId", IRRELEVANT },
    { "MaxMemPerCPU", IRRELEVANT, TEXT(conf.max_memory_per_cpu) },
    { "MaxMemPerNode", IRRELEVANT, TEXT(conf.max_memory_per_node) }, { "MaxNodeCount", IRRELEVANT },
    { "MaxStepCount", IRRELEVANT },
    { "MCSParameters", IRRELEVANT }, { "MCSPlugin", IRRELEVANT },
    { "MinJobAge", IRRELEVANT }, { "MpiParams", IRRELEVANT }, { "OverTimeLimit", IRRELEVANT },
    { "PowerParameters", IRRELEVANT }, { "PowerPlugin", IRRELEVANT },
    { "PreemptExemptTime", IRRELEVANT },
    { "PreemptType", IRRELEVANT }, { "PrEpParameters", IRRELEVANT },
    { "PriorityCalcPeriod", IRRELEVANT }, { "PriorityDecayHalfLife", IRRELEVANT },
    { "PriorityFavorSmall", IRRELEVANT }, { "PriorityFlags", IRRELEVANT },
    { "PriorityMaxAge", IRRELEVANT }, { "PriorityParameters", IRRELEVANT },
    { "PrioritySiteFactorParameters", IRRELEVANT }, { "PrioritySiteFactorPlugin", IRRELEVANT },
    { "PriorityType", IRRELEVANT }, { "PriorityUsageResetPeriod", IRRELEVANT },
    { "PriorityWeightAge", IRRELEVANT }, { "PriorityWeightAssoc", IRRELEVANT },
    { "PriorityWeightFairshare", IRRELEVANT }, { "PriorityWeightJobSize", IRRELEVANT },
    { "PriorityWeightPartition", IRRELEVANT }, { "PriorityWeightQOS", IRRELEVANT },
    { "PriorityWeightTRES", IRRELEVANT },
    { "PrologSlurmctld", IRRELEVANT }, { "ReconfigFlags", IRRELEVANT },
    { "RequeueExit", IRRELEVANT }, { "RequeueExitHold", IRRELEVANT },
    { "ResumeFailProgram", IRRELEVANT }, { "ResumeProgram", IRRELEVANT },
    { "ResumeRate", IRRELEVANT }, { "ResumeTimeout", IRRELEVANT }, { "ResvEpilog", IRRELEVANT },
    { "ResvOverRun", IRRELEVANT }, { "ResvProlog", IRRELEVANT }, { "RoutePlugin", IRRELEVANT },
    { "SallocDefaultCommand", IRRELEVANT }, { "SbcastParameters", IRRELEVANT },
    { "SchedulerAuth", IRRELEVANT },
    { "SchedulerTimeSlice", IRRELEVANT }, { "SchedulerType", IRRELEVANT },
    { "ScronParameters", IRRELEVANT }, { "SlurmctldDebug", IRRELEVANT },
    { "SlurmctldHttpAuthParameters", IRRELEVANT }, { "SlurmctldLogFile", IRRELEVANT },
    { "SlurmctldPidFile", IRRELEVANT },
    { "SlurmctldPlugstack", IRRELEVANT }, { "SlurmctldPrimaryOffProg", IRRELEVANT },
    { "SlurmctldPrimaryOnProg", IRRELEVANT }, { "SlurmctldSyslogDebug", IRRELEVANT },
    { "SlurmctldTimeout", IRRELEVANT }, { "SlurmSchedLogFile", IRRELEVANT },
    { "SlurmSchedLogLevel", IRRELEVANT }, { "SrunEpilog", IRRELEVANT },
    { "SrunPortRange", IRRELEVANT }, { "SrunProlog", IRRELEVANT },
    { "StateSaveLocation", IRRELEVANT }, { "SuspendExcNodes", IRRELEVANT },
    { "SuspendExcParts", IRRELEVANT }, { "SuspendExcStates", IRRELEVANT },
    { "SuspendProgram", IRRELEVANT }, { "SuspendRate", IRRELEVANT }, { "SuspendTime", IRRELEVANT },
    { "SuspendTimeout", IRRELEVANT }, { "SwitchParameters", IRRELEVANT },
    { "TLSParameters", IRRELEVANT }, { "TrackWCKey", IRRELEVANT },
    { "UrlParserType", IRRELEVANT }, { "WaitTime", IRRELEVANT },

    /* Retired before 22.05 */
    { "CacheGroups", IRRELEVANT }, { "CheckpointType", IRRELEVANT }, { "ChosLoc", IRRELEVANT },
    { "DefaultStorageHost", IRRELEVANT }, { "DefaultStorageLoc", IRRELEVANT },
    { "DefaultStoragePass", IRRELEVANT }, { "DefaultStoragePort", IRRELEVANT },
    { "DefaultStorageType", IRRELEVANT }, { "DefaultStorageUser", IRRELEVANT },
    { "JobCheckpointDir", IRRELEVANT }, { "Layouts", IRRELEVANT },
    { "MemLimitEnforce", IRRELEVANT }, { "MsgAggregationParams", IRRELEVANT },
    { "SchedulerPort", IRRELEVANT }, { "SchedulerRootFilter", IRRELEVANT },
    { "SlurmdPlugstack", IRRELEVANT },
    { 0 },
};

/* The keys of a NodeName line. Only this node's line is applied. */
const struct key node_keys[] = {
    { "NodeHostname", HONOURED }, /* nodes.c reads these four, for every node */
    { "NodeAddr", HONOURED },
    { "Port", HONOURED },
    { "State", HONOURED },
    { "Procs", U16(conf.layout.cpus) },
    { "CPUs", U16(conf.layout.cpus) },
    { "Boards", U16(conf.layout.boards) },
    { "Sockets", U16(conf.layout.sockets) },
    { "SocketsPerBoard", U16(sockets_per_board) },
    { "CoresPerSocket", U16(conf.layout.cores) },
    { "ThreadsPerCore", U16(conf.layout.threads) },
    { "RealMemory", U64(conf.real_memory_mib), DEFAULT("1") },
    { "TmpDisk", U32(conf.tmp_disk_mib) },
    { "Gres", HONOURED }, /* gres.c reads it */
    { "GresConf", REFUSED("drover takes a node's devices from gres.conf only") },
    { "CoreSpecCount", U16(reserved_count) },
    { "CpuSpecList", HONOURED }, /* reserved.c reads it */
    { "MemSpecLimit", U64(conf.reserved_memory_mib) },
    { "BcastAddr", UNSUPPORTED("drover forwards everything to NodeAddr") },
    SLURMD_PARAMETERS("Parameters"),
    { "CpuBind", IRRELEVANT }, { "Feature", IRRELEVANT }, { "Features", IRRELEVANT },
    { "Reason", IRRELEVANT }, { "RestrictedCoresPerGPU", IRRELEVANT },
    { "SuspendTime", IRRELEVANT }, { "Topology", IRRELEVANT }, { "TRESWeights", IRRELEVANT },
    { "Weight", IRRELEVANT },
    { 0 },
};

const struct key cgroup_keys[] = {
    { "ConstrainCores", BOOLEAN(conf.cgroup.constrain_cores) },
    { "ConstrainRAMSpace", BOOLEAN(conf.cgroup.constrain_ram) },
    { "ConstrainSwapSpace", BOOLEAN(conf.cgroup.constrain_swap) },
    { "AllowedRAMSpace", PERCENT(conf.cgroup.allowed_ram_percent), DEFAULT("100") },
    { "AllowedSwapSpace", PERCENT(conf.cgroup.allowed_swap_percent) },
    { "MaxRAMPercent", PERCENT(conf.cgroup.max_ram_percent), DEFAULT("100") },
    { "MaxSwapPercent", PERCENT(conf.cgroup.max_swap_percent), DEFAULT("100") },
    { "MinRAMSpace", U64(conf.cgroup.min_ram_mib), DEFAULT("30") },
    { "MemorySwappiness", STORE(parse_swappiness, uint32_t, conf.cgroup.swappiness) },
    { "ConstrainDevices", BOOLEAN(conf.gres.constrained) },
    { "ConstrainKmemSpace", UNSUPPORTED("drover sets no separate limit on kernel memory") },
    { "SignalChildrenProcesses", BOOLEAN(conf.signal_children) },
    { "TaskAffinity", UNSUPPORTED("it is retired: name task/affinity in TaskPlugin") },
    { "CgroupPlugin=disabled", UNSUPPORTED("drover always tracks jobs by cgroup") },
    { "CgroupPlugin=*", IRRELEVANT },
    { "CgroupMountpoint=/sys/fs/cgroup", HONOURED },
    { "CgroupMountpoint=*", UNSUPPORTED(OWN_CGROUPS) },
    { "CgroupJobIdPaths", BOOLEAN(conf.cgroup.job_id_paths) },
    { "CgroupSlice", TEXT(conf.cgroup.slice), DEFAULT("system.slice") },
    { "EnableExtraControllers", UNSUPPORTED(OWN_CGROUPS) },
    { "AllowedDevicesFile", IRRELEVANT }, { "AllowedKmemSpace", IRRELEVANT },
    { "CgroupAutomount", IRRELEVANT }, { "CgroupReleaseAgentDir", IRRELEVANT },
    { "EnableControllers", IRRELEVANT }, { "IgnoreSystemd", IRRELEVANT },
    { "IgnoreSystemdOnFailure", IRRELEVANT }, { "MaxKmemPercent", IRRELEVANT },
    { "MemoryLimitEnforcement", IRRELEVANT }, { "MemoryLimitThreshold", IRRELEVANT },
    { "MinKmemSpace", IRRELEVANT }, { "SystemdTimeout", IRRELEVANT },
    { 0 },
};

const struct key namespace_keys[] = {
    { "NodeName", HONOURED },
    { "BasePath", PATH(conf.namespace.base) },
    { "AutoBasePath", BOOLEAN(conf.namespace.makes_base) },
    { "Dirs", TEXT(private_folders) },
    { "Shared", BOOLEAN(conf.namespace.is_shared) },
    { "EntireStepInNS", BOOLEAN(conf.namespace.wraps_steps) },
    { "InitScript", FULL_PATH(conf.namespace.init_script) },
    { "CloneNSScript", FULL_PATH(conf.namespace.clone_script) },
    { "CloneNSScript_Wait", U16(conf.namespace.script_seconds) },
    { "CloneNSEpilog", FULL_PATH(conf.namespace.clone_epilog) },
    { "CloneNSEpilog_Wait", U16(conf.namespace.epilog_seconds) },
    { 0 },
};

const struct key oci_keys[] = {
    { "RunTimeRun", PATTERN(conf.oci.run) },
    { "RunTimeCreate", PATTERN(conf.oci.create) },
    { "RunTimeStart", PATTERN(conf.oci.start) },
    { "RunTimeQuery", PATTERN(conf.oci.query) },
    { "RunTimeKill", PATTERN(conf.oci.kill) },
    { "RunTimeDelete", PATTERN(conf.oci.delete) },
    { "ContainerPath", PATTERN(conf.oci.parent) },
    { "MountSpoolDir", PATTERN(conf.oci.mount_point) },
    { "CreateEnvFile", STORE(parse_env_file, uint32_t, conf.oci.env_file) },
    { "EnvExclude", STORE(parse_expression, const char *, conf.oci.hidden_variables) },
    { "RunTimeEnvExclude", STORE(parse_expression, const char *, conf.oci.hidden_from_runtime) },
    { "DisableHooks", TEXT(conf.oci.disabled_hooks) },
    { "DisableCleanup", BOOLEAN(conf.oci.keeps_files) },
    { "IgnoreFileConfigJson", BOOLEAN(conf.oci.ignores_config) },
    { "DebugFlags", IRRELEVANT }, { "FileDebug", IRRELEVANT }, { "StdIODebug", IRRELEVANT },
    { "SyslogDebug", IRRELEVANT }, { "SrunPath", IRRELEVANT },
    { "SrunArgs", IRRELEVANT, LINE(skip_line) },
    { 0 },
};

const struct key mpi_keys[] = {
    { "PMIxEnv", TEXT(conf.pmix_variables) },
    { "PMIxCliTmpDirBase", FULL_PATH(conf.pmix_folder) },
    { "PMIxTimeout", U32(conf.pmix_timeout) },
    { "PMIxDirectConnUCX", UNSUPPORTED(OWN_PMIX) },
    { "PMIxShareServerTopology", UNSUPPORTED("drover's PMIx shares no topology") },
    { "PMIxCollFence", IRRELEVANT }, { "PMIxDebug", IRRELEVANT }, { "PMIxDirectConn", IRRELEVANT },
    { "PMIxDirectConnEarly", IRRELEVANT }, { "PMIxDirectSameArch", IRRELEVANT },
    { "PMIxFenceBarrier", IRRELEVANT }, { "PMIxNetDevicesUCX", IRRELEVANT },
    { "PMIxTlsUCX", IRRELEVANT },
    { 0 },
};

const struct key drover_keys[] = {
    { "OrphanPolicy", STORE(parse_orphan_policy, enum orphan_policy, conf.orphan_policy) },
    { "OrphanRetries", U16(conf.orphan_retries), DEFAULT("3") },
    { "NodeOomPolicy", STORE(parse_node_oom_policy, enum node_oom_policy, conf.node_oom_policy) },
    { "OomRetry", BOOLEAN(conf.oom_retry), DEFAULT("no") },
    { "Witness", BOOLEAN(conf.witness), DEFAULT("yes") },
    { "JournalMaxAge", STORE(parse_age, uint64_t, conf.journal_max_age), DEFAULT("7d") },
    { "JournalMaxSize", STORE(parse_size, uint64_t, conf.journal_max_bytes), DEFAULT("256M") },
    { "OomProgram", PATH(conf.oom_program) },
    { "OomProgramTimeout", U16(conf.oom_program_timeout), DEFAULT("30") },
    { "PmixLibrary", STORE(parse_full_path, const char *, conf.pmix_library) },
    { 0 },
};
