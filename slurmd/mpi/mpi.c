#include "slurmd/mpi/mpi.h"

#include "common/env.h"
#include "common/file.h"
#include "common/unix_socket.h"
#include "slurmd/conf/node.h"
#include "slurmd/jobs/job.h"
#include "slurmd/mpi/plan.h"
#include "slurmd/mpi/relay.h"
#include "slurmd/scripts/spawn.h"
#include "stepd/shared/mpi_link.h"

#include <signal.h>
#include <sys/stat.h>

const char *mpi_refusal(const struct msg_task_launch *launch)
{
    switch (launch->mpi_plugin) {
    case MPI_PLUGIN_NONE:
        return NULL;
    case MPI_PLUGIN_PMI2:
        for (uint32_t i = 0; i < launch->env.count; i++)
            if (text_starts_with(launch->env.items[i], "SLURM_PMI2_SPAWN_SEQ="))
                return "processes spawned through mpi/pmi2";
        return NULL;
    case MPI_PLUGIN_PMIX2 ... MPI_PLUGIN_PMIX6:
#ifdef HAVE_PMIX
        return NULL;
#else
        return "mpi/pmix: it was built without PMIx";
#endif
    case MPI_PLUGIN_CRAY_SHASTA:
        return "mpi/cray_shasta";
    default:
        return "this MPI plugin";
    }
}

static char *folder_of_all(void)
{
    return xasprintf("%s/mpi", node.run_dir);
}

static char *folder_of(struct step_id id)
{
    return xasprintf("%s/mpi/%s", node.run_dir, step_id_name(id).text);
}

static void kill_server(const char *folder)
{
    AUTO_FREE char *plan = xasprintf("%s/" MPI_PLAN, folder);
    process_kill_lock_holder(plan);
}

static void remove_scratch(struct step_id id, const char *folder)
{
    struct err err;
    AUTO_STRV struct strv plan = { 0 };
    if (mpi_plan_read(folder, &plan, &err) < 0 || !env_get(&plan, "scratch"))
        return;
    const char *arguments[] = { "--hook", "remove", env_get(&plan, "identity"),
                                env_get(&plan, "scratch"), NULL };
    AUTO_CLOSE int hook = spawn_stepd(arguments, &err);
    if (hook < 0)
        log_error("%s: %s", step_id_title(id).text, err.text);
}

/* The inbox goes first, for a server that has not taken its lock yet; and the plan last. */
static void remove_server(struct step_id id)
{
    AUTO_FREE char *path = folder_of(id);
    AUTO_CLOSE int folder = open(path, O_PATH | O_CLOEXEC);
    if (folder < 0)
        return;
    unlinkat(folder, MPI_INBOX, 0);
    kill_server(path);
    remove_scratch(id, path);
    unlinkat(folder, MPI_TASKS, 0);
    unlinkat(folder, MPI_RELAY, 0);
    unlinkat(folder, MPI_PLAN, 0);
    rmdir(path);
}

void mpi_stop(struct step_id id)
{
    if (relay_close(id))
        remove_server(id);
}

static int listen_in(const char *folder, const char *name, struct err *err)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
    return unix_listen(path, SOCK_STREAM, 0600, err);
}

/* The sockets listen before the server runs, so that nobody has to wait for it. */
static int start_server(const char *folder, const struct strv *plan, struct err *err)
{
    AUTO_CLOSE int tasks = listen_in(folder, MPI_TASKS, err);
    AUTO_CLOSE int inbox = listen_in(folder, MPI_INBOX, err);
    if (tasks < 0 || inbox < 0)
        return -1;
    const char *arguments[] = { "--hook", env_get(plan, "kind"), folder, env_get(plan, "library"),
                                NULL };
    AUTO_CLOSE int hook = spawn_stepd(arguments, err);
    if (hook < 0)
        return -1;
    struct iovec byte = { "", 1 };
    if (unix_send(hook, &byte, 1, tasks) < 0 || unix_send(hook, &byte, 1, inbox) < 0)
        return err_set(err, errno, "pass the MPI server its sockets");
    return 0;
}

/* The server gets in as root, and must still reach the relay once it is the user. */
static int make_folder(const char *folder, struct err *err)
{
    AUTO_FREE char *all = folder_of_all();
    if (make_folders(all, 0700, err) < 0)
        return -1;
    if (mkdir(folder, 0700) < 0 || chmod(folder, 0711) < 0)
        return err_set(err, errno, "make %s", folder);
    return 0;
}

int mpi_start(const struct msg_task_launch *launch, struct step_id id, uint32_t node_rank,
              const union address *srun, struct step_spec *spec, struct err *err)
{
    if (launch->mpi_plugin == MPI_PLUGIN_NONE) {
        env_unset(&spec->env, "SLURM_MPI_TYPE");
        return 0;
    }
    /* An MPI program that is started from salloc's shell must not take it for its launcher. */
    if (id.step == STEP_INTERACTIVE)
        return 0;
    AUTO_STRV struct strv plan = { 0 };
    AUTO_FREE char *folder = folder_of(id);
    if (plan_server(launch, id, node_rank, srun, spec, &plan, err) < 0 ||
        make_folder(folder, err) < 0)
        return -1;
    if (mpi_plan_write(folder, &plan, err) < 0 || relay_open(id, folder, &plan, err) < 0 ||
        start_server(folder, &plan, err) < 0) {
        relay_close(id);
        remove_server(id);
        return -1;
    }
    spec->pmi_socket = xasprintf("%s/" MPI_TASKS, folder);
    return 0;
}

static void recover_server(struct step_id id)
{
    struct err err;
    AUTO_STRV struct strv plan = { 0 };
    AUTO_FREE char *folder = folder_of(id);
    if (!step_find(id)) {
        remove_server(id);
    } else if (mpi_plan_read(folder, &plan, &err) < 0 || relay_open(id, folder, &plan, &err) < 0) {
        log_error("%s loses its MPI server: %s", step_id_title(id).text, err.text);
        remove_server(id);
    }
}

void mpi_recover(void)
{
    AUTO_FREE char *all = folder_of_all();
    AUTO_STRV struct strv names = { 0 };
    struct err err;
    struct step_id id;
    if (folder_list(all, &names, &err) < 0)
        log_error("steps may lose their MPI servers: %s", err.text);
    for (size_t i = 0; i < names.count; i++)
        if (step_id_parse(names.items[i], &id))
            recover_server(id);
}
