#include "slurmd/controller/reload.h"

#include "common/alloc.h"
#include "common/log.h"
#include "common/worker.h"
#include "slurmd/conf/logging.h"
#include "slurmd/conf/node.h"
#include "slurmd/controller/controller.h"

#include <string.h>

void (*reload_watcher)(void);

struct reload {
    struct work_item item;
    struct node_reading reading;
};

static void reread(struct work_item *item)
{
    node_read_files(&CONTAINER_OF(item, struct reload, item)->reading);
}

static void on_reread(struct work_item *item)
{
    AUTO_FREE struct reload *reload = CONTAINER_OF(item, struct reload, item);
    struct node_reading *reading = &reload->reading;
    uint16_t port = node.conf->node.port;
    free(reading->path);
    if (node_put_in_force(reading) < 0) {
        log_error("the old configuration stays: %s", reading->err.text);
        return;
    }
    logging_reopen();
    node_log_slips_under(controller_dialect());
    log_info("read %s again", node.conf->path);
    if (node.conf->node.port != port || strcmp(node.conf->spool_dir, node.spool_dir) != 0)
        log_warning("a new port or SlurmdSpoolDir takes effect only at a restart");
    reload_watcher();
}

void node_reload(void)
{
    struct reload *reload = NEW(struct reload);
    reload->reading.path = xstrdup(node.conf->path);
    reload->reading.choice = node.choice;
    worker_run(WORKER_CONF, &reload->item, reread, on_reread);
}
