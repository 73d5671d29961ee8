/*
 * fixed_work SECONDS
 *
 * For the benchmarks: a thread on each allowed CPU repeats one piece of arithmetic, about a
 * millisecond long. A piece's delay is what it takes beyond the median of its CPU. Prints JSON.
 */
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    TURNS_PER_PIECE = 1 << 20,
    MOST_PIECES_PER_SECOND = 10000,
};

struct loop {
    pthread_t thread;
    int cpu;
    int64_t *pieces; /* the nanoseconds of each */
    size_t count;
    int64_t elapsed, displaced;
};

static int seconds;
static size_t most_pieces;

static int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

/* The nanoseconds for which this thread was ready, and the CPU ran another. */
static int64_t displaced(void)
{
    long long waited;
    FILE *file = fopen("/proc/thread-self/schedstat", "r");
    if (!file || fscanf(file, "%*s %lld", &waited) != 1)
        err(EXIT_FAILURE, "schedstat");
    fclose(file);
    return waited;
}

/* Each turn needs the last one's result and no memory, so its speed depends on little else. */
static void piece(void)
{
    uint64_t value = 1;
    for (int turn = 0; turn < TURNS_PER_PIECE; turn++) {
        value *= value;
        __asm__ volatile("" : "+r"(value));
    }
}

static void *run(void *argument)
{
    struct loop *loop = argument;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(loop->cpu, &one);
    if (sched_setaffinity(0, sizeof one, &one) < 0)
        err(EXIT_FAILURE, "CPU %d", loop->cpu);
    memset(loop->pieces, 1, most_pieces * sizeof *loop->pieces); /* no page faults later */

    int64_t before = displaced(), began = now();
    while (loop->elapsed < seconds * INT64_C(1000000000) && loop->count < most_pieces) {
        piece();
        int64_t elapsed = now() - began;
        loop->pieces[loop->count++] = elapsed - loop->elapsed;
        loop->elapsed = elapsed;
    }
    loop->displaced = displaced() - before;
    return NULL;
}

static int ascending(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

/* Gathers the delays at the start of the first loop's pieces, which the others' follow. */
static void report(struct loop *loops, int cpus)
{
    int64_t *delays = loops->pieces;
    double lost = 0, elapsed = 0, waited = 0;
    size_t count = 0;
    for (struct loop *loop = loops; loop < loops + cpus; loop++) {
        qsort(loop->pieces, loop->count, sizeof *loop->pieces, ascending);
        int64_t median = loop->pieces[loop->count / 2];
        for (size_t i = 0; i < loop->count; i++) {
            delays[count] = loop->pieces[i] > median ? loop->pieces[i] - median : 0;
            lost += delays[count++];
        }
        elapsed += loop->elapsed;
        waited += loop->displaced;
    }
    qsort(delays, count, sizeof *delays, ascending);
    printf("{\"cpus\": %d, \"lost_ppm\": %f, \"displaced_ppm\": %f, \"delay_99.9_us\": %f, "
           "\"worst_delay_us\": %f}\n",
           cpus, lost / elapsed * 1e6, waited / elapsed * 1e6, delays[count * 999 / 1000] / 1e3,
           delays[count - 1] / 1e3);
}

int main(int argc, char **argv)
{
    if (argc != 2 || (seconds = atoi(argv[1])) < 1)
        errx(EXIT_FAILURE, "usage: fixed_work SECONDS");
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) < 0)
        err(EXIT_FAILURE, "sched_getaffinity");
    int cpus = CPU_COUNT(&allowed);
    most_pieces = (size_t)seconds * MOST_PIECES_PER_SECOND;
    struct loop *loops = calloc(cpus, sizeof *loops);
    int64_t *pieces = calloc(cpus * most_pieces, sizeof *pieces);
    if (!loops || !pieces)
        err(EXIT_FAILURE, "calloc");

    for (int cpu = 0, i = 0; i < cpus; cpu++) {
        if (!CPU_ISSET(cpu, &allowed))
            continue;
        loops[i] = (struct loop){ .cpu = cpu, .pieces = pieces + i * most_pieces };
        if (pthread_create(&loops[i].thread, NULL, run, &loops[i]))
            errx(EXIT_FAILURE, "no thread for CPU %d", cpu);
        i++;
    }
    for (int i = 0; i < cpus; i++)
        pthread_join(loops[i].thread, NULL);
    report(loops, cpus);
    return EXIT_SUCCESS;
}
