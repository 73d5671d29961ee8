/* Slurm's socket for a step: requests as they arrive, and the answers for one made-up step. */
#include "common/file.h"
#include "common/loop.h"
#include "slurmd/conf/node.h"
#include "slurmd/conf/node_table.h"
#include "slurmd/jobs/job.h"
#include "slurmd/jobs/job_namespace.h"
#include "slurmd/steps/x11.h"
#include "slurmd/stepsock/client.h"
#include "tests/fuzz/fuzz.h"

#include <sys/socket.h>

static struct conf conf = { .nodes = &(struct node_table){ 0 }, .serves_nss = true };
struct node node = { .conf = &conf };

static struct step step = { { .step = STEP_EXTERN },
                            .facts = { .accepted.task_count = 1,
                                       .tasks = &(struct task_facts){ .start.pid = 1 } } };

struct step *step_find(UNUSED struct step_id id)
{
    return &step;
}

struct slurm_step step_slurm_id(UNUSED const struct step *of)
{
    return (struct slurm_step){ 0 };
}

char *step_spec_path(UNUSED struct step_id id)
{
    return xstrdup("/dev/null");
}

void step_read_nodes(UNUSED struct step *of)
{
}

char *job_namespace_pin(UNUSED uint32_t of, UNUSED uint32_t *wraps_steps)
{
    return NULL;
}

uint32_t x11_display(UNUSED struct step_id id, const char **authority)
{
    *authority = "/tmp/.Xauthority";
    return 10;
}

ssize_t cgroup_members(UNUSED struct step_id id, pid_t **pids, UNUSED struct err *err)
{
    *pids = NEW(pid_t);
    return 1;
}

int cgroup_adopt(UNUSED struct step_id id, pid_t pid, struct err *err)
{
    return pid > 0 ? 0 : err_set(err, ESRCH, "adopt");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    log_set_level(LEVEL_ERROR);
    conf.slurm_uid = getuid();
    int pair[2];
    assert(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0);
    AUTO_CLOSE int fd = pair[0];
    assert(write_all(fd, data, size) == 0 && shutdown(fd, SHUT_WR) == 0);
    stepsock_admit(pair[1], step.id);
    ev_run(main_loop(), 0); /* until the daemon's side hangs up */

    int32_t version;
    if (size >= sizeof version)
        assert(read(fd, &version, sizeof version) == sizeof version &&
               memcmp(&version, data, sizeof version) == 0);
    return 0;
}
