#include "slurmd/gpu/process.h"

#include "common/process.h"
#include "slurmd/gpu/vendor.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <time.h>

static const struct vendor *const vendors[] = {
    [DETECT_NVML] = &vendor_nvml, [DETECT_NVIDIA] = &vendor_nvidia, [DETECT_RSMI] = &vendor_rsmi
};

static const struct vendor *vendor;
static struct gpu_cards cards;
static timer_t deadline;

/* By the kernel, so that it holds whatever the library does and whether or not the daemon lives. */
static void die_in(time_t seconds)
{
    timer_settime(deadline, 0, &(struct itimerspec){ .it_value = { seconds } }, NULL);
}

static void tell(const struct gpu_message *message, const void *end)
{
    while (send(GPU_LINK_FD, message, (const char *)end - (const char *)message, MSG_NOSIGNAL) < 0)
        if (errno != EINTR)
            _exit(EXIT_SUCCESS);
}

static void finish(struct gpu_outcome outcome, const char *trouble)
{
    struct gpu_message message = { GPU_DONE, .outcome = outcome };
    text_copy(message.outcome.trouble, sizeof outcome.trouble, trouble);
    tell(&message, &message.outcome + 1);
    die_in(0);
}

void vendor_raise_alarm(size_t card, uint32_t xid)
{
    struct gpu_message message = { GPU_ALARM, .alarm.xid = xid };
    memcpy(message.alarm.id, cards.items[card].id, GPU_ID_SIZE);
    tell(&message, &message.alarm + 1);
}

void vendor_tell_reading(const struct gpu_reading *reading)
{
    struct gpu_message message = { GPU_READING, .reading = *reading };
    tell(&message, message.reading.users + reading->user_count);
}

static void list_cards(enum gpu_method method)
{
    struct err err = { 0 }, first = { 0 };
    int status = 0;
    for (enum gpu_method each = DETECT_NVML; each < DETECT_FULL && !cards.count; each++) {
        if (method != each && method != DETECT_FULL)
            continue;
        err = (struct err){ 0 };
        cards.method = each;
        vendor = vendors[each];
        int own = vendor->list(&cards, &err);
        if (own < 0 ? status >= 0 : method == each)
            first = err;
        status = MIN(status, own);
    }
    for (size_t i = 0; i < cards.count; i++) {
        struct gpu_message message = { GPU_CARD, .card = cards.items[i] };
        tell(&message, &message.card + 1);
    }
    finish((struct gpu_outcome){ cards.method, status < 0, cards.count != 0 }, first.text);
}

static int set_clocks(struct gpu_request *request, struct err *err)
{
    size_t card = 0;
    while (card < cards.count && strcmp(cards.items[card].id, request->id) != 0)
        card++;
    if (card == cards.count)
        return err_set(err, 0, "the library no longer finds %s", request->id);
    int status = vendor->reset_clocks(card, err);
    if (request->clocks.graphics || request->clocks.memory)
        return vendor->set_clocks(card, &request->clocks, err);
    return status;
}

static void *watch(UNUSED void *unused)
{
    vendor->watch();
    return NULL;
}

static int serve(struct gpu_request *request, struct err *err)
{
    pthread_t watcher;
    if (!cards.count || !vendor->read_use)
        return err_set(err, 0, "no library finds a GPU");
    switch (request->kind) {
    case GPU_READ_USE:
        vendor->read_use(&cards, request);
        return 0;
    case GPU_READ_POWER:
        for (size_t i = 0; i < cards.count; i++) {
            struct gpu_reading reading = vendor_new_reading(&cards.items[i]);
            reading.knows_power = vendor->read_power(i, &reading.watts);
            vendor_tell_reading(&reading);
        }
        return 0;
    case GPU_SET_CLOCKS:
        return set_clocks(request, err);
    default:
        if (!vendor->watch || !vendor->prepare_watch())
            return 0;
        errno = pthread_create(&watcher, NULL, watch, NULL);
        return errno ? err_set(err, errno, "watch for errors") : 0;
    }
}

int gpu_process_main(int argc, char **argv)
{
    enum gpu_method method = DETECT_FULL;
    uint64_t seconds;
    while (method && argc == 2 && strcmp(argv[0], gpu_method_name(method)) != 0)
        method--;
    struct sigevent death = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL };
    if (argc != 2 || !text_to_number(argv[1], INT32_MAX, &seconds) ||
        timer_create(CLOCK_MONOTONIC, &death, &deadline) < 0)
        return EXIT_FAILURE;
    prctl(PR_SET_NAME, "drover-gpus");
    close_range(GPU_LINK_FD + 1, ~0U, 0);
    reset_signals();
    die_in((time_t)seconds);
    list_cards(method);

    static struct gpu_request request;
    for (ssize_t size; (size = recv(GPU_LINK_FD, &request, sizeof request, 0)) != 0;) {
        if (size < 0 && errno == EINTR)
            continue;
        if (size < 0)
            break;
        struct err err = { 0 };
        die_in(GPU_CALL_SECONDS);
        int status = serve(&request, &err);
        finish((struct gpu_outcome){ cards.method, status < 0, true, request.clocks },
               status < 0 ? err.text : "");
    }
    _exit(EXIT_SUCCESS); /* a library's own way out can hang too */
}
