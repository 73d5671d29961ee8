/* Where the keys of auth/slurm lie. They never come from the controller. */
#pragma once

#include "proto/token_keys.h"

/* `slurm_conf` is NULL before a configless node has one. Both may hang, as any file can. */
bool key_file_exists(const char *slurm_conf);
struct token_keys *key_file_read(const char *slurm_conf, struct err *err);
