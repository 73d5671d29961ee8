/* Under systemd, the jobs' cgroups go with their scope once its keeper dies. This restores them. */
#pragma once

void keeper_watch(void);
