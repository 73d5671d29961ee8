#include "slurmd/gpu/detect.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/loop.h"
#include "slurmd/gpu/vendor.h"

#include <poll.h>
#include <string.h>

/* The file has this, and then the cards. */
struct memo {
    char format[16];
    uint32_t asked, method;
};

#define MEMO_FORMAT "drover gpus 1"

static void ask(struct gpu_cards *cards, unsigned seconds)
{
    struct err err;
    struct gpu_message message;
    double began = monotonic_seconds();
    AUTO_CLOSE int link = gpu_link_open(cards->method, seconds, &err);
    cards->has_failed = true;
    if (link < 0) {
        text_copy(cards->trouble, sizeof cards->trouble, err.text);
        return;
    }
    for (int got = 0; got >= 0 && monotonic_seconds() < began + seconds + 0.5;) {
        poll(&(struct pollfd){ link, POLLIN }, 1, 250);
        got = gpu_link_receive(link, &message);
        if (got > 0 && message.kind == GPU_CARD)
            vendor_add_card(cards, &message.card);
        if (got > 0 && message.kind == GPU_DONE) {
            cards->method = message.outcome.method;
            cards->has_failed = message.outcome.has_failed;
            text_copy(cards->trouble, sizeof cards->trouble, message.outcome.trouble);
            return;
        }
    }
    cards->count = 0;
    gpu_link_explain(cards->trouble, sizeof cards->trouble, cards->method,
                     monotonic_seconds() - began, seconds);
}

struct gpu_cards gpu_detect_within(enum gpu_method method, unsigned seconds)
{
    struct gpu_cards cards = { method };
    ask(&cards, seconds);
    return cards;
}

struct gpu_cards gpu_detect(enum gpu_method method, UNUSED const char *node)
{
    return gpu_detect_within(method, GPU_START_SECONDS);
}

static struct gpu_cards recall(const char *path, enum gpu_method asked)
{
    size_t size = 0;
    AUTO_FREE char *bytes = file_read(AT_FDCWD, path, 16 * MIB, &size, &(struct err){ 0 });
    const struct memo *memo = (const struct memo *)bytes;
    if (!bytes || size <= sizeof *memo || (size - sizeof *memo) % sizeof(struct gpu_card) ||
        strcmp(memo->format, MEMO_FORMAT) != 0 || memo->asked != asked ||
        memo->method >= DETECT_FULL)
        return (struct gpu_cards){ 0 };
    return (struct gpu_cards){ memo->method, xmemdup(memo + 1, size - sizeof *memo),
                               (size - sizeof *memo) / sizeof(struct gpu_card), true };
}

static void remember(const char *folder, const char *path, enum gpu_method asked,
                     const struct gpu_cards *cards)
{
    struct err ignored; /* it is only a fallback */
    size_t size = sizeof(struct memo) + cards->count * sizeof *cards->items;
    AUTO_FREE struct memo *memo = xmalloc(size);
    *memo = (struct memo){ MEMO_FORMAT, asked, cards->method };
    if (cards->count)
        memcpy(memo + 1, cards->items, size - sizeof *memo);
    if (!cards->count)
        unlink(path);
    else if (make_folders(folder, 0755, &ignored) == 0)
        file_replace(path, memo, size, &ignored);
}

static bool has_its_files(const struct gpu_card *card)
{
    AUTO_FREE char *files = xstrdup(card->files);
    for (char *rest = files, *file; (file = strsep(&rest, ","));)
        if (file_is_missing(file))
            return false;
    return true;
}

static void drop_vanished(struct gpu_cards *cards)
{
    size_t kept = 0;
    for (size_t i = 0; i < cards->count; i++)
        if (has_its_files(&cards->items[i]))
            cards->items[kept++] = cards->items[i];
    cards->has_lost_some = kept < cards->count;
    cards->count = kept;
}

/*
 * The first start may have to wake the cards. Later, results wait for this. Running jobs know
 * their cards by number, so a failure must not put them in another order unnoticed.
 */
struct gpu_cards gpu_detect_or_recall(enum gpu_method method, const char *node)
{
    AUTO_FREE char *folder = xasprintf("/run/drover/%s", node);
    AUTO_FREE char *path = xasprintf("%s/gpus", folder);
    struct gpu_cards cards = { method }, earlier = recall(path, method);
    ask(&cards, earlier.count ? GPU_CALL_SECONDS : GPU_START_SECONDS);
    bool is_at_risk = cards.has_failed && earlier.count;
    if (is_at_risk && (!cards.count || cards.method != earlier.method)) {
        free(cards.items);
        drop_vanished(&earlier);
        snprintf(earlier.trouble, sizeof earlier.trouble,
                 "%.180s, so the GPUs are those last found", cards.trouble);
        return earlier;
    }
    cards.has_lost_some = is_at_risk && cards.count < earlier.count;
    if (!cards.has_lost_some)
        remember(folder, path, method, &cards);
    free(earlier.items);
    return cards;
}
