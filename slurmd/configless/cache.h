/* A configless node's files in the spool. Every call may block, and any thread may make one. */
#pragma once

#include "proto/msg.h"
#include "slurmd/conf/conf.h"

/*
 * Reads the files as the daemon would, without touching the cache. If it could run with them,
 * returns the folder that they belong in, which the caller frees.
 */
char *cache_check(const struct msg_config_files *files, const struct node_choice *choice,
                  struct err *err);

/* Replaces each file in the folder at a stroke. */
int cache_store(const char *path, const struct msg_config_files *files, struct err *err);

/* Links the folder from where Slurm's commands look. */
int cache_announce(const char *folder, struct err *err);

/* The node's cache as an earlier daemon of this boot announced it, or NULL. The caller frees it. */
char *cache_find(const struct node_choice *choice);
