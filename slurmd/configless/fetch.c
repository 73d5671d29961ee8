#include "slurmd/configless/fetch.h"

#include "common/log.h"
#include "slurmd/rpc/dialect_search.h"
#include "slurmd/rpc/exchange.h"

#include <string.h>

enum {
    USUAL_PORT = 6817,
    TIMEOUT_SECONDS = 10,
    MAX_SERVERS = 64
};

static bool add_server(struct conf_servers *servers, char *word)
{
    bool bracketed = *word == '[';
    char *rest = word + bracketed;
    const char *host = strsep(&rest, bracketed ? "]" : ":");
    if (bracketed && (!rest || (*rest && *rest != ':')))
        return false;
    if (bracketed)
        rest = *rest ? rest + 1 : NULL;
    char *end = NULL;
    long port = rest ? strtol(rest, &end, 10) : USUAL_PORT;
    if (!*host || port < 1 || port > UINT16_MAX)
        return false;
    if (end && *end) /* such as the rest of SlurmctldPort's range */
        log_warning("configuration server %.200s: port %.40s is read as %ld", host, rest, port);
    strv_add(&servers->hosts, host);
    strv_take(&servers->ports, xasprintf("%ld", port));
    return true;
}

int conf_servers_parse(struct conf_servers *servers, const char *text, struct err *err)
{
    AUTO_FREE char *words = xstrdup(text);
    bool sound = true;
    for (char *rest = words, *word; sound && (word = strtok_r(rest, ", \t", &rest));)
        sound = servers->hosts.count < MAX_SERVERS && add_server(servers, word);
    if (!sound || !servers->hosts.count)
        return err_set(err, 0, "configuration server '%.200s': expected up to %d of host[:port]",
                       text, MAX_SERVERS);
    return 0;
}

void conf_servers_clear(struct conf_servers *servers)
{
    strv_clear(&servers->hosts);
    strv_clear(&servers->ports);
}

static enum fetch_outcome read_reply(const struct frame *reply, struct msg_config_files **files,
                                     struct err *err)
{
    AUTO_ARENA void *body = msg_decode(reply->type, reply->dialect, reply->body, err);
    if (!body)
        return FETCH_UNANSWERED;
    if (reply->type == MSG_CONFIG_FILES_REPLY) {
        *files = TAKE(body);
        return FETCH_DONE;
    }
    int rc = reply->type == MSG_RC ? ((struct msg_rc *)body)->rc : RC_UNEXPECTED_MESSAGE;
    err_fill(err, rc == RC_PROTOCOL_VERSION ? EPROTONOSUPPORT : 0, "%s", rc_text(rc));
    bool lasting = rc == RC_CONFIGLESS_DISABLED || rc == RC_USER_ID_MISSING;
    return lasting ? FETCH_REFUSED : FETCH_UNANSWERED;
}

static enum fetch_outcome ask(const struct auth_options *auth, const struct addrinfo *addresses,
                              enum dialect dialect, struct msg_config_files **files,
                              struct err *err)
{
    /* SlurmUser is not known yet. */
    AUTO_EXCHANGE struct exchange exchange = { *auth, AUTH_ANY_READER, TIMEOUT_SECONDS };
    if (exchange_run(&exchange, addresses, dialect, MSG_CONFIG_FILES, err) < 0 ||
        exchange_verify(&exchange, dialect, &(uid_t){ 0 }, err) < 0)
        return FETCH_UNANSWERED;
    return read_reply(exchange.reply, files, err);
}

/* The newest reply is kept, since only dialects from 23.11 say which files are programs. */
static enum fetch_outcome ask_in_newest_dialect(const struct auth_options *auth,
                                                const struct addrinfo *addresses,
                                                struct msg_config_files **files, struct err *err)
{
    struct dialect_search search = dialect_search_begin(0, DIALECT_SPOKEN, DIALECT_NEWEST);
    AUTO_ARENA struct msg_config_files *newest = NULL;
    enum fetch_outcome outcome;
    do {
        struct msg_config_files *reply = NULL;
        outcome = ask(auth, addresses, search.trying, &reply, err);
        if (outcome == FETCH_DONE) {
            arena_free(newest);
            newest = reply;
        } else if (outcome == FETCH_REFUSED || !dialect_was_refused(err)) {
            return outcome;
        }
    } while (dialect_search_next(&search, outcome == FETCH_DONE));
    if (!newest) {
        err_fill(err, 0,
                 "it refuses every request, so its key, its AuthType or its release differs");
        return FETCH_UNANSWERED;
    }
    *files = TAKE(newest);
    return FETCH_DONE;
}

static enum fetch_outcome ask_server(const struct auth_options *auth, const char *host,
                                     const char *port, struct msg_config_files **files,
                                     struct err *err)
{
    struct addrinfo *addresses, hints = { .ai_socktype = SOCK_STREAM };
    int code = getaddrinfo(host, port, &hints, &addresses);
    if (code) {
        err_fill(err, 0, "look up the name: %s", gai_strerror(code));
        return FETCH_UNANSWERED;
    }
    enum fetch_outcome outcome = ask_in_newest_dialect(auth, addresses, files, err);
    freeaddrinfo(addresses);
    return outcome;
}

enum fetch_outcome fetch_files(const struct conf_servers *servers, struct msg_config_files **files,
                               struct err *err)
{
    enum fetch_outcome outcome = FETCH_UNANSWERED;
    for (size_t i = 0; outcome == FETCH_UNANSWERED && i < servers->hosts.count; i++) {
        const char *host = servers->hosts.items[i], *port = servers->ports.items[i];
        if ((outcome = ask_server(&servers->auth, host, port, files, err)) != FETCH_DONE)
            err_prefix(err, "ask %.200s, port %s", host, port);
    }
    return outcome;
}
