#include "common/text.h"

#include <ctype.h>
#include <string.h>
#include <sys/random.h>

struct phrase text_size(uint64_t bytes)
{
    static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
    size_t unit = 0;
    while (unit + 1 < COUNT_OF(units) && bytes >> (10 * (unit + 1)))
        unit++;
    double value = (double)bytes / (double)(UINT64_C(1) << (10 * unit));
    bool whole = (uint64_t)(value * 10 + 0.5) % 10 == 0;
    int decimals = !whole && (value < 10 || bytes >= GIB);

    struct phrase size;
    snprintf(size.text, sizeof size.text, "%.*f %s", decimals, value, units[unit]);
    return size;
}

struct phrase text_time(time_t when)
{
    struct phrase stamp;
    strftime(stamp.text, sizeof stamp.text, "%FT%T", localtime_r(&when, &(struct tm){ 0 }));
    return stamp;
}

static bool is_harmless(uint32_t point)
{
    bool control = point < 0x20 || (point >= 0x7f && point < 0xa0);
    bool reorders = (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
    bool surrogate = point >= 0xd800 && point < 0xe000;
    return !control && !reorders && !surrogate && point <= 0x10ffff;
}

/* The length of the harmless UTF-8 character at `at`, or 0. mbrtowc would depend on the locale. */
static size_t harmless_length(const unsigned char *at)
{
    static const uint32_t least[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
    if (*at < 0x80)
        return is_harmless(*at);
    if (*at < 0xc0 || *at >= 0xf8)
        return 0;
    size_t length = 2 + (*at >= 0xe0) + (*at >= 0xf0);
    uint32_t point = *at & (0x7f >> length);
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (at[i] & 0x3f);
    }
    return point >= least[length] && is_harmless(point) ? length : 0;
}

char *text_escape(char *out, size_t size, const char *text)
{
    size_t used = 0;
    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        size_t length = harmless_length(at);
        size_t needed = length ? length : strlen("\\xNN");
        if (used + needed >= size)
            break;
        if (length)
            memcpy(out + used, at, length);
        else
            snprintf(out + used, size - used, "\\x%02x", *at);
        used += needed;
        at += MAX(length, 1);
    }
    out[used] = '\0';
    return out;
}

void text_copy(char *out, size_t size, const char *text)
{
    snprintf(out, size, "%s", text);
}

struct phrase text_nonce(void)
{
    uint64_t nonce = 0;
    struct phrase phrase;
    UNUSED ssize_t always_whole = getrandom(&nonce, sizeof nonce, GRND_INSECURE);
    snprintf(phrase.text, sizeof phrase.text, "%012jx", (uintmax_t)nonce >> 16);
    return phrase;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_to_number(const char *text, uint64_t most, uint64_t *number)
{
    if (!isdigit((unsigned char)*text))
        return false;
    char *end;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return !errno && !*end && *number <= most;
}

/* 0 if it is no unit. */
static uint64_t size_unit(const char *suffix)
{
    static const char LETTERS[] = "KMGT";
    const char *letter = strchr(LETTERS, toupper((unsigned char)*suffix)), *rest = suffix + 1;
    if (!letter || (*rest && strcasecmp(rest, "B") != 0 && strcasecmp(rest, "iB") != 0))
        return 0;
    return (uint64_t)KIB << 10 * (letter - LETTERS);
}

bool text_to_size(const char *text, uint64_t bare_unit, uint64_t *bytes)
{
    char *end;
    double number = strtod(text, &end);
    if (end == text || end != text + strspn(text, "0123456789."))
        return false;
    uint64_t unit = *end ? size_unit(end) : bare_unit;
    if (!unit && (*end || number > 0))
        return false;
    number *= (double)unit;
    if (number >= (double)INT64_MAX)
        return false;
    *bytes = number;
    return true;
}

unsigned text_time_unit(const char *unit)
{
    static const struct {
        const char *name;
        unsigned seconds;
    } units[] = {
        { "second", 1 }, { "minute", 60 }, { "hour", 3600 }, { "day", 86400 }, { "week", 7 * 86400 }
    };
    size_t length = strlen(unit);
    if (length > 2 && strchr("sS", unit[length - 1])) /* "ms" is no plural */
        length--;
    for (size_t i = 0; length && i < COUNT_OF(units); i++)
        if (strncasecmp(unit, units[i].name, length) == 0)
            return units[i].seconds;
    return 0;
}
