/* An HTTP request on the node's port. */
#include "proto/http.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct err err;
    struct bytes head = { data, size };
    if (http_missing(head, &err) != 0)
        return 0;
    struct http_request request = http_decode(head);
    size_t length = strnlen(request.path, sizeof request.path);
    assert(length < sizeof request.path && !strpbrk(request.path, "? \r\n"));
    assert(!length || memmem(data, size, request.path, length));
    return 0;
}
