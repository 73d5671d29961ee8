/* The one error convention: return -1 and say what was tried. Log once, where the request ends. */
#pragma once

struct err {
    int code; /* an errno value, or 0 where none applies */
    char text[512];
};

/* Fills `err`, with the text of a nonzero `code` appended. */
void err_fill(struct err *err, int code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void err_prefix(struct err *err, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Both yield -1, in a way that static analysis can see. err_wrap puts context in front. */
#define err_set(...) (err_fill(__VA_ARGS__), -1)
#define err_wrap(...) (err_prefix(__VA_ARGS__), -1)
