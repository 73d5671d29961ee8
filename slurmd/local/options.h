/* The command line of `drover run`. */
#pragma once

#include "common/base.h"
#include "common/err.h"

/* A limit of 0 is none. */
struct run_options {
    uint64_t memory; /* bytes */
    uint64_t cpus;
    double seconds;
    const char *report; /* or NULL */
    char **command;
};

/* Exits after --help. */
int run_options_parse(struct run_options *options, int argc, char **argv, struct err *err);
