#include "slurmd/diag/json.h"

#include "common/alloc.h"
#include "common/text.h"

#include <string.h>
#include <sys/wait.h>

void put(json_t *object, const char *key, json_t *value)
{
    json_object_set_new_nocheck(object, key, value ? value : json_null());
}

void put_number(json_t *object, const char *key, uint64_t number)
{
    put(object, key, json_integer((json_int_t)MIN(number, INT64_MAX)));
}

void put_flag(json_t *object, const char *key, bool flag)
{
    put(object, key, json_boolean(flag));
}

void put_text(json_t *object, const char *key, const char *text)
{
    size_t room = text ? strlen(text) * strlen("\\xNN") + 1 : 1;
    AUTO_FREE char *safe = xmalloc(room);
    put(object, key, text ? json_string(text_escape(safe, room, text)) : NULL);
}

void put_known(json_t *object, const char *key, uint64_t number)
{
    if (number)
        put_number(object, key, number);
    else
        put(object, key, NULL);
}

void put_time(json_t *object, const char *key, int64_t time_us)
{
    put(object, key, time_us ? json_real((double)time_us / 1e6) : NULL);
}

void put_status(json_t *object, int status)
{
    bool known = status >= 0;
    put(object, "exit_code", known && WIFEXITED(status) ? json_integer(WEXITSTATUS(status)) : NULL);
    put(object, "signal", known && WIFSIGNALED(status) ? json_integer(WTERMSIG(status)) : NULL);
}

void copy_member(json_t *to, const json_t *from, const char *key)
{
    put(to, key, json_incref(json_object_get(from, key)));
}

json_t *put_object(json_t *object, const char *key)
{
    put(object, key, json_object());
    return json_object_get(object, key);
}

json_t *put_array(json_t *object, const char *key)
{
    put(object, key, json_array());
    return json_object_get(object, key);
}

json_t *append_object(json_t *array)
{
    json_array_append_new(array, json_object());
    return json_array_get(array, json_array_size(array) - 1);
}

double number_in(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

const char *string_in(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

bool string_is(const json_t *object, const char *key, const char *text)
{
    const char *own = string_in(object, key);
    return own && strcmp(own, text) == 0;
}

json_t *refusal_of(const char *code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    json_t *refusal = json_object();
    put_text(refusal, "error", text);
    put_text(refusal, "code", code);
    return refusal;
}

char *to_json_line(const json_t *value)
{
    /* Sixteen digits hold a time to the microsecond, and none of a double's noise. */
    AUTO_FREE char *text = json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(16));
    if (!text)
        abort();
    return xasprintf("%s\n", text);
}
