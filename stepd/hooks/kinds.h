/* This folder's hooks. Each gets the arguments that follow its name, and returns 0 or -1. */
#pragma once

#include "common/err.h"

int hook_bcast(char **arguments, struct err *err);
int hook_forward(char **arguments, struct err *err);
int hook_remove(char **arguments, struct err *err);
int hook_task_epilog(char **arguments, struct err *err);
int hook_script(char **arguments, struct err *err);
int hook_host(char **arguments, struct err *err);
int hook_x11(char **arguments, struct err *err);
int hook_x11_end(char **arguments, struct err *err);
