/* The exit codes of `drover`, as man/drover.1 promises them. */
#pragma once

enum {
    EXIT_NOT_FOUND = 1,
    EXIT_USAGE = 2,
    EXIT_NO_ANSWER = 3,
};
