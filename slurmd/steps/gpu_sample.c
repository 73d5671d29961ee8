#include "slurmd/steps/gpu_sample.h"

#include "cgroup/cgroup.h"
#include "common/alloc.h"
#include "slurmd/gpu/monitor.h"
#include "slurmd/jobs/job.h"
#include "stepd/shared/gpu_facts.h"

#include <string.h>

/* A step may be gone by the time of the answer, so it goes by its name. */
struct subject {
    struct step_id id;
    int64_t accepted_us;
    struct task_gpu *tasks; /* summed over the GPUs */
    uint32_t known;
};

struct owner {
    pid_t pid;
    uint32_t subject, task;
};

static struct sample_state {
    struct gpu_call call;
    void (*done)(void);
    struct subject *subjects;
    size_t subject_count;
    struct owner *owners; /* by pid */
    pid_t *pids;
    size_t owner_count;
} now;

static int by_pid(const void *left, const void *right)
{
    const struct owner *a = left, *b = right;
    return (a->pid > b->pid) - (a->pid < b->pid);
}

/* Returns false if some of its processes may be missing. */
static bool add_owners(const struct step *step, size_t most)
{
    uint32_t count = step->facts.accepted.task_count;
    for (uint32_t task = 0; task < MAX(count, 1); task++) {
        AUTO_FREE pid_t *pids = NULL;
        ssize_t found =
            cgroup_task_members(step->id, count > 1 ? task : WHOLE_STEP, &pids, &(struct err){ 0 });
        if (found < 0 || now.owner_count + found > most)
            return false;
        now.owners = xreallocarray(now.owners, now.owner_count + found + 1, sizeof *now.owners);
        for (ssize_t i = 0; i < found; i++)
            now.owners[now.owner_count++] = (struct owner){ pids[i], now.subject_count, task };
    }
    return true;
}

/* No one step can use up the room. */
static void add_subject(const struct step *step)
{
    size_t before = now.owner_count;
    if (!add_owners(step, MIN(before + GPU_MAX_PIDS / 8, GPU_MAX_PIDS))) {
        now.owner_count = before;
        return;
    }
    now.subjects = xreallocarray(now.subjects, now.subject_count + 1, sizeof *now.subjects);
    now.subjects[now.subject_count++] =
        (struct subject){ step->id, step->facts.accepted_us,
                          xcalloc(step->facts.accepted.task_count + 1, sizeof(struct task_gpu)) };
}

static struct step *step_of(const struct subject *subject)
{
    struct step *step = step_find(subject->id);
    return step && step->is_on_gpus && step->facts.accepted_us == subject->accepted_us ? step
                                                                                       : NULL;
}

static void add_to_gpu(struct gpu_use *use, const struct gpu_reading *reading, struct task_gpu sum)
{
    use->samples += reading->knows_memory;
    use->load_samples += reading->knows_load;
    use->peak = MAX(use->peak, sum.memory);
    use->percent_sum += reading->knows_load ? MIN(sum.percent, 100) : 0;
}

static void add_to_subject(struct subject *subject, const struct gpu_reading *reading,
                           struct task_gpu sum)
{
    struct step *step = step_of(subject);
    for (uint32_t i = 0; step && i < step->facts.gpu_count; i++) {
        struct gpu_facts *gpu = &step->facts.gpus[i];
        if (*reading->id && strcmp(gpu->held.id, reading->id) != 0)
            continue;
        if (*reading->id || step->facts.gpu_count == 1)
            add_to_gpu(&gpu->sampled, reading, sum);
        subject->known |= (reading->knows_memory ? GPU_MEMORY_KNOWN : 0) |
                          (reading->knows_load ? GPU_LOAD_KNOWN : 0);
    }
}

static void take_reading(UNUSED struct gpu_call *call, const struct gpu_reading *reading)
{
    AUTO_FREE struct task_gpu *sums = xcalloc(now.subject_count + 1, sizeof *sums);
    for (uint32_t i = 0; now.owner_count && i < reading->user_count; i++) {
        const struct gpu_user *user = &reading->users[i];
        const struct owner *owner = bsearch(&(struct owner){ user->pid }, now.owners,
                                            now.owner_count, sizeof *owner, by_pid);
        if (!owner)
            continue;
        struct task_gpu *task = &now.subjects[owner->subject].tasks[owner->task];
        task->memory += user->memory;
        task->percent += user->percent;
        sums[owner->subject].memory += user->memory;
        sums[owner->subject].percent += user->percent;
    }
    for (size_t i = 0; i < now.subject_count; i++)
        add_to_subject(&now.subjects[i], reading, sums[i]);
}

static bool is_clear_peak(uint64_t sampled, uint64_t stored)
{
    return sampled > stored + stored / 8;
}

void gpu_sample_store(struct step *step, bool all)
{
    struct facts *facts = &step->facts;
    for (uint32_t i = 0; i < facts->gpu_count; i++) {
        const struct gpu_facts *gpu = &facts->gpus[i];
        struct record record = { .type = RECORD_GPU_USE, .gpu_use = gpu->sampled };
        record.gpu_use.gpu = i;
        /* So few that a step of any length has a small journal. */
        if (all || is_clear_peak(gpu->sampled.peak, gpu->stored.peak) ||
            gpu->sampled.samples > gpu->stored.samples + gpu->stored.samples / 4 ||
            (gpu->sampled.percent_sum && !gpu->stored.percent_sum))
            step_record(step, &record);
    }
    for (uint32_t i = 0; facts->gpu_count && i < facts->accepted.task_count; i++) {
        const struct task_facts *task = &facts->tasks[i];
        struct record record = { .type = RECORD_TASK_GPU, .task_gpu = task->gpu_sampled };
        record.task_gpu.task = i;
        if (all || is_clear_peak(task->gpu_sampled.memory, task->gpu_stored.memory) ||
            is_clear_peak(task->gpu_sampled.percent, task->gpu_stored.percent))
            step_record(step, &record);
    }
}

static void on_answer(UNUSED struct gpu_call *call, UNUSED const struct gpu_outcome *outcome)
{
    for (size_t each = 0; each < now.subject_count; each++) {
        struct subject *subject = &now.subjects[each];
        struct step *step = step_of(subject);
        for (uint32_t i = 0; step && i < step->facts.accepted.task_count; i++) {
            subject->tasks[i].known = subject->known;
            task_gpu_raise(&step->facts.tasks[i].gpu_sampled, &subject->tasks[i]);
        }
        if (step)
            gpu_sample_store(step, false);
        free(subject->tasks);
    }
    free(now.subjects);
    free(now.owners);
    free(now.pids);
    now.done();
}

void gpu_sample_start(void (*done)(void))
{
    now = (struct sample_state){ .done = done };
    for (const struct job *job = job_first(); job; job = job_next(job))
        for (const struct step *step = job->steps; step; step = step->next)
            if (step->is_on_gpus && step->facts.tasks_started == step->facts.accepted.task_count)
                add_subject(step);
    if (now.owner_count)
        qsort(now.owners, now.owner_count, sizeof *now.owners, by_pid);
    now.pids = xcalloc(now.owner_count + 1, sizeof *now.pids);
    for (size_t i = 0; i < now.owner_count; i++)
        now.pids[i] = now.owners[i].pid;
    now.call = (struct gpu_call){ GPU_READ_USE, .pids = now.pids, .pid_count = now.owner_count,
                                  .take_reading = take_reading, .done = on_answer };
    monitor_call(&now.call);
}
