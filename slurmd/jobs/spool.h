/*
 * The layout of SlurmdSpoolDir:
 *
 *     journal/42_0.batch              steps that the daemon still has in hand
 *     history/42_0.batch              the others, for `drover why`
 *     scripts/42_0.batch-TIME/slurm_script
 *     runs, tres
 *     events, drover.sock             see man/drover-socket.7
 *
 * Every folder is root's alone to change. Callers free the paths.
 */
#pragma once

#include "slurmd/conf/conf.h"
#include "stepd/shared/facts.h"

/* Waits for the disk. */
int spool_make_folders(const char *spool_dir, struct err *err);
/* The same for the start, where it also undoes what an installer did to owners and modes. */
int spool_take_over(const struct conf *conf, struct err *err);
/* Gives one of its folders `mode` and root as owner, if it exists and is root's or SlurmUser's. */
int spool_take_back(const struct conf *conf, const char *name, mode_t mode, struct err *err);

char *spool_path(const char *name);
char *spool_journal_path(struct step_id id);
char *spool_history_path(struct step_id id);
char *spool_script_path(const struct facts *facts);

/* Waits for the disk. The user may read and run the script. */
int spool_write_script(const char *path, const char *script, uid_t uid, gid_t gid, struct err *err);

/* These return at once, and leave the work to the workers. */
void spool_remove_script(const char *path);
void spool_sync_journal(struct step_id id);
/* Moves the journal to the history, which is kept within JournalMaxAge and JournalMaxSize. */
void spool_retire_journal(struct step_id id);
