/* `drover why --cluster`: asks all of a job's nodes at once, as the user who runs it. */
#pragma once

/* Prints one line of JSON, as the daemon's socket would. */
int cluster_main(int argc, char **argv);
