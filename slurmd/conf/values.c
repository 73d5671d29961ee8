/* One parser for each kind of value in the table of keys. */
#include "common/alloc.h"
#include "common/text.h"
#include "slurmd/conf/keys.h"

#include <ctype.h>
#include <math.h>
#include <pwd.h>
#include <string.h>
#include <sys/resource.h>

enum {
    LEAST_CRED_EXPIRE = 5,
    MAX_SWAPPINESS = 100
};

/* A list of these ends with a NULL name. */
struct word {
    const char *name;
    uint64_t value;
};

static const struct word *find_word(const struct word *words, const char *text)
{
    for (; words->name; words++)
        if (strcasecmp(words->name, text) == 0)
            return words;
    return NULL;
}

int parse_text(struct load *load, void *field, const char *text, UNUSED struct err *err)
{
    if (*text)
        *(const char **)field = load_keep(load, text);
    return 0;
}

int parse_path(struct load *load, void *field, const char *text, struct err *err)
{
    AUTO_FREE char *with_host = replace_first(text, "%h", load->short_host);
    AUTO_FREE char *path = replace_first(with_host, "%n", load->conf.node.name);
    return parse_text(load, field, path, err);
}

int parse_full_path(struct load *load, void *field, const char *text, struct err *err)
{
    if (*text != '/')
        return err_set(err, 0, "expected a full path");
    return parse_path(load, field, text, err);
}

/* A relative name is one that the controller sends to configless nodes. */
int parse_program(struct load *load, void *field, const char *text, struct err *err)
{
    AUTO_FREE char *path = path_beside(load->conf.path, text);
    return parse_text(load, field, path, err);
}

int parse_spool(struct load *load, void *field, const char *text, struct err *err)
{
    if (*text == '"') /* slurmd could not make that folder */
        return err_set(err, 0, "the quotation mark is not closed");
    parse_text(load, &load->conf.spool_pattern, text, err);
    return parse_path(load, field, text, err);
}

int parse_flag(UNUSED struct load *load, void *field, UNUSED const char *text,
               UNUSED struct err *err)
{
    *(bool *)field = true;
    return 0;
}

int parse_boolean(UNUSED struct load *load, void *field, const char *text, struct err *err)
{
    static const struct word words[] = { { "yes", 1 },  { "true", 1 }, { "up", 1 },
                                         { "1", 1 },    { "no", 0 },   { "false", 0 },
                                         { "down", 0 }, { "0", 0 },    { 0 } };
    const struct word *word = find_word(words, text);
    if (!word)
        return err_set(err, 0, "expected yes or no");
    *(bool *)field = word->value;
    return 0;
}

/* As Slurm reads numbers: 010 is octal, 2k is 2048, and INFINITE is the most. */
static int to_number(const char *text, uint64_t most, uint64_t *number, struct err *err)
{
    if (strcasecmp(text, "INFINITE") == 0 || strcasecmp(text, "UNLIMITED") == 0) {
        *number = most;
        return 0;
    }
    char *end;
    errno = 0;
    uint64_t digits = strtoull(text, &end, 0);
    uint64_t scale = strcasecmp(end, "k") == 0 ? KIB : 1;
    if (!isdigit((unsigned char)text[*text == '+']) || (*end && scale == 1))
        return err_set(err, 0, "expected a whole number");
    if (errno || digits > most / scale)
        return err_set(err, 0, "the most is %ju", (uintmax_t)most);
    *number = digits * scale;
    return 0;
}

static int store_u32(void *field, const char *text, uint32_t most, struct err *err)
{
    uint64_t number;
    if (to_number(text, most, &number, err) < 0)
        return -1;
    *(uint32_t *)field = number;
    return 0;
}

int parse_u16(UNUSED struct load *load, void *field, const char *text, struct err *err)
{
    return store_u32(field, text, UINT16_MAX, err);
}

int parse_u32(UNUSED struct load *load, void *field, const char *text, struct err *err)
{
    return store_u32(field, text, UINT32_MAX, err);
}

int parse_u64(UNUSED struct load *load, void *field, const char *text, struct err *err)
{
    return to_number(text, UINT64_MAX, field, err);
}

/* Slurm has a number here, and any but 0 is yes. */
int parse_switch(struct load *load, void *field, const char *text, struct err *err)
{
    uint64_t number;
    if (to_number(text, UINT16_MAX, &number, err) < 0)
        return parse_boolean(load, field, text, err);
    *(bool *)field = number != 0;
    return 0;
}

int parse_not_zero(struct load *load, void *field, const char *text, struct err *err)
{
    uint32_t number;
    if (parse_u16(load, &number, text, err) < 0)
        return -1;
    if (!number)
        return err_slip(err, "it cannot be 0, so it is ignored");
    *(uint32_t *)field = number;
    return 0;
}

