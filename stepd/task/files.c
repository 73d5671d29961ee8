/* A task's descriptors: none of drover's, and stdio from the relay or from the user's files. */
#include "stepd/task/stages.h"

#include "common/alloc.h"
#include "common/file.h"
#include "proto/types.h"
#include "stepd/entry/enter_job.h"

#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

static const char *const STREAM_NAMES[] = { "stdin", "stdout", "stderr" };

bool task_file_is_labelled(const struct step_spec *spec, const char *path)
{
    return spec->stream.label_width && path && strcmp(path, "/dev/null") != 0;
}

/* Now, and not at exec: a task that hangs on a file would keep a dead shepherd's sockets open. */
int task_close_descriptors(struct task *task, struct err *err)
{
    if (task->host) {
        task->host->close_own_descriptors();
        return 0;
    }
    int kept[] = { MIN(task->gate, task->reports), MAX(task->gate, task->reports) };
    int first = STDERR_FILENO + 1;
    for (size_t i = 0; i < COUNT_OF(kept); i++) {
        if (first < kept[i])
            close_range(first, kept[i] - 1, 0);
        first = MAX(first, kept[i] + 1);
    }
    return close_range(first, ~0U, 0) < 0 ? err_set(err, errno, "close descriptors") : 0;
}

int task_take_descriptors(struct task *task, struct err *err)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (dup2(task->stdio[fd] >= 0 ? task->stdio[fd] : null, fd) < 0)
            return err_set(err, errno, "set up descriptor %d", fd);
    close(null);
    return task_close_descriptors(task, err);
}

static int open_stream(const struct task *task, int stream, const char *path, int flags,
                       struct err *err)
{
    if (!path)
        return 0;
    flags |= O_NOCTTY | O_CLOEXEC;
    AUTO_CLOSE int fd = open(path, flags, 0666);
    if (fd < 0 && errno == ENOENT && flags & O_CREAT &&
        task->spec->accepted.accepted.release >= V23_02) {
        AUTO_FREE char *copy = xstrdup(path);
        if (make_folders(dirname(copy), 0755, err) < 0)
            return err_wrap(err, "Could not open %s file %s", STREAM_NAMES[stream], path);
        fd = open(path, flags, 0666);
    }
    if (fd < 0)
        return err_set(err, errno, "Could not open %s file %s", STREAM_NAMES[stream], path);
    bool labelled = stream != STDIN_FILENO && task_file_is_labelled(task->spec, path);
    if (labelled || (stream == STDERR_FILENO && task->index == 0))
        task_report(task, (struct task_report){ TASK_FILE, .stream = stream }, fd);
    if (!labelled)
        dup2(fd, stream);
    return 0;
}

int task_open_files(struct task *task, struct err *err)
{
    const struct task_spec *files = task_spec_of(task);
    int writing = O_WRONLY | O_CREAT | O_APPEND | (task->spec->append ? 0 : O_TRUNC);
    if (task->has_files)
        return 0;
    task->has_files = true;
    /* stderr is first, so that it can tell of trouble with the others. */
    if (open_stream(task, STDERR_FILENO, files->error, writing, err) < 0 ||
        open_stream(task, STDOUT_FILENO, files->output, writing, err) < 0)
        return -1;
    return open_stream(task, STDIN_FILENO, files->input, O_RDONLY, err);
}

int task_open_files_early(struct task *task, struct err *err)
{
    struct identity user = identity_of_step(task->spec), own;
    mode_t mask = umask(task->spec->umask);
    int status = borrow_groups(&user, &own, err) < 0 || borrow_uid(&user, err) < 0
                     ? -1
                     : task_open_files(task, err);
    resume_identity(&own);
    umask(mask);
    return status;
}

int task_append_to_stderr(struct task *task, struct err *err)
{
    return open_stream(task, STDERR_FILENO, task_spec_of(task)->error,
                       O_WRONLY | O_APPEND | O_NONBLOCK, err);
}
