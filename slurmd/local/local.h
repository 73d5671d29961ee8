/* `drover run`: one local command under a shepherd, with no Slurm. See man/drover.1. */
#pragma once

/* `argv[0]` is skipped, and the options follow it. Returns the exit code. */
int local_main(int argc, char **argv);
