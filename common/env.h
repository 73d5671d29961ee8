/* An environment as a list of NAME=value strings, apart from the process's own. */
#pragma once

#include "common/strv.h"

/* NULL if it is not set. */
const char *env_get(const struct strv *env, const char *name);
void env_set(struct strv *env, const char *name, const char *format, ...) PRINTF(3);
/* Unless `text` is NULL. */
void env_set_if(struct strv *env, const char *name, const char *text);
/* Sets from "NAME=value". */
void env_put(struct strv *env, const char *entry);
void env_unset(struct strv *env, const char *name);
