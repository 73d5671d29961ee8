/* `host STEP-DESCRIPTION`: becomes an extern step's host, which no shepherd is there to start. */
#include "stepd/hooks/kinds.h"

#include "cgroup/cgroup.h"
#include "stepd/shared/spec.h"

int hook_host(char **arguments, struct err *err)
{
    static struct step_spec spec;
    if (spec_read(&spec, arguments[0], err) < 0 || spec_open_cgroups(&spec, err) < 0 ||
        cgroup_enter_shepherds(err) < 0)
        return -1;
    execl(spec.host.program, spec.host.program, "--step", arguments[0], NULL);
    return err_set(err, errno, "run %s", spec.host.program);
}
