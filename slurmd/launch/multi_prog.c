#include "slurmd/launch/multi_prog.h"

#include "common/alloc.h"

#include <ctype.h>
#include <string.h>

static const char BLANKS[] = " \t\r\v\f"; /* all that isspace() takes, but the newline */

static bool ends_word(char c)
{
    return !c || isspace((unsigned char)c);
}

/* "*" or a list such as "0,3-5". `offset` gets the rank's position in it. */
static bool has_rank(const char *ranks, uint32_t rank, uint64_t *offset)
{
    *offset = rank;
    if (*ranks == '*' && ends_word(ranks[1]))
        return true;
    *offset = 0;
    for (char *end; isdigit((unsigned char)*ranks); ranks = end + (*end == ',')) {
        uint64_t low = strtoul(ranks, &end, 10);
        uint64_t high =
            *end == '-' && isdigit((unsigned char)end[1]) ? strtoul(end + 1, &end, 10) : low;
        if (rank >= low && rank <= high) {
            *offset += rank - low;
            return true;
        }
        *offset += high >= low ? high - low + 1 : 0;
    }
    return false;
}

static bool is_continuation(const char *at)
{
    return at[0] == '\\' && at[1] == '\n';
}

/* A backslash keeps the next character, and single quotes all that is between them. */
static const char *take_word(const char *at, uint32_t rank, uint64_t offset, struct strv *argv)
{
    char *word;
    size_t size;
    FILE *out = xopen_memstream(&word, &size);
    bool quoted = false;
    for (; *at && *at != '\n' && (quoted || !ends_word(*at)); at++) {
        if (is_continuation(at))
            at++;
        else if (*at == '\'')
            quoted = !quoted;
        else if (!quoted && *at == '%' && (at[1] == 't' || at[1] == 'o'))
            fprintf(out, "%ju", (uintmax_t)(*++at == 't' ? rank : offset));
        else
            fputc(!quoted && *at == '\\' && at[1] ? *++at : *at, out);
    }
    fclose(out);
    strv_take(argv, word);
    return at;
}

static const char *skip_blanks(const char *at)
{
    while (at += strspn(at, BLANKS), is_continuation(at))
        at += 2;
    return at;
}

static const char *next_line(const char *at)
{
    for (; *at && *at != '\n'; at++)
        at += is_continuation(at);
    return at + (*at != '\0');
}

bool multi_prog_command(const char *file, uint32_t rank, struct strv *argv)
{
    uint64_t offset = 0;
    const char *at = skip_blanks(file);
    while (*at && !has_rank(at, rank, &offset))
        at = skip_blanks(next_line(at));
    while (!ends_word(*at))
        at++;
    size_t before = argv->count;
    while (at = skip_blanks(at), *at && *at != '\n')
        at = take_word(at, rank, offset, argv);
    return argv->count > before;
}
