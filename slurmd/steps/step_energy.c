#include "slurmd/steps/step_energy.h"

#include "common/loop.h"
#include "slurmd/conf/node.h"
#include "slurmd/energy/meter.h"
#include "slurmd/jobs/job.h"

/* As in stock, a step is charged for every GPU that it can open. */
static struct energy_reading read_for(const struct facts *facts, double ago)
{
    struct cpu_mask own = { 0 };
    for (uint32_t i = 0; i < facts->gpu_count; i++)
        cpu_mask_add(&own, facts->gpus[i].held.number);
    return meter_read(facts->gpu_count && !node.conf->gres.constrained ? NULL : &own, ago);
}

static struct energy measure(const struct facts *facts, int64_t until_us)
{
    struct energy energy = facts->energy;
    double ago = MAX((double)(wall_clock_us() - until_us) / 1e6, 0);
    struct energy_reading reading = read_for(facts, ago);
    if (!reading.era || reading.era != energy.era)
        return (struct energy){ .stage = ENERGY_UNKNOWN };
    double joules = reading.joules - (double)energy.first_millijoules / 1e3;
    energy.joules = MAX(energy.joules, (uint64_t)MAX(joules + 0.5, 0));
    energy.peak_watts = MAX(energy.peak_watts, (uint32_t)(reading.watts + 0.5));
    energy.mean_watts =
        (uint32_t)(MAX(joules, 0) / MAX((double)(until_us - energy.began_us) / 1e6, 1) + 0.5);
    return energy;
}

void step_energy_update(struct step *step)
{
    if (step->facts.energy.stage != ENERGY_RUNNING || step->facts.result_us)
        return;
    struct record record = { .type = RECORD_ENERGY,
                             .energy = measure(&step->facts, wall_clock_us()) };
    if (record.energy.stage == ENERGY_UNKNOWN)
        step_record(step, &record);
    else
        step->facts.energy = record.energy;
}

void step_energy_update_all(void)
{
    for (struct job *job = job_first(); job; job = job_next(job))
        for (struct step *step = job->steps; step; step = step->next)
            step_energy_update(step);
}

/* One that began without the meter has used some already. An extern step begins at once. */
static void begin(struct step *step)
{
    const struct facts *facts = &step->facts;
    bool is_new = facts->accepted.task_count ? !facts->tasks_started
                                             : step->arrived_at && !step->ran_without_meter;
    step->ran_without_meter =
        !node.conf->rapl_energy && !(node.conf->gpu_energy && facts->gpu_count);
    if (step->ran_without_meter)
        return;
    struct energy_reading reading = read_for(facts, 0);
    bool is_known = reading.era && is_new;
    struct energy energy = { is_known ? ENERGY_RUNNING : ENERGY_UNKNOWN, .era = reading.era,
                             .began_us = wall_clock_us(),
                             .first_millijoules = (uint64_t)(reading.joules * 1e3) };
    step_record(step, &(struct record){ .type = RECORD_ENERGY, .energy = energy });
}

void step_energy_advance(struct step *step)
{
    const struct facts *facts = &step->facts;
    if (!facts->energy.stage && !facts->result_us)
        begin(step);
    if (facts->energy.stage != ENERGY_RUNNING || !facts->result_us)
        return;
    struct record record = { .type = RECORD_ENERGY, .energy = measure(facts, facts->result_us) };
    record.energy.stage = MAX(record.energy.stage, ENERGY_MEASURED);
    step_record(step, &record);
}
