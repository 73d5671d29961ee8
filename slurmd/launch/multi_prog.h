/* The file of `srun --multi-prog`: lines of "RANKS PROGRAM ARGUMENT...". */
#pragma once

#include "common/strv.h"

/* Appends the command of the first line that has `rank`. Returns false if there is none. */
bool multi_prog_command(const char *file, uint32_t rank, struct strv *argv);
