/* The daemon's answers, for people. The daemon has already escaped users' text. */
#pragma once

#include "common/text.h"

#include <jansson.h>

void show_why(const json_t *reply);
void show_jobs(const json_t *reply);
void show_status(const json_t *status);
void show_event(const json_t *event);

/* Members of an object. One that is null or missing reads as "", 0 or false. */
bool has(const json_t *object, const char *key);
const char *text_in(const json_t *object, const char *key);
uint64_t count_in(const json_t *object, const char *key);
double real_in(const json_t *object, const char *key);
bool flag_in(const json_t *object, const char *key);
/* "64 MiB", or "-" */
struct phrase size_in(const json_t *object, const char *key);

enum colour {
    PLAIN = 0,
    BOLD = 1,
    RED = 31,
    GREEN = 32,
    YELLOW = 33,
};

/* Prints to stdout, in colour only if that is a terminal. */
void paint(enum colour colour, const char *format, ...) PRINTF(2);
/* A line of a two-column list, with the text wrapped under itself. */
void row(const char *label, enum colour colour, const char *format, ...) PRINTF(3);

/* "2026-03-01 14:02:11", in local time */
struct phrase text_moment(double time);
/* "0.4 s", "3 min 20 s", "2 d 5 h" */
struct phrase text_duration(double seconds);
/* "42", or "123_4" for a task of an array */
struct phrase text_job(const json_t *step);
