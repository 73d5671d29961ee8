/*
 * A vendor's library can hang or crash when a card fails, so only the *GPU process* loads one. It
 * lists the cards, and then answers one request at a time. Each ends with GPU_DONE.
 */
#pragma once

#include "slurmd/conf/clock_wish.h"
#include "slurmd/conf/gpu_cards.h"

enum {
    GPU_LINK_FD = 3,
    GPU_MAX_PIDS = 8192,
    GPU_MAX_USERS = 256, /* processes on one card */
    GPU_START_SECONDS = 30,
    GPU_CALL_SECONDS = 10,
};

enum gpu_request_kind {
    GPU_READ_USE,
    GPU_READ_POWER,
    GPU_SET_CLOCKS, /* a wish for nothing puts them back */
    GPU_WATCH,      /* from now on, errors come unasked */
};

struct gpu_request {
    enum gpu_request_kind kind;
    char id[GPU_ID_SIZE];
    struct gpu_clocks clocks;
    uint32_t pid_count;
    pid_t pids[GPU_MAX_PIDS]; /* AMD's library has to be asked for each */
};

struct gpu_user {
    pid_t pid;
    uint32_t percent;
    uint64_t memory;
};

struct gpu_reading {
    char id[GPU_ID_SIZE]; /* empty for all cards together, where the library has no more */
    bool knows_memory, knows_load, knows_power;
    double watts;
    uint32_t user_count;
    struct gpu_user users[GPU_MAX_USERS];
};

struct gpu_alarm {
    char id[GPU_ID_SIZE];
    uint32_t xid;
};

struct gpu_outcome {
    enum gpu_method method;
    bool has_failed, has_cards;
    struct gpu_clocks clocks; /* as they were set */
    char trouble[256];
};

struct gpu_message {
    enum {
        GPU_CARD,
        GPU_READING,
        GPU_ALARM,
        GPU_DONE,
    } kind;
    union {
        struct gpu_card card;
        struct gpu_reading reading;
        struct gpu_alarm alarm;
        struct gpu_outcome outcome;
    };
};

/* Returns a socket. The process is killed if its list takes longer than `seconds`. */
int gpu_link_open(enum gpu_method method, unsigned seconds, struct err *err);
/* Never waits. 1 for a message, 0 for none yet, and -1 once the process is gone. */
int gpu_link_receive(int link, struct gpu_message *message);
/* Why there was no answer, to something that was asked `waited` seconds ago. */
void gpu_link_explain(char *text, size_t size, enum gpu_method method, double waited,
                      unsigned allowed);
