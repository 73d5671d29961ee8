/* The options that only print. Each returns an exit code. */
#pragma once

#include "slurmd/conf/conf.h"

/* -C */
int print_hardware(const char *parameters);
/* -G */
int print_gres(const char *conf_path, const struct node_choice *choice);
