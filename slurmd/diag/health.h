/* Whether what the daemon depends on answers, judged from memory alone. */
#pragma once

/* Each returns what is wrong, or NULL. The caller frees it. */
char *health_of_controller(void);
char *health_of_munge(void);
char *health_of_disk(void);
char *health_of_names(void);
