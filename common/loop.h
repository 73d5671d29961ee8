/* The program's one event loop, and clocks. */
#pragma once

#include "common/base.h"

#include <ev.h>

/* Made on first use. Not libev's default loop, which would reap every child itself. */
struct ev_loop *main_loop(void);

/* (Re)starts a one-shot timer, counting from the present moment. */
void timer_set(ev_timer *timer, double seconds);

/* Stops a watcher and closes its descriptor. Does nothing to one that is not active. */
void io_close(ev_io *io);

int64_t wall_clock_us(void);
double monotonic_seconds(void);
double thread_cpu_seconds(void);

/* Between half of `seconds` and all of it, so that many nodes drift apart. */
double jittered(double seconds);
