/* The parts of the doctor. Those called examine_* take their settings from `node.conf`. */
#pragma once

#include "slurmd/doctor/check.h"

#include <jansson.h>

/* What the command line says; each may be NULL. */
struct patient {
    const char *node, *conf_path, *socket;
    const char *dynamic_settings; /* "" for -Z alone */
};

/* daemon.c */
struct daemon_state {
    enum {
        DAEMON_ABSENT,
        DAEMON_SILENT,
        DAEMON_ANSWERS
    } life;
    json_t *status;
    struct err err; /* why there is none */
};
struct daemon_state daemon_ask(const char *socket);
void examine_daemon(const struct daemon_state *daemon);

/* configuration.c */
struct conf *examine_configuration(const struct patient *patient,
                                   const struct daemon_state *daemon);
void examine_settings(void);
void examine_hardware(void);

/* cluster.c: MUNGE, the controller, the clock and the hash, each of which needs those before it. */
void examine_cluster(void);

/* gpus.c */
/* For gpu_finder. */
struct gpu_cards find_gpus(enum gpu_method method, const char *node_name);
void examine_gpus(const struct daemon_state *daemon);
void examine_energy(void);

/* plugins.c */
void examine_plugins(void);

/* cgrules.c */
void examine_cgrules(void);

/* machine.c */
void examine_kernel(void);
void examine_cgroup(void);
void examine_bpf(const struct daemon_state *daemon);
void examine_spool(void);
void examine_port(const struct daemon_state *daemon);

/* print.c */
void print_text(const struct checkup *checkup);
void print_json(const struct checkup *checkup);
size_t count_grades(const struct checkup *checkup, enum grade grade);
