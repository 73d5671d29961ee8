/* The binary interface of SPANK, from Slurm 22.05 to 26.05. It has only grown. */
#pragma once

#include "common/base.h"

enum spank_error {
    SPANK_OK,
    SPANK_ERROR = 3000,
    SPANK_BAD_ARGUMENT,
    SPANK_NOT_TASK,
    SPANK_VARIABLE_EXISTS,
    SPANK_NO_VARIABLE,
    SPANK_NO_SPACE,
    SPANK_NOT_REMOTE,
    SPANK_NO_SUCH_TASK,
    SPANK_NOT_STARTED,
    SPANK_NOT_AVAILABLE,
    SPANK_NOT_LOCAL,
    SPANK_NODE_FAILURE,
    SPANK_JOB_FAILURE,
};

enum spank_context {
    CONTEXT_STEP = 2,
    CONTEXT_DAEMON = 4,
    CONTEXT_JOB_SCRIPT,
};

struct spank_option {
    const char *name, *argument_name, *usage;
    int has_argument, value;
    int (*take)(int value, const char *argument, int is_remote);
};

/* One call of one plugin: what it knows as spank_t. */
struct visit;

const char *spank_strerror(int error);
int spank_symbol_supported(const char *name);
int spank_remote(const struct visit *visit);
int spank_context(void);
int spank_get_item(const struct visit *visit, int item, ...);
int spank_option_register(const struct visit *visit, const struct spank_option *option);
int spank_option_getopt(const struct visit *visit, const struct spank_option *option,
                        char **argument);
int spank_getenv(const struct visit *visit, const char *name, char *value, int size);
int spank_setenv(const struct visit *visit, const char *name, const char *value, int overwrite);
int spank_unsetenv(const struct visit *visit, const char *name);
int spank_job_control_getenv(const struct visit *visit, const char *name, char *value, int size);
int spank_job_control_setenv(const struct visit *visit, const char *name, const char *value,
                             int overwrite);
int spank_job_control_unsetenv(const struct visit *visit, const char *name);
int spank_prepend_task_argv(const struct visit *visit, int count, const char **words);

void slurm_error(const char *format, ...) PRINTF(1);
void slurm_info(const char *format, ...) PRINTF(1);
void slurm_verbose(const char *format, ...) PRINTF(1);
void slurm_debug(const char *format, ...) PRINTF(1);
void slurm_debug2(const char *format, ...) PRINTF(1);
void slurm_debug3(const char *format, ...) PRINTF(1);
void slurm_spank_log(const char *format, ...) PRINTF(1);
