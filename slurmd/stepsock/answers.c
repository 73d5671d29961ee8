/* As with stock, anybody may look, and only root and SlurmUser may add a process. */
#include "slurmd/stepsock/answers.h"

#include "slurmd/conf/node.h"
#include "slurmd/jobs/job_namespace.h"
#include "slurmd/steps/x11.h"
#include "slurmd/stepsock/nss.h"
#include "stepd/shared/namespace.h"

#include <sched.h>
#include <string.h>

/* A request is a code, then so many more 32-bit words; the last may count the bytes of a name. */
struct kind {
    uint32_t code;
    uint32_t words;
    bool has_name;
    void (*answer)(struct step *step, struct asker asker, struct bytes request,
                   struct stepsock_answer *answer);
};

#define ANSWER(name)                                                                               \
    static void name(UNUSED struct step *step, UNUSED struct asker asker,                          \
                     UNUSED struct bytes request, struct stepsock_answer *answer)

static uint32_t word_at(struct bytes request, size_t index)
{
    uint32_t word;
    memcpy(&word, request.data + index * sizeof word, sizeof word);
    return word;
}

static void put(struct stepsock_answer *answer, uint32_t word)
{
    buf_append(&answer->bytes, &word, sizeof word);
}

ANSWER(tell_run)
{
    buf_append(&answer->bytes, &(uint64_t){ step_slurm_id(step).run }, sizeof(uint64_t));
}

ANSWER(tell_tasks)
{
    put(answer, step->facts.accepted.task_count);
    for (uint32_t i = 0; i < step->facts.accepted.task_count; i++) {
        const struct task_facts *task = &step->facts.tasks[i];
        /* scontrol would list a task that has not started, as pid 0. */
        bool is_absent = task->end.source || !task->start.pid;
        put(answer, i);
        put(answer, task->global_id);
        put(answer, task->start.pid);
        buf_append(&answer->bytes, &is_absent, sizeof is_absent);
        put(answer, may_know_of(asker.uid, step->facts.accepted.uid) ? task->end.status : 0);
    }
}

ANSWER(tell_pids)
{
    AUTO_FREE pid_t *pids = NULL;
    struct err err;
    ssize_t count = cgroup_members(step->id, &pids, &err);
    /* The protocol has no error reply here. An empty answer closes the connection. */
    if (count < 0)
        log_error("%s: %s", step_id_title(step->id).text, err.text);
    else
        put(answer, count);
    for (ssize_t i = 0; i < count; i++)
        put(answer, pids[i]);
}

ANSWER(tell_owner)
{
    put(answer, step->facts.accepted.uid);
}

ANSWER(adopt)
{
    pid_t pid = (pid_t)word_at(request, 1);
    if (!is_privileged(asker.uid) || step->id.step != STEP_EXTERN || step->facts.stop_us) {
        put(answer, RC_ERROR);
        return;
    }
    struct err err;
    int status = cgroup_adopt(step->id, pid, &err);
    if (status < 0)
        log_warning("job %u cannot adopt pid %d: %s", step->id.job, pid, err.text);
    else
        log_info("job %u has adopted pid %d", step->id.job, pid);
    put(answer, status);
}

static struct nss_question question_of(struct asker asker, struct bytes request, size_t words)
{
    size_t start = (1 + words) * sizeof(uint32_t);
    return (struct nss_question){ asker.pid,
                                  word_at(request, 1),
                                  word_at(request, 2),
                                  { request.data + start, request.size - start } };
}

ANSWER(tell_user)
{
    nss_tell_user(step, question_of(asker, request, 3), &answer->bytes);
}

ANSWER(tell_groups)
{
    nss_tell_groups(step, question_of(asker, request, 3), &answer->bytes);
}

ANSWER(tell_host)
{
    nss_tell_host(step, question_of(asker, request, 2), &answer->bytes);
}

ANSWER(tell_display)
{
    const char *authority = "";
    bool may_know = may_know_of(asker.uid, step->facts.accepted.uid);
    put(answer, may_know ? x11_display(step->id, &authority) : 0);
    size_t size = *authority ? strlen(authority) + 1 : 0;
    put(answer, size);
    buf_append(&answer->bytes, authority, size);
}

/* Its byte is at the end of the answer so far. */
static void pass(struct stepsock_answer *answer, int fd)
{
    answer->passed[answer->passed_count++] = (struct passed_descriptor){ answer->bytes.size, fd };
    buf_append(&answer->bytes, "", 1);
}

/* For pam_slurm_adopt. If the job's namespace cannot be had, the connection is closed. */
static void pass_namespaces(const struct step *step, uid_t asker, bool wants_all,
                            struct stepsock_answer *answer)
{
    struct err err;
    AUTO_NAMESPACE struct job_namespace own = NO_NAMESPACE;
    AUTO_FREE char *pin = is_privileged(asker) ? job_namespace_pin(step->id.job, NULL) : NULL;
    if (namespace_open(&own, pin, &err) < 0) {
        log_error("job %u: %s", step->id.job, err.text);
        return;
    }
    const struct {
        int *fd;
        uint32_t flag;
    } sorts[] = { { &own.pid, CLONE_NEWPID },
                  { &own.user, CLONE_NEWUSER },
                  { &own.mount, CLONE_NEWNS } };
    put(answer, (own.mount >= 0) + wants_all * ((own.pid >= 0) + (own.user >= 0)));
    for (size_t i = wants_all ? 0 : COUNT_OF(sorts) - 1; i < COUNT_OF(sorts); i++) {
        if (*sorts[i].fd >= 0 && wants_all)
            put(answer, sorts[i].flag);
        if (*sorts[i].fd >= 0)
            pass(answer, take_fd(sorts[i].fd));
    }
}

ANSWER(pass_mounts)
{
    pass_namespaces(step, asker.uid, false, answer);
}

ANSWER(pass_all_namespaces)
{
    pass_namespaces(step, asker.uid, true, answer);
}

static const struct kind kinds[] = {
    { 1, 0, false, tell_run },
    { 14, 0, false, tell_tasks },
    { 15, 0, false, tell_pids },
    { 20, 0, false, tell_owner },
    { 22, 1, false, adopt },
    { 23, 0, false, tell_display },
    { 24, 3, true, tell_user },
    { 25, 3, true, tell_groups },
    { 26, 0, false, pass_mounts },
    { 27, 2, true, tell_host },
    { 28, 0, false, pass_all_namespaces },
};

static const struct kind *kind_of(struct bytes request)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (kinds[i].code == word_at(request, 0))
            return &kinds[i];
    return NULL;
}

size_t stepsock_request_size(struct bytes start)
{
    if (start.size < sizeof(uint32_t))
        return sizeof(uint32_t);
    const struct kind *kind = kind_of(start);
    if (!kind)
        return 0;
    uint64_t size = (1 + kind->words) * sizeof(uint32_t);
    if (kind->has_name && start.size >= size)
        size += word_at(start, kind->words);
    return size <= STEPSOCK_LONGEST_REQUEST ? size : 0;
}

void stepsock_answer(struct step *step, struct asker asker, struct bytes request,
                     struct stepsock_answer *answer)
{
    kind_of(request)->answer(step, asker, request, answer);
}
