/* The values of gres.conf, and the Gres= of a NodeName line. */
#include "common/alloc.h"
#include "common/text.h"
#include "proto/hostlist.h"
#include "slurmd/conf/gres_load.h"

#include <ctype.h>
#include <string.h>

enum {
    STRONGEST_LINK = 1023
};

/* K and KiB are 1024, KB is 1000, and so on. 0 for anything else. */
static uint64_t multiplier(const char *suffix)
{
    static const char LETTERS[] = "kmgtp";
    if (!*suffix)
        return 1;
    const char *letter = strchr(LETTERS, tolower((unsigned char)*suffix));
    bool decimal = strcasecmp(suffix + 1, "b") == 0;
    if (!letter || (suffix[1] && !decimal && strcasecmp(suffix + 1, "ib") != 0))
        return 0;
    uint64_t factor = 1;
    for (const char *each = LETTERS; each <= letter; each++)
        factor *= decimal ? 1000 : KIB;
    return factor;
}

int gres_parse_count(const char *text, uint64_t *count, struct err *err)
{
    AUTO_FREE char *digits = xstrndup(text, strspn(text, "0123456789"));
    uint64_t factor = multiplier(text + strlen(digits));
    if (!*digits || !factor)
        return err_set(err, 0, "'%.40s' is not a count, such as 4 or 10G", text);
    if (!text_to_number(digits, INT64_MAX / factor, count))
        return err_set(err, 0, "the count %.40s is too large", text);
    *count *= factor;
    return 0;
}

int gres_parse_files(const char *text, size_t most, struct strv *files, struct err *err)
{
    int count = hostlist_count(text, err);
    if (count < 0)
        return -1;
    if (count == 0)
        return err_set(err, 0, "expected the path of a device");
    if ((size_t)count > most)
        return err_set(err, 0, "more than %d files on one node", GRES_MOST_FILES);
    if (hostlist_expand(text, files, err) < 0)
        return -1;
    for (size_t i = 0; i < files->count; i++) {
        if (*files->items[i] != '/')
            return err_set(err, 0, "%s is not an absolute path", files->items[i]);
        if (access(files->items[i], F_OK) < 0)
            return err_set(err, errno, "%s", files->items[i]);
    }
    return 0;
}

int gres_parse_cores(struct load *load, const char *text, const char **cores, struct err *err)
{
    const struct cpu_layout *layout = &load->conf.layout;
    uint32_t limit = MAX(layout->cpus, layout->sockets * layout->cores * layout->threads);
    bool bracketed = *text == '[' && strchr(text, '\0')[-1] == ']';
    AUTO_FREE char *list = bracketed ? xstrndup(text + 1, strlen(text) - 2) : xstrdup(text);
    *cores = load_keep(load, list);
    for (char *rest = list, *range; (range = strsep(&rest, ","));) {
        const char *from = strsep(&range, "-");
        uint64_t first, last;
        if (!text_to_number(from, UINT64_MAX, &first) ||
            !text_to_number(range ?: from, UINT64_MAX, &last) || last < first)
            return err_set(err, 0, "expected a list of cores, such as 0-3,8");
        if (last >= limit)
            return err_set(err, 0, "slurm.conf gives this node no core %ju", (uintmax_t)last);
    }
    return 0;
}

int gres_check_links(const char *text, struct err *err)
{
    AUTO_FREE char *list = xstrdup(text);
    unsigned own = 0;
    for (char *rest = list, *link; (link = strsep(&rest, ","));) {
        uint64_t strength;
        if (strcmp(link, "-1") == 0)
            own++;
        else if (strcmp(link, "-2") != 0 && !text_to_number(link, STRONGEST_LINK, &strength))
            return err_set(err, 0, "'%.40s' is not a number from -1 to %d", link, STRONGEST_LINK);
    }
    return own == 1 ? 0 : err_set(err, 0, "expected exactly one -1, for the device itself");
}

/* name[:type][:no_consume][:count] */
static int parse_entry(char *text, struct gres_entry *entry, struct err *err)
{
    *entry = (struct gres_entry){ .name = strsep(&text, ":"), .count = 1 };
    for (const char *field; (field = strsep(&text, ":"));) {
        if (strcasecmp(field, "no_consume") == 0)
            continue;
        if (!text && (entry->type || !isalpha((unsigned char)*field)))
            return gres_parse_count(field, &entry->count, err);
        if (entry->type || !*field)
            return err_set(err, 0, "expected name[:type][:no_consume][:count]");
        entry->type = field;
    }
    return 0;
}

static int add_entry(struct load *load, struct gres_entries *entries, struct gres_entry entry,
                     struct err *err)
{
    if (!*entry.name)
        return err_set(err, 0, "an entry has no name");
    for (size_t i = 0; i < entries->count; i++) {
        struct gres_entry *old = &entries->items[i];
        if (strcmp(old->name, entry.name) != 0 || strcmp(old->type ?: "", entry.type ?: "") != 0)
            continue;
        old->count += entry.count;
        return old->count > INT64_MAX ? err_set(err, 0, "the counts are too large") : 0;
    }
    if (entries->count == GRES_MOST_LINES)
        return err_set(err, 0, "more than %d entries", GRES_MOST_LINES);
    entry.name = load_keep(load, entry.name);
    entry.type = entry.type ? load_keep(load, entry.type) : NULL;
    entries->items = xreallocarray(entries->items, entries->count + 1, sizeof entry);
    entries->items[entries->count++] = entry;
    return 0;
}

/* scontrol shows the sockets after a count, as in gpu:2(S:0,1), and people copy that. */
static int drop_sockets(char *text, struct err *err)
{
    for (char *open; (open = strchr(text, '('));) {
        const char *close = strchr(open, ')');
        if (!close)
            return err_set(err, 0, "a '(' is not closed");
        const char *rest = close + 1;
        memmove(open, rest, strlen(rest) + 1);
    }
    return 0;
}

int gres_parse_entries(struct load *load, const char *text, struct gres_entries *entries,
                       struct err *err)
{
    if (strlen(text) > CONF_LONGEST_VALUE)
        return err_set(err, 0, "longer than %d bytes", CONF_LONGEST_VALUE);
    AUTO_FREE char *list = xstrdup(text);
    if (drop_sockets(list, err) < 0)
        return -1;
    for (char *rest = list, *word; (word = strsep(&rest, ", \t"));) {
        struct gres_entry entry;
        if (*word &&
            (parse_entry(word, &entry, err) < 0 || add_entry(load, entries, entry, err) < 0))
            return -1;
    }
    return 0;
}
