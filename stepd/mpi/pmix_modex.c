/* The direct modex: one rank's data, fetched from its node when a task first asks for it. */
#include "common/alloc.h"
#include "common/loop.h"
#include "stepd/mpi/pmix_host.h"

#include <uthash.h>

static const uint32_t TIMEOUT_SECONDS = 300;

static struct question {
    uint32_t id, node, rank;
    pmix_modex_cbfunc_t done;
    void *context;
    ev_timer deadline;
    UT_hash_handle hh;
} * questions;

struct answer {
    uint32_t id, node;
    struct buf message;
};

static void finish_question(struct question *question, pmix_status_t status, struct bytes data)
{
    hand_to_library(question->done, question->context, status, data);
    ev_timer_stop(main_loop(), &question->deadline);
    HASH_DEL(questions, question);
    free(question);
}

static void on_deadline(UNUSED struct ev_loop *loop, ev_timer *deadline, UNUSED int events)
{
    finish_question(CONTAINER_OF(deadline, struct question, deadline), PMIX_ERR_TIMEOUT,
                    (struct bytes){ 0 });
}

static void ask(void *argument)
{
    static uint32_t last_id;
    struct question *question = argument;
    question->id = ++last_id;
    HASH_ADD(hh, questions, id, sizeof question->id, question);
    ev_init(&question->deadline, on_deadline);
    timer_set(&question->deadline, mpi_plan_number(&mpi.plan, "timeout", TIMEOUT_SECONDS));

    AUTO_BUF struct buf message = peer_message(PEER_ASK);
    put_u32(&message, question->id);
    put_u32(&message, question->rank);
    mpi_send(question->node, buf_bytes(&message));
}

pmix_status_t modex_fetch(const pmix_proc_t *process, UNUSED const pmix_info_t info[],
                          UNUSED size_t info_count, pmix_modex_cbfunc_t done, void *context)
{
    uint32_t node = node_of(process);
    if (node == UINT32_MAX)
        return PMIX_ERR_NOT_FOUND;
    struct question *question = NEW(struct question);
    *question = (struct question){ .node = node, process->rank, done, context };
    on_the_loop(ask, question);
    return PMIX_SUCCESS;
}

void modex_answered(struct reading *message)
{
    uint32_t id = get_u32(message);
    pmix_status_t status = get_u32(message);
    struct question *question;
    HASH_FIND(hh, questions, &id, sizeof id, question);
    if (question && !message->broken)
        finish_question(question, status, message->left);
}

static void send_answer(void *argument)
{
    AUTO_FREE struct answer *answer = argument;
    mpi_send(answer->node, buf_bytes(&answer->message));
    buf_clear(&answer->message);
}

static void write_answer(struct answer *answer, pmix_status_t status, const char *data, size_t size)
{
    bool fits = size <= MPI_MAX_FENCE_BYTES;
    answer->message = peer_message(PEER_ANSWER);
    put_u32(&answer->message, answer->id);
    put_u32(&answer->message, fits ? status : PMIX_ERR_OUT_OF_RESOURCE);
    buf_append(&answer->message, data, fits ? size : 0);
}

/* Once the rank has committed its data. */
static void on_data(pmix_status_t status, char *data, size_t size, void *answer)
{
    write_answer(answer, status, data, size);
    on_the_loop(send_answer, answer);
}

void modex_asked(uint32_t node, struct reading *message)
{
    struct answer *answer = NEW(struct answer);
    *answer = (struct answer){ get_u32(message), node };
    pmix_proc_t process = process_of(get_u32(message));
    pmix_status_t status = node_of(&process) == mpi.node
                               ? libpmix.server_dmodex_request(&process, on_data, answer)
                               : PMIX_ERR_NOT_FOUND;
    if (status != PMIX_SUCCESS) {
        write_answer(answer, status, NULL, 0);
        send_answer(answer);
    }
}
