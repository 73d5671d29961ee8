/* The PAM session around a step. The library is loaded here, so that other hosts do without. */
#include "common/log.h"
#include "stepd/host/host.h"

#include <dlfcn.h>
#include <limits.h>

/* Of Linux-PAM's binary interface. */
enum {
    PAM_REMOTE_HOST = 4,
    PAM_REMOTE_USER = 8,
    PAM_ESTABLISH = 2,
    PAM_DELETE = 4,
    PAM_ERROR_TEXT = 3, /* lower styles ask for an answer */
    PAM_NO_ANSWER = 19,
};

struct pam_message {
    int style;
    const char *text;
};

struct pam_answer {
    char *text;
    int code;
};

struct pam_talk {
    int (*talk)(int count, const struct pam_message **messages, struct pam_answer **answers,
                void *);
    void *context;
};

static struct {
    int (*start)(const char *service, const char *user, const struct pam_talk *, void **handle);
    int (*set_item)(void *handle, int item, const void *value);
    int (*setcred)(void *handle, int flags);
    int (*open_session)(void *handle, int flags);
    int (*close_session)(void *handle, int flags);
    int (*end)(void *handle, int status);
    const char *(*strerror)(void *handle, int status);
} pam;

static void *session;

static int talk(int count, const struct pam_message **messages, struct pam_answer **answers,
                UNUSED void *context)
{
    for (int i = 0; i < count; i++) {
        if (messages[i]->style < PAM_ERROR_TEXT)
            return PAM_NO_ANSWER;
        log_info("PAM: %s", messages[i]->text);
    }
    *answers = calloc(count, sizeof **answers);
    return 0;
}

static int load(struct err *err)
{
    void *library = dlopen("libpam.so.0", RTLD_NOW | RTLD_GLOBAL);
#define FIND(name) (pam.name = dlsym(library, "pam_" #name))
    if (!library || !FIND(start) || !FIND(set_item) || !FIND(setcred) || !FIND(open_session) ||
        !FIND(close_session) || !FIND(end) || !FIND(strerror))
        return err_set(err, 0, "UsePAM: %s", dlerror());
    return 0;
}

int pam_session_open(const char *user, struct err *err)
{
    char machine[HOST_NAME_MAX + 1] = "";
    void *handle = NULL;
    gethostname(machine, sizeof machine - 1);
    if (!user)
        return err_set(err, 0, "UsePAM: the user has no name");
    if (load(err) < 0)
        return -1;
    note_whereabouts("PAM", "open_session");
    int status = pam.start("slurm", user, &(struct pam_talk){ talk }, &handle);
    status = status ?: pam.set_item(handle, PAM_REMOTE_USER, user);
    status = status ?: pam.set_item(handle, PAM_REMOTE_HOST, machine);
    status = status ?: pam.setcred(handle, PAM_ESTABLISH);
    if (!status && (status = pam.open_session(handle, 0)))
        pam.setcred(handle, PAM_DELETE);
    if (status) {
        err_fill(err, 0, "PAM's service slurm opens no session for %s: %s", user,
                 pam.strerror(handle, status));
        pam.end(handle, status);
    }
    note_whereabouts(NULL, NULL);
    session = status ? NULL : handle;
    return status ? -1 : 0;
}

void pam_session_close(void)
{
    if (!session)
        return;
    note_whereabouts("PAM", "close_session");
    int status = pam.close_session(session, 0);
    if (status)
        log_error("PAM cannot close the session: %s", pam.strerror(session, status));
    pam.end(session, pam.setcred(session, PAM_DELETE));
    note_whereabouts(NULL, NULL);
}
