/*
 * A job's private namespaces, which its prolog's hook makes and its epilog's removes. They lie as
 * stock's do, so that the site's scripts find them:
 *
 *     BASE/JOB         a private mount, for root alone
 *     BASE/JOB/.ns     the pin
 *     BASE/JOB/.JOB    the user's folders
 *     BASE/JOB/.drover struct namespace_note
 */
#pragma once

#include "stepd/shared/spec.h"

/* Each does nothing unless the description asks for that work, and may be repeated. */
int namespace_make(const struct step_spec *spec, struct err *err);
/* For a removal or a sweep. It logs what stays. */
void namespace_clear_away(const struct step_spec *spec);

/* Between the files of this work. */
struct namespace_place {
    const struct step_spec *spec;
    uint32_t job;
    char *folder, *pin, *source;
};

struct namespace_note {
    uint32_t is_whole, restart, uid;
    int32_t first_pid; /* of its own pids, by the node's count; or 0 */
    uint64_t start_time;
};

enum {
    NAMESPACE_SCRIPT_SECONDS = 10
};

/* namespace.c. `variable` is one more for the script, or NULL. */
int namespace_run_script(const struct namespace_place *place, const char *path, uint32_t seconds,
                         const char *variable, struct err *err);
int namespace_write_note(const struct namespace_place *place, const struct namespace_note *note,
                         struct err *err);

/* namespace_pins.c */
int namespace_pin(const struct namespace_place *place, struct namespace_note *note,
                  struct err *err);

/* namespace_mounts.c: in the new mount namespace. */
int namespace_arrange_mounts(const struct namespace_place *place, struct err *err);
