# invariant 6: a job runs again without the memory that it was requeued for
# The epilog report and the begin time go first, so the job can start before its memory is raised.
s/if (run->state.owed_memory)$/if (run->state.owed_memory \&\& !run->state.owes_epilog \&\& !run->state.owes_begin_time)/
