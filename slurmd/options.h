/* The daemon's command line, which is slurmd's. See drover-slurmd(8). */
#pragma once

#include "slurmd/conf/conf.h"
#include "slurmd/conf/logging.h"

struct options {
    const char *conf_path, *conf_server, *auth_info;
    struct node_choice choice;
    const char *wanted_feature, *extra, *instance_id, *instance_type;
    bool claims_boot, locks_memory;
    struct logging_options logging;
    struct strv passed_over; /* warnings, which wait for the log file */
};

/* Exits after a mistake, and after an option that only prints. */
struct options options_parse(int argc, char **argv);
