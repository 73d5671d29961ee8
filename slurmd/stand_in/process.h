/* `drover-slurmd --stand-in`. slurmd/jobs/stand_in.h says what it is for. */
#pragma once

/*
 * The arguments: run folder, spool, node, NodeOomPolicy, a credential's life, SlurmdTimeout; and
 * then "slurm" with the path of slurm.conf, or "munge" with any socket.
 */
int stand_in_main(int argc, char **argv);
