/* Building JSON in which users' text stays text. Any thread may use it on values of its own. */
#pragma once

#include "common/base.h"

#include <jansson.h>

/* Each sets one member. `put` takes over the value, and makes null of NULL. */
void put(json_t *object, const char *key, json_t *value);
void put_number(json_t *object, const char *key, uint64_t number);
void put_flag(json_t *object, const char *key, bool flag);
/* Escaped as by text_escape; null for NULL. */
void put_text(json_t *object, const char *key, const char *text);
/* Null for 0, which stands for "none" or "not known". */
void put_known(json_t *object, const char *key, uint64_t number);
/* Seconds since 1970; null for 0. */
void put_time(json_t *object, const char *key, int64_t time_us);
/* "exit_code" and "signal", from a wait status or NO_STATUS. */
void put_status(json_t *object, int status);
/* Null if `from` lacks it. */
void copy_member(json_t *to, const json_t *from, const char *key);

/* Each adds an empty value and returns it, still owned by its parent. */
json_t *put_object(json_t *object, const char *key);
json_t *put_array(json_t *object, const char *key);
json_t *append_object(json_t *array);

/* A member that is missing, or of another type, reads as 0, NULL or false. */
double number_in(const json_t *object, const char *key);
const char *string_in(const json_t *object, const char *key);
bool string_is(const json_t *object, const char *key, const char *text);

/* {"error": text, "code": code}, as a new reference. */
json_t *refusal_of(const char *code, const char *format, ...) PRINTF(2);

/* One line, with its newline. The caller frees it. */
char *to_json_line(const json_t *value);
