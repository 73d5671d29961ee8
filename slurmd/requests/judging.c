#include "slurmd/requests/judging.h"

#include "common/loop.h"

#include <math.h>

static const double SHORTEST_PAUSE = 0.005, LONGEST_PAUSE = 0.2;

struct run_request run_request_of(const struct request *request, enum request_kind kind,
                                  struct run_name name, int64_t time)
{
    double waited = monotonic_seconds() - request->arrived_at;
    double age = fabs((double)wall_clock_us() / 1e6 - waited - (double)time);
    return (struct run_request){ kind, name, request->arrived_at, age };
}

struct run_request run_request_of_launch(const struct request *request, enum request_kind kind,
                                         const struct job_cred *cred)
{
    struct run_name name = { cred->id.job, cred->restart_count, cred->id.run, cred->uid };
    return run_request_of(request, kind, name, cred->created);
}

struct postponement {
    struct request *request;
    void (*again)(struct request *request);
};

static void on_pause_over(UNUSED int events, void *context)
{
    AUTO_FREE struct postponement *postponed = context;
    if (frame_io_was_abandoned(&postponed->request->io))
        request_reply_rc(postponed->request, EAGAIN);
    else
        postponed->again(postponed->request);
}

static void postpone(struct request *request, void (*again)(struct request *request))
{
    double pause = (monotonic_seconds() - request->arrived_at) / 4;
    struct postponement postponed = { request, again };
    ev_once(main_loop(), -1, 0, MAX(SHORTEST_PAUSE, MIN(pause, LONGEST_PAUSE)), on_pause_over,
            xmemdup(&postponed, sizeof postponed));
}

enum judgement request_judge(struct request *request, const struct run_request *about,
                             void (*again)(struct request *request))
{
    struct job *job = job_get(about->name.job);
    enum judgement judgement = driver_judge(&driver, &job->local, about);
    if (judgement == JUDGE_ASK) {
        job_keep(job);
        postpone(request, again);
    }
    return judgement;
}

struct run *request_take_launch(struct request *request, const struct run_request *about,
                                uint32_t number, void (*again)(struct request *request))
{
    struct job *job = job_get(about->name.job);
    struct step_id id = job_name_step(job->id, about->name.restart, number);
    const struct step *namesake = job_find_step(job, id.restart, number);
    struct run_request launch = *about;
    launch.must_wait = namesake;
    struct run *run = job_take_launch(job, &launch);
    if (!namesake || (namesake->run == run && number == STEP_EXTERN))
        return run;
    postpone(request, again);
    return NULL;
}
