#include "slurmd/clocks/clocks.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/loop.h"
#include "common/quota.h"
#include "slurmd/conf/node.h"
#include "slurmd/jobs/suspension.h"
#include "stepd/shared/stock_words.h"

#include <string.h>
#include <utlist.h>

#define CLAIM_FORMAT "drover claim 1"

struct claim *claims;

char *clocks_path(const char *name)
{
    return xasprintf("%s/clocks/%s", node.run_dir, name);
}

static int newest_first(const struct claim *a, const struct claim *b)
{
    return (a->wish.made_us < b->wish.made_us) - (a->wish.made_us > b->wish.made_us);
}

static void add(struct step *step, const struct clock_claim *wish)
{
    step->claim = NEW(struct claim);
    *step->claim = (struct claim){ step->id, *wish };
    DL_PREPEND(claims, step->claim);
}

int clocks_claim(struct step *step, const struct clock_claim *wish, struct err *err)
{
    if (cpu_mask_is_empty(&wish->cpus) && cpu_mask_is_empty(&wish->gpus))
        return 0;
    struct clock_claim stored = *wish;
    text_copy(stored.format, sizeof stored.format, CLAIM_FORMAT);
    stored.made_us = wall_clock_us();
    AUTO_FREE char *folder = clocks_path(""), *path = clocks_path(step_id_name(step->id).text);
    if (make_folders(folder, 0700, err) < 0 || file_replace(path, &stored, sizeof stored, err) < 0)
        return -1;
    add(step, &stored);
    return 0;
}

static void set_in_force(struct claim *claim, bool is_in_force)
{
    if (claim->is_in_force == is_in_force)
        return;
    claim->is_in_force = is_in_force;
    cpus_reconsider(&claim->wish.cpus);
    gpus_reconsider(&claim->wish.gpus);
}

static bool is_running(const struct step *step)
{
    return step->phase == STEP_ACTIVE && !step->facts.result_us && !suspension_holds(step->job);
}

static void complain(struct step *step, bool tells_user, const char *what, char *trouble)
{
    if (!*trouble)
        return;
    log_sparingly(tells_user ? LEVEL_WARNING : LEVEL_DEBUG, "%s runs without its %s frequency: %s",
                  step_id_title(step->id).text, what, trouble);
    AUTO_FREE char *line =
        stock_line(&step->facts.accepted, "error: the %s frequency is not set: %s", what, trouble);
    if (tells_user)
        step_notice(step, line);
    *trouble = '\0';
}

static void tell_granted(struct step *step, struct gpu_clocks granted)
{
    AUTO_FREE char *memory =
        xasprintf("memory_freq:%u%s", granted.memory, granted.graphics ? "," : "");
    AUTO_FREE char *graphics = xasprintf("graphics_freq:%u", granted.graphics);
    AUTO_FREE char *line =
        xasprintf("GpuFreq=%s%s", granted.memory ? memory : "", granted.graphics ? graphics : "");
    if (granted.memory || granted.graphics)
        step_notice(step, line);
}

bool clocks_are_set(struct step *step)
{
    struct claim *claim = step->claim;
    if (!claim || step->facts.stop_us || step->facts.failure)
        return true;
    set_in_force(claim, true);
    if (!cpus_are_settled(&claim->wish.cpus) || !gpus_are_settled(&claim->wish.gpus))
        return false;
    complain(step, claim->wish.user_asks_cpus, "CPU", claim->cpu_trouble);
    complain(step, claim->wish.user_asks_gpus, "GPU", claim->gpu_trouble);
    if (claim->wish.is_verbose)
        tell_granted(step, claim->granted);
    claim->granted = (struct gpu_clocks){ 0 };
    return true;
}

void clocks_note_progress(void)
{
    for (const struct claim *claim = claims; claim; claim = claim->next) {
        struct step *step = step_find(claim->id);
        if (step && step->phase == STEP_WAITING)
            step_poke(step);
    }
}

void clocks_advance(struct step *step)
{
    if (step->claim)
        set_in_force(step->claim, is_running(step));
    if (!step->claim || !step->facts.result_us)
        return;
    AUTO_FREE struct claim *claim = TAKE(step->claim);
    AUTO_FREE char *path = clocks_path(step_id_name(step->id).text);
    DL_DELETE(claims, claim);
    unlink(path);
}

static void recover_claim(struct step_id id, const char *name)
{
    size_t size = 0;
    AUTO_FREE char *path = clocks_path(name);
    AUTO_FREE char *bytes = file_read(AT_FDCWD, path, 64 * KIB, &size, &(struct err){ 0 });
    struct step *step = step_find(id);
    if (!step || size < sizeof(struct clock_claim) || strcmp(bytes, CLAIM_FORMAT) != 0) {
        unlink(path);
        return;
    }
    add(step, (const struct clock_claim *)bytes);
    step->claim->is_in_force = is_running(step);
}

void clocks_recover(void)
{
    struct err err;
    struct step_id id;
    AUTO_STRV struct strv names = { 0 };
    AUTO_FREE char *folder = clocks_path("");
    if (folder_list(folder, &names, &err) < 0)
        log_error("frequencies may not be put back: %s", err.text);
    for (size_t i = 0; i < names.count; i++)
        if (step_id_parse(names.items[i], &id))
            recover_claim(id, names.items[i]);
    DL_SORT(claims, newest_first);
    struct cpu_mask changed = { 0 };
    for (size_t i = 0; i < names.count; i++) {
        gpus_recover(names.items[i]);
        if (text_starts_with(names.items[i], "cpu"))
            cpu_mask_add(&changed, strtoul(names.items[i] + strlen("cpu"), NULL, 10));
    }
    cpus_reconsider(&changed);
}
