#include "proto/base64.h"

#include "common/alloc.h"

#include <ctype.h>
#include <openssl/evp.h>
#include <string.h>

char *base64_encode(struct bytes bytes)
{
    char *text = xmalloc((bytes.size + 2) / 3 * 4 + 1);
    EVP_EncodeBlock((uint8_t *)text, bytes.data, (int)bytes.size);
    return text;
}

char *base64_encode_for_url(struct bytes bytes)
{
    char *text = base64_encode(bytes);
    text[strcspn(text, "=")] = '\0';
    for (char *at = text; (at = strpbrk(at, "+/"));)
        *at = *at == '+' ? '-' : '_';
    return text;
}

bool base64_decode(const char *text, size_t length, struct buf *out)
{
    while (length && text[length - 1] == '=')
        length--;
    if (length % 4 == 1 || length > FRAME_MAX_BYTES)
        return false;
    size_t padded = (length + 3) / 4 * 4;
    AUTO_FREE uint8_t *standard = memset(xmalloc(padded + 1), 'A', padded + 1);
    for (size_t i = 0; i < length; i++) {
        standard[i] = text[i] == '-' ? '+' : text[i] == '_' ? '/' : text[i];
        if (!isalnum(standard[i]) && standard[i] != '+' && standard[i] != '/')
            return false; /* OpenSSL would pass over some */
    }
    *out = (struct buf){ xmalloc(padded + 1), length * 3 / 4, padded + 1 };
    return EVP_DecodeBlock(out->data, standard, (int)padded) >= 0;
}
