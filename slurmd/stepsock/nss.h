/* What nss_slurm asks a step's socket: its user, its groups, and the addresses of nodes. */
#pragma once

#include "slurmd/jobs/step.h"

struct nss_question {
    pid_t asker;
    uint32_t mode;
    uint32_t id; /* of a user or a group */
    struct bytes name;
};

void nss_tell_user(struct step *step, struct nss_question question, struct buf *out);
void nss_tell_groups(struct step *step, struct nss_question question, struct buf *out);
void nss_tell_host(struct step *step, struct nss_question question, struct buf *out);
void nss_forget(struct step *step);
