/* Decides where a configless node's files come from: the controller, or the last run's cache. */
#include "slurmd/configless/configless.h"

#include "common/worker.h"
#include "slurmd/conf/key_file.h"
#include "slurmd/conf/node.h"
#include "slurmd/configless/cache.h"
#include "slurmd/configless/srv.h"
#include "slurmd/controller/controller.h"
#include "slurmd/controller/reload.h"
#include "slurmd/rpc/exchange.h"

#include <string.h>
#include <sys/stat.h>

static char *cache; /* its folder; NULL on a node that has files of its own */
static bool is_stale;

struct update {
    struct work_item item;
    struct msg_config_files *files;
    int status;
    struct err err;
};

static char *store_first(const struct msg_config_files *files, const struct node_choice *choice,
                         struct err *err)
{
    AUTO_FREE char *folder = cache_check(files, choice, err);
    return folder && cache_store(folder, files, err) == 0 ? TAKE(folder) : NULL;
}

static enum fetch_outcome ask(const struct conf_servers *servers, struct msg_config_files **files,
                              struct err *err)
{
    if (servers->hosts.count)
        return fetch_files(servers, files, err);
    AUTO_SERVERS struct conf_servers found = { .auth = servers->auth };
    if (srv_find_servers(&found, err) == 0)
        return fetch_files(&found, files, err);
    err_prefix(err, "found no " CONF_USUAL_PATH
                    ": give -f or --conf-server, or else DNS must name a controller");
    return FETCH_REFUSED;
}

static char *find_files(const struct conf_servers *servers, const struct node_choice *choice,
                        struct err *err)
{
    for (;;) {
        AUTO_ARENA struct msg_config_files *files = NULL;
        enum fetch_outcome outcome = ask(servers, &files, err);
        char *folder = files ? store_first(files, choice, err) : NULL;
        if (folder)
            return folder;
        if ((folder = cache_find(choice))) {
            log_warning("starting from the files in %s: %s", folder, err->text);
            is_stale = outcome == FETCH_UNANSWERED || !servers->hosts.count;
            return folder;
        }
        if (outcome != FETCH_UNANSWERED)
            return NULL;
        exchange_pause("the configuration", err);
    }
}

/* The socket of "socket=PATH,...", or of a bare path. */
static char *munge_socket_in(const char *auth_info)
{
    const char *named = strstr(auth_info, "socket=");
    const char *path = named ? named + strlen("socket=") : auth_info;
    return named || *path == '/' ? xstrndup(path, strcspn(path, ",")) : NULL;
}

char *configless_start(const char *servers, const char *auth_info, const struct node_choice *choice,
                       struct err *err)
{
    AUTO_SERVERS struct conf_servers list = { 0 };
    AUTO_FREE char *munge_socket = munge_socket_in(auth_info ?: "");
    list.auth.socket = munge_socket;
    if (servers && conf_servers_parse(&list, servers, err) < 0)
        return NULL;
    if (key_file_exists(NULL)) { /* the only sign of the cluster's AuthType, as in stock */
        list.auth.type = AUTH_TYPE_SLURM;
        if (!(list.auth.keys = key_file_read(NULL, err)))
            return NULL;
    }
    umask(022); /* users' commands read the cache */
    cache = find_files(&list, choice, err);
    token_keys_release(list.auth.keys);
    if (!cache)
        return NULL;
    if (cache_announce(cache, err) < 0)
        log_warning("Slurm's commands will not find the configuration: %s", err->text);
    return xasprintf("%s/slurm.conf", cache);
}

static void store_update(struct work_item *item)
{
    struct update *update = CONTAINER_OF(item, struct update, item);
    AUTO_FREE char *sound = cache_check(update->files, &node.choice, &update->err);
    update->status = sound ? cache_store(cache, update->files, &update->err) : -1;
}

static void on_stored(struct work_item *item)
{
    AUTO_FREE struct update *update = CONTAINER_OF(item, struct update, item);
    arena_free(update->files);
    if (update->status < 0)
        log_error("the old configuration stays: %s", update->err.text);
    else
        node_reload();
}

void configless_take(struct msg_config_files *files)
{
    if (!cache) {
        arena_free(files);
        node_reload();
        return;
    }
    struct update *update = NEW(struct update);
    update->files = files;
    /* The worker that reads the files, which therefore never sees half an update. */
    worker_run(WORKER_CONF, &update->item, store_update, on_stored);
}

static void on_answer(void *message, struct answer *answer)
{
    if (!driver_end_attempt(&driver, message, outcome_of(answer)))
        return;
    if (answer->type == MSG_CONFIG_FILES_REPLY)
        configless_take(TAKE(answer->body));
    else
        log_error("the old configuration stays: the controller sends no files: %s",
                  rc_text(answer->rc));
}

static void ask_for_files(struct outbox_message *message)
{
    controller_call(&(struct controller_question){ MSG_CONFIG_FILES, NULL, on_answer, message });
}

void configless_catch_up(void)
{
    static struct outbox_message message = { "query for files", .send = ask_for_files };
    if (is_stale)
        driver_enqueue(&driver, &message);
}
