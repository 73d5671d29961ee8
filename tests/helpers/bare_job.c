/*
 * bare_job COUNT HIERARCHY...
 *
 * For the benchmarks: only what the kernel must do for a trivial batch job, on any node that keeps
 * a shepherd per step. It speaks to nobody, and sets and reads no limit or counter.
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(call) ((call) < 0 ? err(EXIT_FAILURE, #call) : (void)0)

static const char *beneath(const char *top, const char *name)
{
    static char path[4096];
    snprintf(path, sizeof path, "%s/%s", top, name);
    return path;
}

static void put(const char *path, const char *text, int sync)
{
    int fd = open(path, O_WRONLY | O_CREAT, 0700);
    CHECK(write(fd, text, strlen(text)));
    CHECK(sync ? fdatasync(fd) : 0);
    close(fd);
}

static void await_child(void)
{
    int status;
    CHECK(wait(&status));
    if (status)
        errx(EXIT_FAILURE, "a child ended with status %#x", status);
}

static void shepherd(const char *journal, char **hierarchies)
{
    if (fork() == 0) {
        for (char **top = hierarchies; *top; top++)
            put(beneath(*top, "job/step/cgroup.procs"), "0", 0);
        CHECK(execl("scripts/job/script", "script", NULL));
    }
    await_child();
    put(journal, "result", 1);
}

static void job(int number, char **argv)
{
    const struct sockaddr_un address = { AF_UNIX, "step.sock" };
    char journal[32];
    snprintf(journal, sizeof journal, "journal/%d", number);
    for (char **top = argv + 2; *top; top++) {
        CHECK(mkdir(beneath(*top, "job"), 0755));
        CHECK(mkdir(beneath(*top, "job/step"), 0755));
    }
    CHECK(mkdir("scripts/job", 0700));
    put("scripts/job/script", "#!/bin/sh\ntrue\n", 0);
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    CHECK(bind(listener, (const struct sockaddr *)&address, sizeof address));

    argv[1] = journal;
    if (vfork() == 0)
        CHECK(execv("/proc/self/exe", argv));
    await_child();

    close(listener);
    CHECK(unlink(address.sun_path) | unlink("scripts/job/script") | rmdir("scripts/job"));
    for (char **top = argv + 2; *top; top++) {
        CHECK(rmdir(beneath(*top, "job/step")));
        CHECK(rmdir(beneath(*top, "job")));
    }
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(EXIT_FAILURE, "usage: bare_job COUNT HIERARCHY...");
    int count = atoi(argv[1]);
    if (count)
        CHECK(mkdir("journal", 0700) | mkdir("scripts", 0700));
    else
        shepherd(argv[1], argv + 2);
    for (int number = 0; number < count; number++)
        job(number, argv);
    return EXIT_SUCCESS;
}
