#include "slurmd/stepsock/nss.h"

#include "common/alloc.h"
#include "proto/peers.h"
#include "slurmd/conf/node.h"
#include "stepd/shared/spec.h"

#include <arpa/inet.h>
#include <string.h>

enum {
    MATCH_ID_AND_PID,
    MATCH_ALWAYS, /* for `scontrol getent` */
    MATCH_PID,
};

enum {
    HOST_FOR_ANY_PID = 1
};

struct known_user {
    struct step_spec spec;
};

/* NULL if the controller has not sent the user's entry. */
static const struct step_spec *user_of(struct step *step)
{
    if (!step->user && node.conf->serves_nss) {
        AUTO_FREE char *path = step_spec_path(step->id);
        step->user = NEW(struct known_user);
        if (spec_read(&step->user->spec, path, &(struct err){ 0 }) < 0)
            nss_forget(step);
        else
            spec_drop_commands(&step->user->spec);
    }
    return step->user && step->user->spec.user.shell ? &step->user->spec : NULL;
}

void nss_forget(struct step *step)
{
    if (step->user)
        spec_clear(&step->user->spec);
    free(TAKE(step->user));
}

static bool is_member(const struct step *step, pid_t pid)
{
    AUTO_FREE pid_t *pids = NULL;
    for (ssize_t left = cgroup_members(step->id, &pids, &(struct err){ 0 }); left > 0; left--)
        if (pids[left - 1] == pid)
            return true;
    return false;
}

static bool names(struct nss_question question, uint32_t id, const char *name)
{
    return question.mode != MATCH_ID_AND_PID || question.id == id ||
           (question.name.size == strlen(name) &&
            memcmp(question.name.data, name, question.name.size) == 0);
}

static bool may_hear(const struct step *step, struct nss_question question)
{
    return question.mode == MATCH_ALWAYS ||
           (question.mode <= MATCH_PID && is_member(step, question.asker));
}

static void put(struct buf *out, uint32_t word)
{
    buf_append(out, &word, sizeof word);
}

static void put_text(struct buf *out, const char *text)
{
    put(out, strlen(text));
    buf_append(out, text, strlen(text));
}

void nss_tell_user(struct step *step, struct nss_question question, struct buf *out)
{
    const struct step_spec *spec = user_of(step);
    const struct accepted *ids = &step->facts.accepted;
    bool is_found = spec && names(question, ids->uid, spec->user.name) && may_hear(step, question);
    put(out, is_found);
    if (!is_found)
        return;
    put_text(out, spec->user.name);
    put_text(out, ids->release < V23_02 ? "x" : "*");
    put(out, ids->uid);
    put(out, ids->gid);
    put_text(out, spec->user.gecos);
    put_text(out, spec->user.home);
    put_text(out, spec->user.shell);
}

void nss_tell_groups(struct step *step, struct nss_question question, struct buf *out)
{
    const struct step_spec *spec = user_of(step);
    struct buf entries = { 0 };
    uint32_t count = 0;
    for (size_t i = 0; spec && i < MIN(spec->groups.count, spec->user.group_names.count); i++) {
        const char *name = spec->user.group_names.items[i];
        if (!*name || !names(question, spec->groups.items[i], name) ||
            (count && question.mode == MATCH_ID_AND_PID))
            continue;
        count++;
        put_text(&entries, name);
        put_text(&entries, step->facts.accepted.release < V23_02 ? "x" : "*");
        put(&entries, spec->groups.items[i]);
        put_text(&entries, spec->user.name);
    }
    bool is_found = count && may_hear(step, question);
    put(out, is_found ? count : 0);
    if (is_found)
        buf_append(out, entries.data, entries.size);
    buf_clear(&entries);
}

/* Only an address that is given as a number: the asker can look up any other as well as we. */
void nss_tell_host(struct step *step, struct nss_question question, struct buf *out)
{
    if (!node.conf->serves_nss) {
        put(out, false);
        return;
    }
    AUTO_FREE char *name = xstrndup((const char *)question.name.data, question.name.size);
    const struct conf_node *listed = conf_find_node(node.conf, name);
    struct peer_address peer;
    step_read_nodes(step);
    const char *text = peers_find(&step->peers, name, &peer) ? peer.host
                       : listed                              ? listed->address
                                                             : "";
    struct in6_addr address;
    int family = strchr(text, ':') ? AF_INET6 : AF_INET;
    bool is_found = inet_pton(family, text, &address) == 1 &&
                    (question.mode & HOST_FOR_ANY_PID || is_member(step, question.asker));
    put(out, is_found);
    if (!is_found)
        return;
    uint32_t size = family == AF_INET6 ? sizeof address : sizeof(struct in_addr);
    put_text(out, name);
    put(out, 1); /* alias */
    put_text(out, name);
    put(out, family);
    put(out, size);
    buf_append(out, &address, size);
}
