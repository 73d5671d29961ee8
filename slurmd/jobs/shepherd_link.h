/*
 * The supervisor's hold on one shepherd: starts or finds it, hears it, and notices when it has died
 * or fallen silent. Who comes next is for supervisor.c to say.
 */
#pragma once

#include "slurmd/jobs/step.h"

/* In seconds. */
static const double JOURNAL_TIMEOUT = 5;
static const double FIRST_PAUSE = 0.02;

void link_init(struct step *step);
/* Starts a shepherd, and link_begin sets it to work or counts the failure. */
void link_spawn(struct step *step, bool adopting);
void link_begin(struct step *step);
/* To the shepherd that an earlier daemon started, if there is one. */
void link_resume(struct step *step);
/* When its deadline has passed: pings the shepherd, or replaces one that owes an answer. */
void link_check(struct step *step);
void link_close(struct step *step);
void link_pass_notices(struct step *step);

/* Leaves word that the launch was answered, until a shepherd's socket takes its place. */
void link_note_reply(const struct step *step);
/* After a restart: whether that word is still there, so that no task can have been forked. */
bool link_never_launched(const struct step *step);

/* What the link tells supervisor.c. A `deadline` of 0 is none. */
void supervisor_become(struct step *step, enum supervisor_state state, double deadline);
void supervisor_count_failure(struct step *step, enum incident_kind kind);
void supervisor_vacate(struct step *step);
