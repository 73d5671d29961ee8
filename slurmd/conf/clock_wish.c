#include "slurmd/conf/clock_wish.h"

#include "common/alloc.h"
#include "common/text.h"
#include "slurmd/conf/keys.h"

#include <string.h>

/* Slurm looks only at the start of a name. */
static const struct {
    const char *name;
    size_t enough;
    uint32_t code;
} governors[] = { { "conservative", 2, 0x88000000 },      { "ondemand", 4, 0x84000000 },
                  { "performance", 4, 0x82000000 },       { "powersave", 3, 0x81000000 },
                  { "userspace", 4, GOVERNOR_USERSPACE }, { "schedutil", 4, 0x80400000 } };

const char *governor_name(uint32_t governor)
{
    for (size_t i = 0; i < COUNT_OF(governors); i++)
        if (governors[i].code == governor)
            return governors[i].name;
    return NULL;
}

static uint32_t governor_of(const char *text)
{
    for (size_t i = 0; i < COUNT_OF(governors); i++)
        if (strncasecmp(text, governors[i].name, governors[i].enough) == 0)
            return governors[i].code;
    return 0;
}

int parse_governor(UNUSED struct load *load, void *field, const char *text, struct err *err)
{
    uint32_t governor = governor_of(text);
    if (!governor || governor == GOVERNOR_USERSPACE)
        return err_slip(err, "expected a governor such as Performance, so it is ignored");
    *(uint32_t *)field = governor;
    return 0;
}

/* The field keeps its default after a mistake. */
int parse_governors(UNUSED struct load *load, void *field, const char *text, struct err *err)
{
    AUTO_FREE char *list = xstrdup(text);
    uint32_t all = 0;
    for (char *rest = list, *word; (word = strtok_r(rest, ",", &rest));) {
        if (!governor_of(word))
            return err_slip(err, "'%.40s' is no governor, so it is read as " USUAL_GOVERNORS, word);
        all |= governor_of(word);
    }
    *(uint32_t *)field = all ?: *(uint32_t *)field;
    return 0;
}

static uint32_t gpu_clock_of(const char *text)
{
    static const char *const words[] = { "low", "medium", "high", "highm1" };
    for (uint32_t i = 0; i < COUNT_OF(words); i++)
        if (strcasecmp(text, words[i]) == 0)
            return CLOCK_LOW + i;
    uint64_t number;
    return text_to_number(text, INT32_MAX, &number) ? number : 0;
}

int gpu_clocks_parse(struct gpu_clocks *clocks, const char *text, struct err *err)
{
    AUTO_FREE char *list = xstrdup(text);
    for (char *rest = list, *word; (word = strtok_r(rest, ",", &rest));) {
        bool is_memory = strncasecmp(word, "memory=", strlen("memory=")) == 0;
        uint32_t clock = gpu_clock_of(is_memory ? word + strlen("memory=") : word);
        if (strcasecmp(word, "verbose") == 0)
            clocks->verbose = true;
        else if (clock)
            *(is_memory ? &clocks->memory : &clocks->graphics) = clock;
        else
            return err_set(err, 0, "'%.40s' is not low, medium, high, highm1 or a number of MHz",
                           word);
    }
    return 0;
}

int parse_gpu_clocks(UNUSED struct load *load, void *field, const char *text, struct err *err)
{
    struct err why;
    if (gpu_clocks_parse(field, text, &why) < 0)
        return err_slip(err, "%s, so it and the rest are ignored", why.text);
    return 0;
}

static int ascending(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

uint32_t clock_choose(uint32_t wish, uint32_t *choices, size_t count, bool medium_rounds_up)
{
    qsort(choices, count, sizeof *choices, ascending);
    if (wish == CLOCK_LOW)
        return choices[0];
    if (wish == CLOCK_MEDIUM)
        return choices[(count - !medium_rounds_up) / 2];
    if (wish == CLOCK_BELOW_HIGH)
        return choices[MAX(count, 2) - 2];
    size_t i = 0;
    while (i < count - 1 && choices[i] < wish)
        i++;
    return choices[i];
}
