#include "common/loop.h"

#include <sys/random.h>
#include <time.h>

struct ev_loop *main_loop(void)
{
    static struct ev_loop *loop;
    if (loop)
        return loop;
    loop = ev_loop_new(EVBACKEND_EPOLL | EVFLAG_SIGNALFD | EVFLAG_NOENV);
    if (!loop) {
        perror("make an event loop");
        exit(EXIT_FAILURE);
    }
    /* libev wakes each minute to look for clock jumps, unless a periodic has given it a timerfd. */
    ev_periodic once;
    ev_periodic_init(&once, NULL, 0, 0, NULL);
    ev_periodic_start(loop, &once);
    ev_periodic_stop(loop, &once);
    return loop;
}

void timer_set(ev_timer *timer, double seconds)
{
    ev_timer_stop(main_loop(), timer);
    ev_now_update(main_loop());
    ev_timer_set(timer, seconds, 0);
    ev_timer_start(main_loop(), timer);
}

void io_close(ev_io *io)
{
    if (!ev_is_active(io))
        return;
    ev_io_stop(main_loop(), io);
    close(io->fd);
}

int64_t wall_clock_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * INT64_C(1000000) + now.tv_nsec / 1000;
}

double thread_cpu_seconds(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

double monotonic_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

double jittered(double seconds)
{
    uint16_t chance;
    if (getrandom(&chance, sizeof chance, GRND_NONBLOCK) != sizeof chance)
        return seconds;
    return seconds * (0.5 + 0.5 * chance / UINT16_MAX);
}
