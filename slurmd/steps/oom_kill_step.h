/* --oom-kill-step and OOMKillStep: one OOM kill ends the whole step, on all its nodes. */
#pragma once

struct step;

void oom_kill_step_advance(struct step *step);
