/* What the files of the server for --mpi=pmix share. See docs/maintainer/mpi.md. */
#pragma once

#include "stepd/mpi/server.h"

#include <pmix.h>
#include <pmix_server.h>

/* Loaded at run time, so that only the steps that ask for it pay for it. */
#define LIBPMIX_FUNCTIONS(X)                                                                       \
    X(server_init)                                                                                 \
    X(server_register_nspace)                                                                      \
    X(server_register_client)                                                                      \
    X(server_setup_fork)                                                                           \
    X(server_dmodex_request)                                                                       \
    X(generate_regex)                                                                              \
    X(generate_ppn)                                                                                \
    X(Error_string)

extern struct libpmix {
#define DECLARE(name) __typeof__(PMIx_##name) *(name);
    LIBPMIX_FUNCTIONS(DECLARE)
#undef DECLARE
    /* These two return a status only in later releases. */
    void (*value_load)(pmix_value_t *value, const void *data, pmix_data_type_t type);
    void (*Register_event_handler)(pmix_status_t codes[], size_t count, pmix_info_t info[],
                                   size_t info_count, pmix_notification_fn_t handler,
                                   pmix_hdlr_reg_cbfunc_t done, void *context);
} libpmix;

/* What follows the magic number and the sender's index in a message between nodes. */
enum peer_message {
    PEER_FENCE_UP = 1,
    PEER_FENCE_DOWN,
    PEER_ASK,
    PEER_ANSWER,
};

/* pmix_library.c */
int library_load(const char *path, struct err *err);
/* Holds a copy of `value`. */
pmix_info_t library_info(const char *key, const void *value, pmix_data_type_t type);

/* pmix_host.c */
/* libpmix calls from a thread of its own, and all that touches the server's state goes this way. */
void on_the_loop(void (*function)(void *argument), void *argument);
struct buf peer_message(enum peer_message kind);
/* Gives libpmix a copy of `data`. */
void hand_to_library(pmix_modex_cbfunc_t done, void *context, pmix_status_t status,
                     struct bytes data);

/* pmix_ranks.c; once they are registered, any thread may call the others */
int ranks_register(struct err *err);
pmix_proc_t process_of(pmix_rank_t rank);
/* UINT32_MAX for anything but one rank of this step. */
uint32_t node_of(const pmix_proc_t *process);

/* pmix_fence.c */
pmix_status_t fence_enter(const pmix_proc_t processes[], size_t count, const pmix_info_t info[],
                          size_t info_count, char *data, size_t size, pmix_modex_cbfunc_t done,
                          void *context);
void fence_from_below(struct reading *message);
void fence_from_above(struct reading *message);

/* pmix_modex.c */
pmix_status_t modex_fetch(const pmix_proc_t *process, const pmix_info_t info[], size_t info_count,
                          pmix_modex_cbfunc_t done, void *context);
void modex_asked(uint32_t node, struct reading *message);
void modex_answered(struct reading *message);
