/* drover-host, the only program that runs SPANK plugins and PAM modules. */
#pragma once

#include "stepd/host/spank.h"
#include "stepd/shared/host_link.h"
#include "stepd/task/task.h"

enum call {
    CALL_INIT,
    CALL_JOB_PROLOG,
    CALL_INIT_POST_OPT,
    CALL_LOCAL_USER_INIT, /* only srun makes it */
    CALL_USER_INIT,
    CALL_TASK_INIT_PRIVILEGED,
    CALL_TASK_INIT,
    CALL_TASK_POST_FORK,
    CALL_TASK_EXIT,
    CALL_JOB_EPILOG,
    CALL_SLURMD_EXIT,
    CALL_EXIT,
    CALL_END,
};

struct plugin {
    bool is_required;
    char *path;
    struct strv arguments;
    void *library;
    const char *name;
    uint32_t version;
    char version_texts[4][12]; /* the whole, and its three parts */
    struct plugin *next;
};

struct visit {
    struct plugin *plugin;
    enum call call;
    uint32_t task; /* or NO_TASK */
};

#define NO_TASK UINT32_MAX

struct hosted_task {
    pid_t pid;
    int status; /* or NO_STATUS */
    bool has_ended;
};

extern struct host {
    enum spank_context context;
    struct plugin *plugins;
    struct host_state *state;
    struct step_spec spec; /* for a job's script, only the ids */
    struct hosted_task *tasks;
    bool tasks_run;
} host;

/* loading.c */
/* Fails only for a required plugin. */
int plugins_load(const struct stack_spec *stack, struct err *err);
/* Prints a line for each plugin: "ok", "warning" or "failed", and what was found. */
void plugins_check(const struct stack_spec *stack);

/* calls.c */
const char *call_name(enum call call);
bool plugins_implement(enum call call);
/* A required plugin that fails ends the round. The code is then its own for whose fault it is. */
int plugins_call(enum call call, uint32_t task, struct err *err);
/* Notes what foreign code runs now; or none, with NULL. */
void note_whereabouts(const char *plugin, const char *call);
/* Has a crash in foreign code logged. `last_words` may be NULL, and runs in a signal handler. */
void watch_for_crashes(void (*last_words)(const char *text));

/* options.c */
void options_add_table(struct plugin *plugin);
/* Hands the user's options to the plugins. */
void options_take(void);

/* messages.c */
/* Where the lines for the user go: a host_link socket, STDERR_FILENO, or -1 for nowhere. */
void messages_tell_user_on(int fd);
/* For a task, whose stderr is about to be the user's. */
void messages_keep_log(void);

/* pam.c */
int pam_session_open(const char *user, struct err *err);
void pam_session_close(void);

/* step.c: `descriptors` are the gate, the socket for reports, and each task's stdio. */
int host_step(const char *spec_path, char **descriptors, struct err *err);

/* forking.c */
struct task_supplies {
    int gate, reports;
    int (*stdio)[3];
    struct job_namespace namespace;
    int listener;
    const struct err *doom; /* why each task is to fail, or NULL */
};

/* Fills in host.tasks. They are then the shepherd's children. */
int tasks_fork(struct task_supplies *supplies, struct err *err);
void supplies_close(struct task_supplies *supplies);

/* container.c: a task's last stage. */
int container_exec(struct task *task, struct err *err);

/* bundle.c */
/* Writes the task's own config.json into `folder`. Returns the root's path, or NULL. */
char *bundle_copy(struct task *task, char **command, const char *folder, struct err *err);

/* runtime.c */
/* For an oci.conf without RunTimeRun. Becomes a process that ends as the container does. */
int runtime_create_and_start(char *create, char *query, char *start, char **env, struct err *err);
__attribute__((noreturn)) void runtime_await(pid_t container);
