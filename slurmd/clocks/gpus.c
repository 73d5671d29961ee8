/* Has the GPU process bring cards into line with the claims. A file marks each that is changed. */
#include "common/alloc.h"
#include "common/file.h"
#include "common/loop.h"
#include "common/quota.h"
#include "common/text.h"
#include "slurmd/clocks/claim.h"
#include "slurmd/conf/node.h"
#include "slurmd/gpu/monitor.h"

#include <string.h>
#include <utlist.h>

#define MARK "gpu-"

static const double RETRY_SECONDS = 2;

static struct changed_gpu {
    char id[GPU_ID_SIZE];
    struct gpu_call call;
    bool is_calling, is_due;
    ev_timer retry;
    struct changed_gpu *prev, *next;
} * changed;

static const char *id_of(unsigned number)
{
    const struct gres_kind *kind = conf_gres_kind(&node.conf->gres, "gpu");
    const struct gpu_card *card =
        kind && number < kind->unit_count ? kind->units[number].card : NULL;
    return card && monitor_is_possible() ? card->id : NULL;
}

static bool names(const struct cpu_mask *numbers, const char *id)
{
    for (unsigned number = 0; number < GRES_MAX_FILES; number++)
        if (cpu_mask_has(numbers, number) && strcmp(id_of(number) ?: "", id) == 0)
            return true;
    return false;
}

static struct claim *claim_on(const char *id)
{
    struct claim *claim = claims;
    while (claim && !(claim->is_in_force && names(&claim->wish.gpus, id)))
        claim = claim->next;
    return claim;
}

static char *mark_of(const char *id)
{
    AUTO_FREE char *name = xasprintf(MARK "%s", id);
    return clocks_path(name);
}

static void forget(struct changed_gpu *gpu)
{
    AUTO_FREE char *mark = mark_of(gpu->id);
    unlink(mark);
    DL_DELETE(changed, gpu);
    free(gpu);
}

static void call(struct changed_gpu *gpu);

/* A refusal is final. Without an answer, the card is asked again. */
static void on_answer(struct gpu_call *done, const struct gpu_outcome *outcome)
{
    struct changed_gpu *gpu = CONTAINER_OF(done, struct changed_gpu, call);
    struct claim *claim = claim_on(gpu->id);
    const char *trouble = outcome ? outcome->trouble : monitor_trouble() ?: "no library answers";
    gpu->is_calling = false;
    clocks_note_progress();
    if (gpu->is_due) {
        call(gpu);
        return;
    }
    if (claim && *trouble)
        text_copy(claim->gpu_trouble, sizeof claim->gpu_trouble, trouble);
    else if (claim && outcome)
        claim->granted = outcome->clocks;
    else if (outcome && *trouble)
        log_sparingly(LEVEL_ERROR, "the clocks of %s are not put back: %s", gpu->id, trouble);
    if (!outcome)
        timer_set(&gpu->retry, RETRY_SECONDS);
    else if (!claim)
        forget(gpu);
}

static void call(struct changed_gpu *gpu)
{
    gpu->is_due = gpu->is_calling;
    if (gpu->is_calling)
        return;
    const struct claim *claim = claim_on(gpu->id);
    ev_timer_stop(main_loop(), &gpu->retry);
    gpu->is_calling = true;
    gpu->call = (struct gpu_call){ GPU_SET_CLOCKS, gpu->id, .done = on_answer };
    if (claim)
        gpu->call.clocks = (struct gpu_clocks){ claim->wish.graphics, claim->wish.memory };
    monitor_call(&gpu->call);
}

static void on_retry(UNUSED struct ev_loop *loop, ev_timer *retry, UNUSED int events)
{
    call(CONTAINER_OF(retry, struct changed_gpu, retry));
}

static struct changed_gpu *find(const char *id)
{
    struct changed_gpu *gpu = changed;
    while (gpu && strcmp(gpu->id, id) != 0)
        gpu = gpu->next;
    return gpu;
}

static struct changed_gpu *add(const char *id)
{
    struct changed_gpu *gpu = NEW(struct changed_gpu);
    text_copy(gpu->id, sizeof gpu->id, id);
    ev_init(&gpu->retry, on_retry);
    DL_APPEND(changed, gpu);
    return gpu;
}

static int reconsider(unsigned number, struct err *err)
{
    const char *id = id_of(number);
    if (!id)
        return err_set(err, 0, "that needs AutoDetect=nvml or rsmi to find GPU %u", number);
    struct changed_gpu *gpu = find(id);
    AUTO_FREE char *mark = mark_of(id);
    if (!gpu && file_replace(mark, "", 0, err) < 0)
        return -1;
    call(gpu ?: add(id));
    return 0;
}

void gpus_reconsider(const struct cpu_mask *numbers)
{
    struct err err;
    for (unsigned number = 0; number < GRES_MAX_FILES; number++) {
        if (!cpu_mask_has(numbers, number) || reconsider(number, &err) == 0)
            continue;
        for (struct claim *claim = claims; claim; claim = claim->next)
            if (cpu_mask_has(&claim->wish.gpus, number))
                text_copy(claim->gpu_trouble, sizeof claim->gpu_trouble, err.text);
    }
    /* A reload may have given a changed card another number. */
    for (struct changed_gpu *gpu = changed; gpu; gpu = gpu->next)
        if (!gpu->is_calling && !claim_on(gpu->id))
            call(gpu);
}

bool gpus_are_settled(const struct cpu_mask *numbers)
{
    for (const struct changed_gpu *gpu = changed; gpu; gpu = gpu->next)
        if (gpu->is_calling && names(numbers, gpu->id))
            return false;
    return true;
}

void gpus_recover(const char *name)
{
    if (text_starts_with(name, MARK) && !strchr(name, '.')) /* else it is a draft */
        call(add(name + strlen(MARK)));
}
