#include "slurmd/configless/srv.h"

#include "common/alloc.h"

#include <netdb.h>
#include <resolv.h>

#define RECORD "_slurmctld._tcp"

enum {
    MAX_TARGETS = 64,
    PORT_AT = 4, /* after the priority, and the weight, which Slurm ignores */
    NAME_AT = 6,
};

struct target {
    unsigned priority, port;
    char host[NS_MAXDNAME];
};

static int ask(uint8_t *answer, struct err *err)
{
    struct __res_state resolver = { 0 };
    if (res_ninit(&resolver) < 0)
        return err_set(err, errno, "read resolv.conf");
    resolver.ndots = 2; /* the search domains first, though the name has a dot */
    int size = res_nsearch(&resolver, RECORD, ns_c_in, ns_t_srv, answer, NS_MAXMSG);
    int cause = resolver.res_h_errno;
    res_nclose(&resolver);
    return size < 0 ? err_set(err, 0, "look up " RECORD ": %s", hstrerror(cause)) : size;
}

static bool read_target(ns_msg *message, int index, struct target *target)
{
    ns_rr record;
    if (ns_parserr(message, ns_s_an, index, &record) < 0 || ns_rr_type(record) != ns_t_srv ||
        ns_rr_rdlen(record) <= NAME_AT)
        return false;
    const uint8_t *data = ns_rr_rdata(record);
    *target = (struct target){ ns_get16(data), ns_get16(data + PORT_AT) };
    return dn_expand(ns_msg_base(*message), ns_msg_end(*message), data + NAME_AT, target->host,
                     sizeof target->host) >= 0 &&
           *target->host;
}

static int compare_priorities(const void *one, const void *other)
{
    return (int)((const struct target *)one)->priority -
           (int)((const struct target *)other)->priority;
}

int srv_find_servers(struct conf_servers *servers, struct err *err)
{
    AUTO_FREE uint8_t *answer = xmalloc(NS_MAXMSG);
    AUTO_FREE struct target *targets = xcalloc(MAX_TARGETS, sizeof *targets);
    int size = ask(answer, err);
    if (size < 0)
        return -1;
    ns_msg message;
    size_t count = 0;
    if (ns_initparse(answer, MIN(size, NS_MAXMSG), &message) == 0)
        for (int i = 0; i < ns_msg_count(message, ns_s_an) && count < MAX_TARGETS; i++)
            count += read_target(&message, i, &targets[count]);
    qsort(targets, count, sizeof *targets, compare_priorities);
    for (size_t i = 0; i < count; i++) {
        strv_add(&servers->hosts, targets[i].host);
        strv_take(&servers->ports, xasprintf("%u", targets[i].port));
    }
    return count ? 0 : err_set(err, 0, RECORD " names no controller");
}
