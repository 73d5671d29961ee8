/* job_container.conf, namespace.yaml and oci.conf, for this node. Any text may be NULL. */
#pragma once

#include "common/strv.h"

struct conf_namespace {
    const char *base; /* NULL if jobs get no namespace here */
    bool is_linux;    /* namespace/linux, and not tmpfs */
    bool makes_base, is_shared, wraps_steps, has_own_pids, has_own_users;
    struct strv folders, backings, options; /* see struct namespace_spec */
    const char *init_script, *clone_script, *clone_epilog, *user_script;
    uint32_t script_seconds, epilog_seconds;
};

struct conf_oci {
    const char *run, *create, *start, *query, *kill, *delete;
    const char *parent, *mount_point;
    const char *hidden_variables, *hidden_from_runtime, *disabled_hooks;
    uint32_t env_file;
    bool ignores_config, keeps_files;
};
