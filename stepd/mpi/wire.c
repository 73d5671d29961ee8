#include "stepd/mpi/wire.h"

#include <arpa/inet.h>
#include <string.h>

void put_u16(struct buf *out, uint16_t number)
{
    buf_append(out, &(uint16_t){ htons(number) }, sizeof number);
}

void put_u32(struct buf *out, uint32_t number)
{
    buf_append(out, &(uint32_t){ htonl(number) }, sizeof number);
}

void put_string(struct buf *out, const char *text)
{
    size_t size = text ? strlen(text) + 1 : 0;
    put_u32(out, size);
    buf_append(out, text, size);
}

static const uint8_t *get_bytes(struct reading *in, size_t size)
{
    in->broken |= size > in->left.size;
    if (in->broken)
        return NULL;
    const uint8_t *start = in->left.data;
    in->left = (struct bytes){ start + size, in->left.size - size };
    return start;
}

uint16_t get_u16(struct reading *in)
{
    const uint8_t *bytes = get_bytes(in, sizeof(uint16_t));
    return bytes ? bytes[0] << 8 | bytes[1] : 0;
}

uint32_t get_u32(struct reading *in)
{
    uint32_t high = get_u16(in), low = get_u16(in);
    return in->broken ? 0 : high << 16 | low;
}

const char *get_string(struct reading *in)
{
    uint32_t size = get_u32(in);
    const uint8_t *bytes = size ? get_bytes(in, size) : NULL;
    in->broken |= bytes && bytes[size - 1] != '\0';
    return in->broken ? NULL : (const char *)bytes;
}
