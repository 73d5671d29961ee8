#include "stepd/shared/hook_link.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/unix_socket.h"

#include <sys/mman.h>

char *hook_identity(uint32_t uid, uint32_t gid, const uint32_t *groups, size_t group_count,
                    const char *pin)
{
    char *text;
    size_t size;
    FILE *out = xopen_memstream(&text, &size);
    fprintf(out, "%u:%u:", uid, gid);
    for (size_t i = 0; i < group_count; i++)
        fprintf(out, "%s%u", i ? "," : "", groups[i]);
    if (pin)
        fprintf(out, ":%s", pin);
    fclose(out);
    return text;
}

int hook_pass(int hook, void *head, size_t head_size, struct bytes data, struct err *err)
{
    AUTO_CLOSE int memory = memfd_create("data", MFD_CLOEXEC);
    if (memory < 0 || write_all(memory, data.data, data.size) < 0 ||
        unix_send(hook, &(struct iovec){ head, head_size }, 1, memory) < 0)
        return err_set(err, errno, "pass the data to its hook");
    return 0;
}

int hook_read_answer(int hook, int if_killed, struct err *err)
{
    if (read(hook, err, sizeof *err) != sizeof *err)
        return err_set(err, if_killed, "its hook was killed");
    err->text[sizeof err->text - 1] = '\0';
    return err->code ? -1 : 0;
}
