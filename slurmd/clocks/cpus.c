/* Has a worker bring CPUs into line with the claims: the kernel takes its time over a governor. */
#include "common/alloc.h"
#include "common/loop.h"
#include "common/quota.h"
#include "common/text.h"
#include "common/worker.h"
#include "slurmd/clocks/claim.h"
#include "slurmd/clocks/cpufreq.h"

struct pass {
    struct work_item item;
    char *folder;
    struct cpu_mask cpus, failed;
    struct cpufreq_wish *wishes;
    size_t wish_count;
    struct err err;
};

static const double RETRY_SECONDS = 5;

static struct cpu_mask due, not_put_back;
static struct pass *under_way;

static void on_retry(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
    struct cpu_mask cpus = not_put_back;
    not_put_back = (struct cpu_mask){ 0 };
    cpus_reconsider(&cpus);
}

static void retry_later(const struct cpu_mask *cpus)
{
    static ev_timer retry = { .cb = on_retry };
    for (size_t i = 0; i < COUNT_OF(cpus->words); i++)
        not_put_back.words[i] |= cpus->words[i];
    timer_set(&retry, RETRY_SECONDS);
}

static void work(struct work_item *item)
{
    struct pass *pass = CONTAINER_OF(item, struct pass, item);
    for (unsigned cpu = 0; cpu < CPU_MASK_BITS; cpu++)
        if (cpu_mask_has(&pass->cpus, cpu) &&
            cpufreq_apply(cpu, pass->wishes, pass->wish_count, pass->folder, &pass->err) < 0)
            cpu_mask_add(&pass->failed, cpu);
}

static void on_done(UNUSED struct work_item *item)
{
    AUTO_FREE struct pass *pass = TAKE(under_way);
    bool is_told = cpu_mask_is_empty(&pass->failed);
    for (struct claim *claim = claims; claim; claim = claim->next)
        if (claim->is_in_force && cpu_masks_meet(&claim->wish.cpus, &pass->failed)) {
            text_copy(claim->cpu_trouble, sizeof claim->cpu_trouble, pass->err.text);
            is_told = true;
        }
    if (!is_told) {
        log_sparingly(LEVEL_ERROR, "a CPU's frequency is not put back yet: %s", pass->err.text);
        retry_later(&pass->failed);
    }
    free(pass->folder);
    free(pass->wishes);
    cpus_reconsider(&(struct cpu_mask){ 0 });
    clocks_note_progress();
}

void cpus_reconsider(const struct cpu_mask *cpus)
{
    for (size_t i = 0; i < COUNT_OF(due.words); i++)
        due.words[i] |= cpus->words[i];
    if (under_way || cpu_mask_is_empty(&due))
        return;
    struct pass *pass = under_way = NEW(struct pass);
    *pass = (struct pass){ .folder = clocks_path(""), .cpus = due };
    due = (struct cpu_mask){ 0 };
    for (const struct claim *claim = claims; claim; claim = claim->next) {
        if (!claim->is_in_force)
            continue;
        pass->wishes = xreallocarray(pass->wishes, pass->wish_count + 1, sizeof *pass->wishes);
        pass->wishes[pass->wish_count++] =
            (struct cpufreq_wish){ claim->wish.cpus, claim->wish.cpu };
    }
    worker_run(WORKER_CLOCKS, &pass->item, work, on_done);
}

bool cpus_are_settled(const struct cpu_mask *cpus)
{
    return !cpu_masks_meet(cpus, &due) && !(under_way && cpu_masks_meet(cpus, &under_way->cpus));
}
