/* `drover doctor`: whether this node can serve Slurm. See man/drover.1. */
#pragma once

/* `argv[0]` is skipped, and the options follow it. Returns the exit code. */
int doctor_main(int argc, char **argv);