/* Where Slurm takes the number that the text starts with, and passes over the rest. */
static int store_leading(void *field, const char *text, long least, long most, struct err *err)
{
    char *end;
    long number = strtol(text, &end, 10);
    if (end == text || number < least || number > most)
        return err_slip(err, "expected a number from %ld to %ld, so it is ignored", least, most);
    *(uint32_t *)field = number;
    return *end ? err_slip(err, "it is read as %ld", number) : 0;
}

int parse_ttl(UNUSED struct load *load, void *field, const char *text, struct err *err)
{
    return store_leading(field, text, 0, INT32_MAX, err);
}

int parse_cred_expire(UNUSED struct load *load, void *field, const char *text, struct err *err)
{
    return store_leading(field, text, LEAST_CRED_EXPIRE, INT32_MAX, err);
}

/* A bare number at the front, or else the first task=. With neither, tasks are not sampled. */
int parse_sampling(UNUSED struct load *load, void *field, const char *text, struct err *err)
{
    const char *task = strcasestr(text, "task=");
    bool is_bare = isdigit((unsigned char)text[*text == '+']);
    *(uint32_t *)field = 0;
    if (!is_bare && !task)
        return strchr(text, '=') ? 0 : err_slip(err, "expected task=SECONDS, so it is read as 0");
    const char *value = is_bare ? text : task + strlen("task=");
    AUTO_FREE char *seconds = xstrndup(value, strcspn(value, ","));
    return store_leading(field, seconds, 0, UINT16_MAX, err);
}

int parse_swappiness(UNUSED struct load *load, void *field, const char *text, struct err *err)
{
    uint64_t number;
    if (to_number(text, UINT64_MAX, &number, err) < 0)
        return -1;
    *(uint32_t *)field = MIN(number, MAX_SWAPPINESS);
    return number > MAX_SWAPPINESS ? err_slip(err, "it is read as %d", MAX_SWAPPINESS) : 0;
}

/* Slurm's two highest values mean no limit, which is 0 here. */
int parse_timeout(struct load *load, void *field, const char *text, struct err *err)
{
    uint32_t *seconds = field;
    if (parse_u16(load, seconds, text, err) < 0)
        return -1;
    if (*seconds >= UINT16_MAX - 1)
        *seconds = 0;
    return 0;
}

int parse_script_timeouts(struct load *load, void *field, const char *text, struct err *err)
{
    if (parse_timeout(load, field, text, err) < 0)
        return -1;
    load->conf.epilog_timeout = load->conf.prolog_timeout;
    return 0;
}

int parse_percent(UNUSED struct load *load, void *field, const char *text, struct err *err)
{
    char *end;
    bool unlimited = strcasecmp(text, "INFINITE") == 0 || strcasecmp(text, "UNLIMITED") == 0;
    float percent = strtof(text, &end);
    if (!unlimited && (end == text || *end))
        return err_set(err, 0, "expected a percentage such as 100 or 97.5, with no %% sign");
    if (isnan(percent) || percent < 0)
        return err_slip(err, "expected 0 or more, so it is ignored");
    *(float *)field = unlimited ? INFINITY : percent;
    return 0;
}

int parse_port(UNUSED struct load *load, void *field, const char *text, struct err *err)
{
    uint64_t port;
    if (to_number(text, UINT16_MAX, &port, err) < 0 || port == 0)
        return err_set(err, 0, "expected a port from 1 to 65535");
    *(uint32_t *)field = port;
    return 0;
}

int parse_controller_ports(struct load *load, void *field, const char *text, struct err *err)
{
    char *end;
    long first = strtol(text, &end, 10), last = first;
    bool is_range = *end == '-';
    if (is_range)
        last = strtol(end + 1, &end, 10);
    if (first < 1 || first > UINT16_MAX || last > UINT16_MAX || (*end && !is_range))
        return err_set(err, 0, "expected a port from 1 to 65535, or a range of them");
    if (last < first)
        return err_set(err, 0, "the range runs backwards");
    *(uint16_t *)field = first;
    load->conf.controller_port_count = last - first + 1;
    return *end ? err_slip(err, "it is read as %ld-%ld", first, last) : 0;
}

int parse_user(UNUSED struct load *load, void *field, const char *text, struct err *err)
{
    char strings[16 * KIB];
    struct passwd entry, *user;
    int failure = getpwnam_r(text, &entry, strings, sizeof strings, &user);
    uint64_t uid = user ? user->pw_uid : 0;
    if (!user && !text_to_number(text, (uid_t)-2, &uid))
        return err_set(err, failure, "no such user on this node");
    *(uid_t *)field = uid;
    return 0;
}

