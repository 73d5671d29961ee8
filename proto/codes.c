/* What Slurm's return codes mean. */
#include "proto/codes.h"

#include <string.h>

static const struct {
    enum rc rc;
    const char *text;
} meanings[] = {
    { RC_ERROR, "unspecified error" },
    { RC_OK, "success" },
    { RC_UNEXPECTED_MESSAGE, "the message was not expected" },
    { RC_CONNECTION_FAILED, "could not connect" },
    { RC_SEND_FAILED, "could not send" },
    { RC_RECEIVE_FAILED, "could not receive" },
    { RC_PROTOCOL_VERSION, "the protocol versions do not match" },
    { RC_AUTHENTICATION, "the message was not authenticated" },
    { RC_MESSAGE_TOO_LONG, "the message is too long" },
    { RC_MPI_PLUGIN_INVALID, "no such MPI plugin" },
    { RC_MPI_SETUP_FAILED, "MPI could not be set up" },
    { RC_UNKNOWN_FORWARD_ADDRESS, "the node to forward to has no address" },
    { RC_CONTROLLER_BUSY, "the controller asks to try later" },
    { RC_ACCESS_DENIED, "access denied" },
    { RC_USER_ID_MISSING, "this user may not do that" },
    { RC_DUPLICATE_JOB_ID, "the job id is in use" },
    { RC_INVALID_JOB_ID, "no such job or step" },
    { RC_INVALID_NODE_NAME, "no such node" },
    { RC_IN_TRANSITION, "the job is changing state" },
    { RC_ALREADY_DONE, "the job or step is ending or has ended" },
    { RC_JOB_PENDING, "the job has not started" },
    { RC_IN_STANDBY, "the controller is on standby" },
    { RC_NOT_SUPPORTED, "not supported" },
    { RC_DISABLED, "the operation is disabled" },
    { RC_BATCH_ONLY, "only a batch job can do that" },
    { RC_JOB_NOT_PENDING, "the job is not pending" },
    { RC_JOB_FINISHED, "the job has finished" },
    { RC_NOT_HET_LEADER, "the job does not lead its heterogeneous job" },
    { RC_CONFIGLESS_DISABLED, "its SlurmctldParameters lack enable_configless" },
    { RC_USE_BACKUP, "another controller is in charge" },
    { RC_KILL_TASK_FAILED, "a task could not be killed" },
    { RC_JOB_ALREADY_COMPLETE, "nothing of the job is left on the node" },
    { RC_INVALID_ACCT_FREQUENCY, "the accounting interval is not allowed" },
    { RC_INVALID_CREDENTIAL, "the job credential is not valid" },
    { RC_UID_NOT_FOUND, "the node does not know the user" },
    { RC_CREDENTIAL_EXPIRED, "the job credential is too old" },
    { RC_CREDENTIAL_REVOKED, "the job credential was revoked" },
    { RC_CREDENTIAL_REPLAYED, "the job credential was used before" },
    { RC_BATCH_DIR_FAILED, "the script's folder could not be made" },
    { RC_BATCH_SCRIPT_FAILED, "the script could not be written" },
    { RC_ENVIRONMENT_FAILED, "the environment could not be set up" },
    { RC_SET_UID_FAILED, "the user's identity could not be taken" },
    { RC_FORK_FAILED, "a process could not be made" },
    { RC_EXEC_FAILED, "the program could not be run" },
    { RC_IO_ERROR, "input and output could not be connected" },
    { RC_PROLOG_FAILED, "the prolog failed" },
    { RC_EPILOG_FAILED, "the epilog failed" },
    { RC_TOO_MANY_STEPS, "the node runs too many steps" },
    { RC_STEP_EXISTS, "the step is already there" },
    { RC_JOB_NOT_RUNNING, "the step is not running" },
    { RC_STEP_SUSPENDED, "the step is suspended" },
    { RC_CPU_BIND_FAILED, "the CPU binding cannot be met" },
    { RC_CPU_LAYOUT_FAILED, "the tasks do not fit on the CPUs" },
    { RC_INCOMPLETE_MESSAGE, "the message is malformed" },
    { RC_TIMED_OUT, "no answer in time" },
};

const char *rc_text(int rc)
{
    for (size_t i = 0; i < COUNT_OF(meanings); i++)
        if (meanings[i].rc == rc)
            return meanings[i].text;
    return rc > 0 && rc < RC_UNEXPECTED_MESSAGE ? strerror(rc) : "a code that drover does not know";
}
