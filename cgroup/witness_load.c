/* For the daemon: loads the witness with libbpf, and pins its maps and links. */
#include "cgroup/witness.h"
#include "cgroup/witness_pins.h"
#include "common/alloc.h"
#include "common/crashpoint.h"
#include "common/file.h"
#include "common/log.h"
#include "common/strv.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <libgen.h>
#include <linux/magic.h>
#include <malloc.h>
#include <string.h>
#include <sys/vfs.h>

#define LINK_PREFIX "link_"

/* witness.mk tells the assembler where to find the file. */
__asm__(".pushsection .rodata\n"
        ".balign 8\n"
        "witness_object: .incbin \"witness.bpf.o\"\n"
        "witness_object_end:\n"
        ".popsection");
extern const char witness_object[] __attribute__((visibility("hidden")));
extern const char witness_object_end[] __attribute__((visibility("hidden")));

static int log_libbpf(enum libbpf_print_level level, const char *format, va_list args)
{
    AUTO_FREE char *text = NULL;
    if (level != LIBBPF_WARN || vasprintf(&text, format, args) < 0)
        return 0;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        if (line[0])
            log_debug("%s", line);
    return 0;
}

static struct strv list_pins(const char *folder, const char *prefix)
{
    struct strv pins = { 0 };
    AUTO_CLOSEDIR DIR *listing = opendir(folder);
    for (struct dirent *entry; listing && (entry = readdir(listing));)
        if (entry->d_name[0] != '.' && text_starts_with(entry->d_name, prefix))
            strv_take(&pins, xasprintf("%s/%s", folder, entry->d_name));
    return pins;
}

static void unpin(const struct strv *pins)
{
    for (size_t i = 0; i < pins->count; i++)
        unlink(pins->items[i]);
}

/* libbpf takes over each map that is pinned already, and makes and pins the others. */
static int load(struct bpf_object *object, const char *folder, struct err *err)
{
    for (struct bpf_map *map = NULL; (map = bpf_object__next_map(object, map));) {
        AUTO_FREE char *path = xasprintf("%s/%s", folder, bpf_map__name(map));
        if (bpf_map__set_pin_path(map, path) < 0)
            return err_set(err, errno, "pin %s", path);
    }
    if (bpf_object__load(object) < 0)
        return err_set(err, errno, "load the BPF programs");
    return 0;
}

/* The link's id makes a name that no earlier pin has. */
static int attach(struct bpf_program *program, const char *folder, struct err *err)
{
    const char *name = bpf_program__name(program);
    AUTO_CLOSE int link = bpf_raw_tracepoint_open(NULL, bpf_program__fd(program));
    struct bpf_link_info info = { 0 };
    uint32_t size = sizeof info;
    if (link < 0 || bpf_obj_get_info_by_fd(link, &info, &size) < 0)
        return err_set(err, errno, "attach the BPF program %s", name);
    AUTO_FREE char *path = xasprintf("%s/" LINK_PREFIX "%s_%u", folder, name, info.id);
    if (bpf_obj_pin(link, path) < 0)
        return err_set(err, errno, "pin %s", path);
    return 0;
}

/* The old programs go only once all the new ones run, so that no event is missed. */
static int replace_programs(struct bpf_object *object, const char *folder, struct err *err)
{
    AUTO_STRV struct strv old = list_pins(folder, LINK_PREFIX);
    for (struct bpf_program *each = NULL; (each = bpf_object__next_program(object, each));) {
        if (attach(each, folder, err) < 0)
            return -1;
        crash_point("witness-attached", bpf_program__name(each));
    }
    unpin(&old);
    return 0;
}

static int check_bpffs(struct err *err)
{
    struct statfs mounted;
    if (statfs(BPFFS, &mounted) < 0 || (uint32_t)mounted.f_type != BPF_FS_MAGIC)
        return err_set(err, 0, "no BPF file system is mounted on " BPFFS);
    return 0;
}

static struct bpf_object *open_object(struct err *err)
{
    libbpf_set_print(log_libbpf);
    size_t size = (uintptr_t)witness_object_end - (uintptr_t)witness_object;
    struct bpf_object *object = bpf_object__open_mem(witness_object, size, NULL);
    if (!object)
        err_fill(err, errno, "read the embedded BPF object");
    return object;
}

int witness_try(struct err *err)
{
    struct bpf_object *object = check_bpffs(err) < 0 ? NULL : open_object(err);
    if (!object)
        return -1;
    int result = bpf_object__load(object) < 0 ? err_set(err, errno, "load the BPF programs") : 0;
    bpf_object__close(object);
    return result;
}

static int install(const char *folder, struct err *err)
{
    struct bpf_object *object = open_object(err);
    if (!object)
        return -1;
    int result = load(object, folder, err) < 0 ? -1 : replace_programs(object, folder, err);
    bpf_object__close(object);
    malloc_trim(0); /* libbpf has been through megabytes of the kernel's type information */
    return result;
}

int witness_load(const char *node, struct err *err)
{
    witness_close();
    if (check_bpffs(err) < 0)
        return -1;
    AUTO_FREE char *folder = witness_folder(node);
    if (make_folders(folder, 0700, err) == 0 && install(folder, err) == 0)
        return witness_open(node, err);
    witness_unload(node);
    witness_close();
    return -1;
}

void witness_unload(const char *node)
{
    struct err absent;
    AUTO_FREE struct step_id *steps = NULL;
    if (witness_open(node, &absent) == 0 ? witness_list(&steps) > 0 : absent.code != ENOENT)
        return;
    witness_close();
    AUTO_FREE char *folder = witness_folder(node);
    /* Links first: programs must never be left writing to maps that have lost their pins. */
    AUTO_STRV struct strv links = list_pins(folder, LINK_PREFIX);
    unpin(&links);
    AUTO_STRV struct strv maps = list_pins(folder, "");
    unpin(&maps);
    /* The layout's folder, the node's, and drover's, as far as they are empty. */
    for (int level = 0; level < 3 && rmdir(folder) == 0; level++)
        dirname(folder);
}
