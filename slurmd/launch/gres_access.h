/* What gres.c shares with the other files of this folder. */
#pragma once

#include "slurmd/gres/units.h"
#include "slurmd/launch/launch.h"

/* Whether each of conf_gres.devices may be opened. */
struct access {
    bool open[GRES_MAX_FILES];
};

const struct gres_list *gres_of_step(const struct launch *launch);
struct units units_of_step(const struct launch *launch, const struct gres_kind *kind);
void access_grant(struct access *access, const struct gres_kind *kind, const struct units *units);
/* Adds nothing unless devices are constrained. */
void access_list_denied(const struct access *access, struct strv *denied);
