/* Turns a command's options into members of its request. A wrong one ends the program. */
#pragma once

#include <jansson.h>

void request_add_option(json_t *request, const char *option, const char *value);
/* Any text, made fit for JSON. */
json_t *string_of(const char *text);
