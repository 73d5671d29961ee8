/*
 * One run of a site's program, in a hook. Its state is in the run folder, so that a crash of the
 * daemon does not disturb it, and a crash of the hook only makes it run again.
 */
#pragma once

#include "stepd/shared/spec.h"

#include <ev.h>

enum script_state {
    SCRIPT_NONE,
    SCRIPT_DUE,
    SCRIPT_RUNNING,
    SCRIPT_DONE,
};

enum script_mode {
    SCRIPT_EACH,    /* the arguments are glob patterns */
    SCRIPT_SERIAL,  /* the same, and it waits for others of this mode */
    SCRIPT_COMMAND, /* the arguments are one command */
    SCRIPT_LASTING, /* the same, and what it leaves running is not killed */
    SCRIPT_QUERY,   /* as SCRIPT_COMMAND, and the start of what it prints is kept */
};

struct script {
    void (*done)(struct script *script); /* from the loop */
    enum script_state state;
    int status; /* as from waitpid */

    uint32_t restart;     /* of its run, if it is a job's */
    int64_t described_us; /* if an earlier daemon described it */

    struct step_id inside; /* the step in whose cgroup it runs, if `inside.job` is set */

    char *path;
    enum script_mode mode;
    uint32_t seconds;
    unsigned tries;
    double started_at;
    ev_io hook;
    ev_timer pause;
};

/* Makes it SCRIPT_DUE. Takes the accepted record, the arguments and the environment from `spec`. */
void script_describe(struct script *script, const char *name, struct step_spec *spec);
/* `seconds` is the limit for each program; 0 for none. */
void script_start(struct script *script, enum script_mode mode, uint32_t seconds);
/* Takes up what an earlier daemon described: as due, or as done. */
void script_recover(struct script *script, const char *name);
/* Whether an earlier daemon's hook is still at it. */
bool script_may_have_hook(const struct script *script);
/* Of a SCRIPT_QUERY that is done; or NULL. The caller frees it. */
char *script_output(const struct script *script);
/* Back to SCRIPT_NONE. A hook that runs is killed. */
void script_remove(struct script *script);

/* The caller frees it. */
char *script_folder(void);
