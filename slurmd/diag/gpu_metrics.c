#include "slurmd/diag/gpu_metrics.h"

#include "slurmd/diag/account_gpus.h"
#include "slurmd/diag/prometheus.h"
#include "slurmd/gpu/monitor.h"
#include "slurmd/jobs/job.h"

/* Each is a member of the account of a GPU. */
static const struct gpu_family {
    const char *key, *name, *help;
} families[] = {
    { "memory_bytes", "step_gpu_card_bytes", "The memory of one of a step's GPUs." },
    { "peak_bytes", "step_gpu_peak_bytes", "The most of it that the step has held." },
    { "mean_percent", "step_gpu_mean_percent", "The step's load on it, on average." },
    { "used", "step_gpu_used", "Whether any sample has found the step at work on it." },
};

static void write_step(FILE *out, const struct gpu_family *family, const struct facts *facts)
{
    for (uint32_t i = 0; i < facts->gpu_count; i++) {
        json_auto_t *gpu = account_of_gpu(&facts->gpus[i]);
        const json_t *value = json_object_get(gpu, family->key);
        if (!json_is_null(value))
            fprintf(out, "drover_%s{jobid=\"%u\",uid=\"%u\",step=\"%s\",gpu=\"%u\"} %.15g\n",
                    family->name, facts->accepted.id.job, facts->accepted.uid,
                    step_label(facts->accepted.id.step).text, facts->gpus[i].held.number,
                    json_is_true(value) ? 1 : json_number_value(value));
    }
}

void gpu_metrics_write(FILE *out, const struct client *client)
{
    for (size_t i = 0; monitor_is_possible() && i < COUNT_OF(families); i++) {
        family_begin(out, "gauge", families[i].name, NULL, families[i].help);
        for (const struct job *job = job_first(); job; job = job_next(job))
            for (const struct step *step = job->steps; step; step = step->next)
                if (step->is_on_gpus && !step_is_past(step) &&
                    client_may_see(client, step->facts.accepted.uid))
                    write_step(out, &families[i], &step->facts);
    }
}
