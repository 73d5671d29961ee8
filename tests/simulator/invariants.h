/*
 * The models call these as things happen. A `check_` ends the schedule if an invariant is broken,
 * or if a named race has happened; a `note_` keeps what it needs to tell the two apart.
 */
#pragma once

#include "tests/simulator/node.h"

/* races.c */
void note_leaving(const struct job_record *job);
void note_rollback(void);
void note_request(struct node *node, const struct call *call);
void note_launch(struct node *node, const struct call *call, bool joins, bool replaces);
void note_reply(struct node *node, const struct call *call);
void note_sending(struct call *call, uint32_t job);
void note_lost_entry(struct node *node, const struct run_entry *entry);
void note_drop(struct journal *journal);
/* Each returns unless its race explains why `call` was wrong from `since` on. */
void concede_if_in_flight(const struct call *call, double since);
void concede_if_unheard(const struct call *call, double since, double known_at);
void concede_if_lookalike(const struct node *node, const struct true_run *old,
                          const struct job_record *job);
void concede_if_suspension_unheard(const struct node *node, const struct job_record *job);
void concede_if_misdated(const struct journal *journal);
void concede_if_stale(const struct node *node, uint32_t job);
void concede_if_let_go(const struct journal *journal);

/* invariants.c. The controller is about to act on a call. */
void check_run_write(const struct job_record *job, const struct call *call);
void check_step_write(const struct step_record *step, const struct call *call);
void check_result(const struct job_record *job, const struct call *call);
void check_requeue(struct job_record *job, const struct call *call);
void check_update(const struct job_record *job, const struct call *call);
void check_epilog(const struct job_record *job, const struct call *call);
void check_refusal(const struct job_record *job, const struct call *call);
void check_missed_job(const struct job_record *job, const struct call *call);
void check_start(struct job_record *job);

/* A node is about to act. */
void check_status(const struct call *call);
void check_registration(const struct call *call);
void check_stop(const struct journal *journal, const struct call *call);
void check_refused_termination(const struct call *call);
void check_skip(const struct node *node, const struct call *call);
void check_script_start(const struct journal *journal);
/* The node's latest script of that submission, or NULL. */
const struct journal *last_script(const struct node *node, unsigned submission);
/* Whether the controller's job goes by what that run does. */
bool stands_for(const struct true_run *run, const struct job_record *job);

/* settling.c. The faults are over. */
void check_what_nodes_know(void);
void check_repeated_termination(const struct job_record *job);
void check_agreement(void);
void check_emptiness(bool spares_tallies);
bool runs_are_stored(const struct local_job *memory, const struct local_job *spool);
void note_call(const struct call *call);
/* Returns whether the schedule was a quiet one. */
bool check_quiet_calls(void);
