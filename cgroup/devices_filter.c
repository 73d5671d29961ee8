/* Assembles and attaches the device filter by the bare system call: shepherds link no libbpf. */
#include "cgroup/devices_filter.h"

#include "common/alloc.h"

#include <fcntl.h>
#include <linux/bpf.h>
#include <string.h>
#include <sys/syscall.h>

/* clang-format off */
#define LOAD(field) { BPF_LDX | BPF_MEM | BPF_W, BPF_REG_2, BPF_REG_1, \
                      offsetof(struct bpf_cgroup_dev_ctx, field) }
#define MASK(bits)                { BPF_ALU | BPF_AND | BPF_K, BPF_REG_2, .imm = (bits) }
#define SKIP_UNLESS(value, count) { BPF_JMP | BPF_JNE | BPF_K, BPF_REG_2, 0, (count), (value) }
#define RETURN(allowed)           { BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, .imm = (allowed) }, \
                                  { BPF_JMP | BPF_EXIT }

static void write_rule(FILE *program, const char *device)
{
    char *colon;
    int32_t type = *device == 'b' ? BPF_DEVCG_DEV_BLOCK : BPF_DEVCG_DEV_CHAR;
    int32_t major = (int32_t)strtol(device + 1, &colon, 10);
    int32_t minor = (int32_t)strtol(colon + 1, NULL, 10);
    const struct bpf_insn rule[] = {
        LOAD(access_type), MASK(0xffff), SKIP_UNLESS(type, 6), /* the upper half is r, w or m */
        LOAD(major), SKIP_UNLESS(major, 4),
        LOAD(minor), SKIP_UNLESS(minor, 2),
        RETURN(false),
    };
    fwrite(rule, sizeof rule, 1, program);
}
/* clang-format on */

static int load_filter(const struct strv *denied)
{
    static const struct bpf_insn otherwise[] = { RETURN(true) };
    AUTO_FREE char *code = NULL;
    size_t size;
    FILE *program = xopen_memstream(&code, &size);
    for (size_t i = 0; i < denied->count; i++)
        write_rule(program, denied->items[i]);
    fwrite(otherwise, sizeof otherwise, 1, program);
    fclose(program);

    union bpf_attr request;
    memset(&request, 0, sizeof request);
    request.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
    request.insns = (uintptr_t)code;
    request.insn_cnt = size / sizeof(struct bpf_insn);
    request.license = (uintptr_t) "GPL";
    strcpy(request.prog_name, "drover_devices");
    return syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof request);
}

int devices_filter_attach(const char *cgroup, const struct strv *denied, struct err *err)
{
    AUTO_CLOSE int folder = open(cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return err_set(err, errno, "open %s", cgroup);
    AUTO_CLOSE int filter = load_filter(denied);
    if (filter < 0)
        return err_set(err, errno, "load the BPF device filter");

    union bpf_attr request;
    memset(&request, 0, sizeof request);
    request.target_fd = folder;
    request.attach_bpf_fd = filter;
    request.attach_type = BPF_CGROUP_DEVICE;
    request.attach_flags = BPF_F_ALLOW_OVERRIDE; /* with ALLOW_MULTI, repeats would pile up */
    if (syscall(SYS_bpf, BPF_PROG_ATTACH, &request, sizeof request) < 0)
        return err_set(err, errno, "attach the BPF device filter to %s", cgroup);
    return 0;
}
