/*
 * The one way in which a process of drover-stepd joins a job's cgroup and becomes its user.
 *
 *                                           joins the cgroup   becomes the user
 *     a task, and its task epilogs          yes                yes
 *     a Prolog under PrologFlags=RunInJob   yes                no
 *     the hook that forwards X11            yes                yes
 *     an MPI server; the hooks for sbcast,
 *     forwarded data and removal; the child
 *     that reopens stderr for an adopter    no                 yes
 *
 * Task prologs and the login shell are children of a task that has entered.
 */
#pragma once

#include "stepd/shared/spec.h"

struct identity {
    uid_t uid;
    gid_t gid;
    const gid_t *groups;
    size_t group_count;
};

/* It points into `spec`. */
struct identity identity_of_step(const struct step_spec *spec);

/*
 * For root: acts as the user for a while. Take the groups first; `own` is then good for
 * resume_identity, also after a failure.
 */
int borrow_groups(const struct identity *user, struct identity *own, struct err *err);
int borrow_uid(const struct identity *user, struct err *err);
void resume_identity(struct identity *own);

struct job_entry {
    /* As given to the cgroup_fork that made this process. With no step, it stays where it is. */
    const struct step_id *step;
    uint32_t task;
    /* If set, it is called in the cgroup and before root is given up. It exits if it fails. */
    void (*while_root)(struct job_entry *entry);
    const struct identity *user; /* NULL to keep the present identity */

    const char *failed_stage; /* set by a failure: "cgroup" or "user" */
};

/* For a process with one thread. There is no way back, and after a failure it must exit. */
int enter_job(struct job_entry *entry, struct err *err);

/* Lets the OOM killer choose this process, which inherited the daemon's protection. Needs root. */
int drop_oom_protection(struct err *err);