/* A level's number is its place here. */
static const struct word log_levels[] = {
    { "quiet", LEVEL_ERROR },
    { "fatal", LEVEL_ERROR },
    { "error", LEVEL_WARNING },
    { "info", LEVEL_INFO },
    { "verbose", LEVEL_INFO },
    { "debug", LEVEL_DEBUG },
    { "debug2", LEVEL_DEBUG },
    { "debug3", LEVEL_DEBUG },
    { "debug4", LEVEL_DEBUG },
    { "debug5", LEVEL_DEBUG },
    { 0 },
};

enum log_level conf_log_level(uint32_t number)
{
    return log_levels[MIN(number, COUNT_OF(log_levels) - 2)].value;
}

uint16_t conf_log_number(enum log_level level)
{
    uint16_t number = 0;
    while (log_levels[number].value < level)
        number++;
    return number;
}

int parse_log_level(UNUSED struct load *load, void *field, const char *text, struct err *err)
{
    const struct word *word = find_word(log_levels, text);
    if (!word && !isdigit((unsigned char)*text))
        return err_set(err, 0, "expected quiet, fatal, error, info, verbose or debug to debug5");
    uint32_t number = UINT16_MAX;
    int result = word ? 0 : store_leading(&number, text, 0, INT32_MAX, err);
    *(enum log_level *)field = word ? word->value : conf_log_level(number);
    return result;
}

#define LIMIT(name) (1U << RLIMIT_##name)
#define ALL_LIMITS                                                                                 \
    (LIMIT(AS) | LIMIT(CORE) | LIMIT(CPU) | LIMIT(DATA) | LIMIT(FSIZE) | LIMIT(MEMLOCK) |          \
     LIMIT(NOFILE) | LIMIT(NPROC) | LIMIT(RSS) | LIMIT(STACK))

int parse_limits(UNUSED struct load *load, void *field, const char *text, struct err *err)
{
    static const struct word limits[] = {
        { "ALL", ALL_LIMITS },
        { "NONE", 0 },
        { "AS", LIMIT(AS) },
        { "CORE", LIMIT(CORE) },
        { "CPU", LIMIT(CPU) },
        { "DATA", LIMIT(DATA) },
        { "FSIZE", LIMIT(FSIZE) },
        { "MEMLOCK", LIMIT(MEMLOCK) },
        { "NOFILE", LIMIT(NOFILE) },
        { "NPROC", LIMIT(NPROC) },
        { "RSS", LIMIT(RSS) },
        { "STACK", LIMIT(STACK) },
        { 0 },
    };
    AUTO_FREE char *names = xstrdup(text);
    uint32_t mask = 0;
    for (char *rest = names, *name; (name = strtok_r(rest, ", \t", &rest));) {
        size_t prefix = text_starts_with(name, "RLIMIT_") ? strlen("RLIMIT_") : 0;
        const struct word *limit = find_word(limits, name + prefix);
        if (!limit)
            return err_set(err, 0, "no limit is called '%.60s'", name);
        mask |= limit->value;
    }
    *(uint32_t *)field = mask;
    return 0;
}

int parse_limits_except(struct load *load, void *field, const char *text, struct err *err)
{
    if (parse_limits(load, field, text, err) < 0)
        return -1;
    *(uint32_t *)field ^= ALL_LIMITS;
    return 0;
}

int parse_orphan_policy(UNUSED struct load *load, void *field, const char *text, struct err *err)
{
    static const struct word policies[] = {
        { "requeue", ORPHAN_REQUEUE }, { "hold", ORPHAN_HOLD }, { "fail", ORPHAN_FAIL }, { 0 }
    };
    const struct word *policy = find_word(policies, text);
    if (!policy)
        return err_set(err, 0, "expected requeue, hold or fail");
    *(enum orphan_policy *)field = policy->value;
    return 0;
}

int parse_node_oom_policy(UNUSED struct load *load, void *field, const char *text, struct err *err)
{
    static const struct word policies[] = { { "report", NODE_OOM_REPORT },
                                            { "requeue", NODE_OOM_REQUEUE },
                                            { 0 } };
    const struct word *policy = find_word(policies, text);
    if (!policy)
        return err_set(err, 0, "expected report or requeue");
    *(enum node_oom_policy *)field = policy->value;
    return 0;
}

/* Only 0 may go without a unit: Slurm's bare numbers mean minutes here and seconds there. */
int parse_age(UNUSED struct load *load, void *field, const char *text, struct err *err)
{
    char *end;
    uint64_t count = strtoull(text, &end, 10);
    unsigned unit = !count && !*end ? 1 : text_time_unit(end);
    if (!isdigit((unsigned char)*text) || !unit || count > INT64_MAX / unit)
        return err_set(err, 0, "expected a whole number and s, m, h, d or w, such as 7d");
    *(uint64_t *)field = count * unit;
    return 0;
}

int parse_size(UNUSED struct load *load, void *field, const char *text, struct err *err)
{
    if (!text_to_size(text, 0, field))
        return err_set(err, 0, "expected a number and K, M, G or T, such as 256M");
    return 0;
}
