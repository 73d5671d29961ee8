/* `drover-slurmd --sack RUN-FOLDER SLURM.CONF TTL CLUSTER ids|identities`; see keeper.h. */
#pragma once

int sack_main(int argc, char **argv);
