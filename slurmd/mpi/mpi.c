#include "slurmd/mpi/mpi.h"

#include "common/env.h"
#include "proto/codes.h"

const char *mpi_refusal(const struct msg_task_launch *launch)
{
    switch (launch->mpi_plugin) {
    case MPI_PLUGIN_NONE:
        return NULL;
    case MPI_PLUGIN_PMI2:
        return "mpi/pmi2";
    case MPI_PLUGIN_CRAY_SHASTA:
        return "mpi/cray_shasta";
    case MPI_PLUGIN_PMIX2 ... MPI_PLUGIN_PMIX5:
        return "mpi/pmix";
    default:
        return "this MPI plugin";
    }
}

int mpi_start(const struct msg_task_launch *launch, UNUSED struct step_id id,
              UNUSED uint32_t node_rank, UNUSED const union address *srun, struct step_spec *spec,
              struct err *err)
{
    if (mpi_refusal(launch))
        return err_set(err, 0, "this node's drover does not support %s", mpi_refusal(launch));
    env_unset(&spec->env, "SLURM_MPI_TYPE");
    return 0;
}

void mpi_stop(UNUSED struct step_id id)
{
}
