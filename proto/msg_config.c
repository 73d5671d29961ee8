/* The tables of the messages in msg_config.h. */
#include "proto/tables.h"

static const struct field config_fields[] = {
    { SKIP(u64, "only if changed since") },
    { END_OF_TABLE },
};
const struct wire_type wire_config = { .fields = config_fields };

static const struct field pair_fields[] = {
    { SKIP(string, "key") },
    { SKIP(string, "value") },
    { END_OF_TABLE },
};
static const struct wire_type wire_pair = { .size = 1, .fields = pair_fields };

#define OWNER struct msg_config_reply
static const struct field config_reply_fields[] = {
    { FIELD(now) },
    { SKIP(u16, "accounting enforcement") },
    { SKIP(string, "accounting backup host") },
    { SKIP(string, "accounting host") },
    { SKIP(string, "accounting external host") },
    { SKIP(string, "accounting parameters") },
    { SKIP(u16, "accounting port") },
    { SKIP(string, "accounting TRES") },
    { SKIP(string, "accounting type") },
    { SKIP(string, "accounting user"), .until = V25_05 },
    { SKIP(pair, "acct_gather.conf"), .shape = SHAPE_LIST },
    { SKIP(string, "energy plugin") },
    { SKIP(string, "file system plugin") },
    { SKIP(string, "interconnect plugin") },
    { SKIP(u16, "node sampling period") },
    { SKIP(string, "profile plugin") },
    { SKIP(string, "other authentication types") },
    { SKIP(string, "other authentication parameters") },
    { SKIP(string, "AuthInfo") },
    { SKIP(string, "AuthType") },
    { SKIP(u16, "BatchStartTimeout") },
    { SKIP(u64, "start time") },
    { SKIP(string, "burst buffer plugin") },
    { SKIP(string, "BcastExclude") },
    { SKIP(string, "BcastParameters") },
    { SKIP(string, "CertmgrParameters"), .since = V25_05 },
    { SKIP(string, "CertmgrType"), .since = V25_05 },
    { SKIP(pair, "cgroup.conf"), .shape = SHAPE_LIST },
    { SKIP(string, "CliFilterParameters"), .since = V25_11 },
    { SKIP(string, "CliFilterPlugins") },
    { FIELD(cluster_name) },
    { SKIP(string, "CommunicationParameters") },
    { SKIP(u16, "CompleteWait") },
    { SKIP(u32, "flags") },
    { SKIP(string, "controller addresses"), .shape = SHAPE_ARRAY },
    { SKIP(string, "controller names"), .shape = SHAPE_ARRAY },
    { SKIP(string, "CoreSpecPlugin"), .until = V23_11 },
    { SKIP(u32, "CpuFreqDef") },
    { SKIP(u32, "CpuFreqGovernors") },
    { SKIP(string, "CredType") },
    { SKIP(string, "DataParserParameters"), .since = V24_11 },
    { SKIP(u64, "default memory") },
    { FIELD(debug_flags) },
    { SKIP(string, "DependencyParameters") },
    { SKIP(u16, "EioTimeout") },
    { SKIP(u16, "EnforcePartLimits") },
    { SKIP(string, "Epilog"), .until = V23_11 },
    { SKIP(string, "epilogs"), .shape = SHAPE_ARRAY, .since = V24_05 },
    { SKIP(u32, "EpilogMsgTime") },
    { SKIP(string, "EpilogSlurmctld"), .until = V23_11 },
    { SKIP(string, "controller's epilogs"), .shape = SHAPE_ARRAY, .since = V24_05 },
    { SKIP(u16, "EpilogTimeout"), .since = V25_05 },
    { SKIP(pair, "ext_sensors.conf"), .shape = SHAPE_LIST, .until = V23_11 },
    { SKIP(string, "ExtSensorsType"), .until = V23_11 },
    { SKIP(u16, "ExtSensorsFreq"), .until = V23_11 },
    { SKIP(string, "FederationParameters") },
    { SKIP(u32, "FirstJobId") },
    { SKIP(u16, "FairShareDampeningFactor") },
    { SKIP(u16, "GetEnvTimeout"), .until = V24_11 },
    { SKIP(string, "GresTypes") },
    { SKIP(u16, "GroupUpdateTime") },
    { SKIP(u16, "GroupUpdateForce") },
    { SKIP(string, "GpuFreqDef") },
    { SKIP(string, "HashPlugin"), .since = V24_05 },
    { FIELD(conf_hash) },
    { END_OF_TABLE },
};
const struct wire_type wire_config_reply = WIRE_RECORD(config_reply_fields);
#undef OWNER

static const struct field config_files_query_fields[] = {
    { SKIP(u32, "for a node, not a client"), .constant = 1 },
    { SKIP(u16, "port of a login node's daemon"), .since = V25_05 },
    { END_OF_TABLE },
};
const struct wire_type wire_config_files_query = { .fields = config_files_query_fields };

#define OWNER struct config_file
static const struct field config_file_fields[] = {
    { FIELD(exists) }, { FIELD(executable), .since = V23_11 }, { FIELD(name) }, { FIELD(content) },
    { END_OF_TABLE },
};
static const struct wire_type wire_config_file = WIRE_RECORD(config_file_fields);
#undef OWNER

#define OWNER struct msg_config_files
static const struct field config_files_fields[] = {
    { FIELD_AS(files, &wire_config_file), .shape = SHAPE_LIST },
    { SKIP(string, "SlurmdSpoolDir") },
    { END_OF_TABLE },
};
const struct wire_type wire_config_files = WIRE_RECORD(config_files_fields);
#undef OWNER
