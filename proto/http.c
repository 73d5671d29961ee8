#include "proto/http.h"

#include "common/alloc.h"
#include "common/text.h"

#include <string.h>

bool http_begins(const uint8_t *prefix)
{
    return memcmp(prefix, "GET ", 4) == 0 || memcmp(prefix, "HEAD", 4) == 0;
}

ssize_t http_missing(struct bytes got, struct err *err)
{
    if (got.size &&
        (memmem(got.data, got.size, "\n\r\n", 3) || memmem(got.data, got.size, "\n\n", 2)))
        return 0;
    if (got.size >= HTTP_MAX_BYTES)
        return err_set(err, 0, "an HTTP request is longer than %s", text_size(HTTP_MAX_BYTES).text);
    return (ssize_t)(HTTP_MAX_BYTES - got.size);
}

struct http_request http_decode(struct bytes head)
{
    struct http_request request = { 0 };
    AUTO_FREE char *line = xstrndup((const char *)head.data, head.size);
    line[strcspn(line, "\r\n")] = '\0';
    char *rest = line;
    const char *method = strsep(&rest, " "), *target = strsep(&rest, " ");
    request.wants_body = strcmp(method, "HEAD") != 0;
    if (rest && text_starts_with(rest, "HTTP/1.") && strcspn(target, "?") < sizeof request.path)
        memcpy(request.path, target, strcspn(target, "?"));
    return request;
}

void http_answer(const struct http_request *request, const char *status, const char *text,
                 struct buf *out)
{
    AUTO_FREE char *about_body = text ? xasprintf("Content-Type: text/plain; version=0.0.4\r\n"
                                                  "Content-Length: %zu\r\n",
                                                  strlen(text))
                                      : NULL;
    AUTO_FREE char *answer = xasprintf("HTTP/1.1 %s\r\nConnection: close\r\n%s\r\n%s", status,
                                       about_body ?: "", text && request->wants_body ? text : "");
    buf_append(out, answer, strlen(answer));
}
