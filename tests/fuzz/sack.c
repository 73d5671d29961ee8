/* A request at the sack socket, read as the server reads it. */
#include "proto/sack.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct err err;
    struct bytes got = { data, 0 };
    ssize_t missing;
    while ((missing = sack_missing(got, &err)) > 0 && got.size < size)
        got.size = MIN(size, got.size + missing);
    struct sack_request request;
    if (missing || sack_decode(got, &request, &err) < 0)
        return 0;
    assert(got.size <= SACK_MAX_BYTES);
    assert(request.kind == SACK_SIGN ? request.payload.size < got.size
                                     : strlen(request.token) < got.size);
    return 0;
}
