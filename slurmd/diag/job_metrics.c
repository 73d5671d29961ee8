#include "slurmd/diag/job_metrics.h"

#include "common/alloc.h"
#include "slurmd/diag/gpu_metrics.h"
#include "slurmd/diag/prometheus.h"
#include "slurmd/jobs/job.h"

#include <math.h>

enum figure {
    LIMIT,
    MEMORY,
    RESIDENT,
    PEAK,
    CPUS,
    CPU_TIME,
    FIGURE_END
};

static const struct {
    const char *type, *name, *help;
} families[FIGURE_END] = {
    [LIMIT] = { "gauge", "job_memory_limit_bytes", "The job's limit on this node." },
    [MEMORY] = { "gauge", "job_memory_bytes", "Its memory, with page cache." },
    [RESIDENT] = { "gauge", "job_resident_bytes", "Its memory, without page cache." },
    [PEAK] = { "gauge", "job_memory_peak_bytes", "Its peak, with page cache." },
    [CPUS] = { "gauge", "job_cpus", "The CPUs that it has on this node." },
    [CPU_TIME] = { "counter", "job_cpu_seconds_total", "The CPU time that it has used." },
};

struct row {
    uint32_t job, uid;
    double figures[FIGURE_END]; /* NAN for one that is not known */
};

static const struct accepted *running_step_of(const struct job *job)
{
    for (const struct step *step = job->steps; step; step = step->next)
        if (!step->facts.result_us && !step_is_past(step))
            return &step->facts.accepted;
    return NULL;
}

static double known_if(bool is_known, uint64_t value)
{
    return is_known ? (double)value : NAN;
}

static struct row row_of(const struct accepted *step)
{
    struct cgroup_usage use = { 0 };
    bool is_read = cgroup_sample(step->id, WHOLE_JOB, &use, &(struct err){ 0 }) == 0;
    return (struct row){
        step->id.job,
        step->uid,
        { [LIMIT] = known_if(step->job_memory, step->job_memory),
          [MEMORY] = known_if(is_read, use.memory),
          [RESIDENT] = known_if(is_read, use.resident),
          [PEAK] = known_if(use.measured & MEASURED_PEAK, use.peak),
          [CPUS] = known_if(step->job_cpus, step->job_cpus),
          [CPU_TIME] = known_if(use.measured & MEASURED_CPU, use.user_us + use.system_us) / 1e6 }
    };
}

void job_metrics_write(FILE *out, const struct client *client)
{
    AUTO_FREE struct row *rows = xcalloc(step_count() + 1, sizeof *rows);
    size_t count = 0;
    for (const struct job *job = job_first(); job; job = job_next(job)) {
        const struct accepted *step = running_step_of(job);
        if (step && client_may_see(client, step->uid))
            rows[count++] = row_of(step);
    }
    for (enum figure figure = 0; figure < FIGURE_END; figure++) {
        const char *name = families[figure].name;
        family_begin(out, families[figure].type, name, NULL, families[figure].help);
        for (const struct row *row = rows; row < rows + count; row++)
            if (!isnan(row->figures[figure]))
                fprintf(out, "drover_%s{jobid=\"%u\",uid=\"%u\"} %.15g\n", name, row->job, row->uid,
                        row->figures[figure]);
    }
    gpu_metrics_write(out, client);
}
