/* A small chart of a step's memory over its life. */
#pragma once

#include <jansson.h>

/* Prints nothing for a step with too few samples to show a shape. */
void show_chart(const json_t *step);
