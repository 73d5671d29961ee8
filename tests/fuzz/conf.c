/* A site's files, written into the working folder. Form feeds part them, in the order below. */
#include "slurmd/conf/conf.h"
#include "common/file.h"
#include "tests/fuzz/fuzz.h"

static const char *const files[] = { "slurm.conf",
                                     "cgroup.conf",
                                     "drover.conf",
                                     "nodes.conf",
                                     "gres.conf",
                                     "plugstack.conf",
                                     "partitions.orchard.conf" };

/* Some settings name files to read, and a backslash can disguise them. These stay in the folder. */
static void keep_inside(char *text, size_t size)
{
    bool names_files = false;
    for (const char *part = text; part < text + size; part += strlen(part) + 1)
        names_files |=
            strcasestr(part, "include") || strcasestr(part, "plugstack") || strchr(part, '\\');
    for (size_t i = 0; names_files && i < size; i++)
        if (text[i] == '/')
            text[i] = '_';
}

static void write_site(const char *text, size_t size)
{
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        unlink(files[i]);
        if (!size)
            continue;
        const char *end = memchr(text, '\f', size);
        size_t length = end ? (size_t)(end + 1 - text) : size;
        AUTO_CLOSE int fd = open(files[i], O_WRONLY | O_CREAT | O_EXCL, 0600);
        assert(fd >= 0 && write_all(fd, text, length - !!end) == 0);
        text += length;
        size -= length;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = memcpy(xcalloc(size + 1, 1), data, size);
    keep_inside(text, size);
    write_site(text, size);

    struct err err = { 0 };
    struct conf *conf = conf_load("./slurm.conf", "r1n08", &err);
    if (!conf) {
        assert(*err.text);
        return 0;
    }
    assert(conf->controller_count && conf_find_node(conf, "r1n08"));
    conf_check_findings(conf, &err);
    conf_memory_limits(conf, 64000, 100);
    conf_free(conf);
    return 0;
}
