/* What a prolog or an epilog is told about its job. */
#pragma once

#include "common/strv.h"
#include "proto/cred.h"

struct script_subject {
    uint32_t job, restart, het_job, uid, gid;
    int64_t credential_time;
    enum dialect dialect; /* of the message that calls for the script */
    const char *nodes, *work_dir;
    const struct job_cred *cred;  /* may be NULL for an epilog */
    const struct gres_list *gres; /* may be NULL */
    struct strings spank_env;     /* that plugins have set in the user's command */
};

struct script_subject script_subject_of(const struct job_cred *cred);
bool script_subject_is_heterogeneous(const struct script_subject *subject);

/* `context` is "prolog_slurmd" or "epilog_slurmd". */
void script_environment(struct strv *env, const struct script_subject *subject,
                        const char *context);
void script_environment_of_end(struct strv *env, uint32_t status, uint32_t derived_status);
