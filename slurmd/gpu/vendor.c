#include "slurmd/gpu/vendor.h"

#include "common/alloc.h"
#include "common/file.h"

#include <ctype.h>
#include <dlfcn.h>
#include <string.h>

void *vendor_load(const char *const *names, struct err *err)
{
    for (const char *const *name = names; *name; name++) {
        void *library = dlopen(*name, RTLD_NOW);
        if (library) {
            *err = (struct err){ 0 };
            return library;
        }
        if (name == names)
            err_fill(err, 0, "%s", dlerror());
    }
    return NULL;
}

void vendor_spell_type(struct gpu_card *card, const char *name)
{
    text_copy(card->type, sizeof card->type, name);
    for (char *at = card->type; *at; at++)
        *at = isgraph((unsigned char)*at) ? (char)tolower((unsigned char)*at) : '_';
}

void vendor_write_links(struct gpu_card *card, const unsigned *strengths, size_t count, size_t own)
{
    size_t length = 0;
    for (size_t i = 0; i < count; i++)
        length += snprintf(card->links + length, sizeof card->links - length, "%s%d", i ? "," : "",
                           i == own ? -1 : (int)MIN(strengths[i], 99));
}

void vendor_read_cpus(struct gpu_card *card, const char *path)
{
    AUTO_FREE char *list = file_read(AT_FDCWD, path, 64 * KIB, NULL, &(struct err){ 0 });
    card->near_cpus = cpu_mask_of(list ?: "");
}

void vendor_add_card(struct gpu_cards *cards, const struct gpu_card *card)
{
    cards->items = xreallocarray(cards->items, cards->count + 1, sizeof *card);
    cards->items[cards->count++] = *card;
}

struct gpu_reading vendor_new_reading(const struct gpu_card *card)
{
    struct gpu_reading reading = { 0 };
    memcpy(reading.id, card->id, sizeof reading.id);
    return reading;
}

void vendor_add_user(struct gpu_reading *reading, struct gpu_user user)
{
    uint32_t i = 0;
    while (i < reading->user_count && reading->users[i].pid != user.pid)
        i++;
    if (i == GPU_MAX_USERS) {
        reading->knows_memory = reading->knows_load = false;
        return;
    }
    struct gpu_user *known = &reading->users[i];
    reading->user_count = MAX(reading->user_count, i + 1);
    *known = (struct gpu_user){ user.pid, MAX(known->percent, user.percent),
                                MAX(known->memory, user.memory) };
}
