#include "stepd/shared/spec.h"

#include "common/alloc.h"
#include "common/file.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>

/* A list repeats its name for each item. 32-bit numbers travel unsigned. */
enum type {
    NUMBER32,
    NUMBER64,
    TEXT,
    TEXTS,
    NUMBERS
};

struct field {
    char name[32]; /* a pointer would need relocating, in a page of every shepherd's own */
    size_t offset;
    enum type type;
    bool required; /* if it is set, a reader that lacks the name must refuse the step */
};

#define STEP(member) #member, offsetof(struct step_spec, member)
#define TASK(member) #member, offsetof(struct task_spec, member)

static const struct field step_fields[] = {
    { STEP(node), TEXT },
    { STEP(nodes), TEXT },
    { STEP(peers), TEXTS },
    { STEP(run_dir), TEXT },
    { STEP(plain_command), NUMBER32, .required = true },
    { STEP(plain_messages), NUMBER32 },
    { STEP(foreground), NUMBER32 },
    { STEP(ends_with_daemon), NUMBER32 },
    { STEP(ignored_signals), NUMBER64 },
    { STEP(journal), TEXT },
    { STEP(witnessed), NUMBER32 },
    { STEP(refusal), TEXT },
    { STEP(unknown_option), TEXT },
    { STEP(groups), NUMBERS },
    { STEP(denied_devices), TEXTS, .required = true },
    { STEP(work_dir), TEXT },
    { STEP(login_seconds), NUMBER32 },
    { STEP(append), NUMBER32 },
    { STEP(log_level), NUMBER32 },
    { STEP(umask), NUMBER32 },
    { STEP(renice), NUMBER32 },
    { STEP(nice), NUMBER32 },
    { STEP(propagated_limits), NUMBER32 },
    { STEP(resident_limit), NUMBER64 },
    { STEP(address_limit), NUMBER64 },
    { STEP(stream.port), NUMBER32 },
    { STEP(stream.key), TEXT },
    { STEP(stream.unbuffered), NUMBER32 },
    { STEP(stream.label_width), NUMBER32 },
    { STEP(stream.label_offset), NUMBER32 },
    { STEP(stream.pty), NUMBER32 },
    { STEP(stream.columns), NUMBER32 },
    { STEP(stream.rows), NUMBER32 },
    { STEP(stream.window_port), NUMBER32 },
    { STEP(pmi_socket), TEXT },
    { STEP(task_prologs), TEXTS },
    { STEP(task_epilogs), TEXTS },
    { STEP(user_epilog), TEXT },
    { STEP(argv), TEXTS },
    { STEP(env), TEXTS },
    { STEP(host.program), TEXT, .required = true },
    { STEP(host.stack.plugins), TEXTS },
    { STEP(host.stack.folders), TEXT },
    { STEP(host.stack.slurm_conf), TEXT },
    { STEP(host.stack.log_level), NUMBER32 },
    { STEP(host.options), TEXTS },
    { STEP(host.uses_pam), NUMBER32 },
    { STEP(host.enters_namespace), NUMBER32 },
    { STEP(host.node_count), NUMBER32 },
    { STEP(host.task_count), NUMBER32 },
    { STEP(host.cpus), NUMBER32 },
    { STEP(host.cpus_per_task), NUMBER32 },
    { STEP(host.restart_count), NUMBER32 },
    { STEP(host.job_mib), NUMBER64 },
    { STEP(host.step_mib), NUMBER64 },
    { STEP(host.job_cores), TEXT },
    { STEP(host.step_cores), TEXT },
    { STEP(namespace.pin), TEXT, .required = true },
    { STEP(namespace.wraps_steps), NUMBER32 },
    { STEP(namespace.work), NUMBER32 },
    { STEP(namespace.base), TEXT },
    { STEP(namespace.makes_base), NUMBER32 },
    { STEP(namespace.is_shared), NUMBER32 },
    { STEP(namespace.has_several_pins), NUMBER32 },
    { STEP(namespace.has_own_pids), NUMBER32 },
    { STEP(namespace.has_own_users), NUMBER32 },
    { STEP(namespace.folders), TEXTS },
    { STEP(namespace.backings), TEXTS },
    { STEP(namespace.options), TEXTS },
    { STEP(namespace.init_script), TEXT },
    { STEP(namespace.clone_script), TEXT },
    { STEP(namespace.clone_epilog), TEXT },
    { STEP(namespace.user_script), TEXT },
    { STEP(namespace.script_seconds), NUMBER32 },
    { STEP(namespace.epilog_seconds), NUMBER32 },
    { STEP(namespace.spared), NUMBERS },
    { STEP(user.name), TEXT },
    { STEP(user.gecos), TEXT },
    { STEP(user.home), TEXT },
    { STEP(user.shell), TEXT },
    { STEP(user.group_names), TEXTS },
    { STEP(x11.display), NUMBER32 },
    { STEP(x11.authority), TEXT },
    { STEP(x11.is_at_home), NUMBER32 },
    { STEP(x11.cookie), TEXT },
    { STEP(x11.client), TEXT },
    { STEP(x11.target), TEXT },
    { STEP(x11.client_port), NUMBER32 },
    { STEP(x11.target_port), NUMBER32 },
    { STEP(container.bundle), TEXT, .required = true },
    { STEP(container.parent), TEXT },
    { STEP(container.usual_parent), TEXT },
    { STEP(container.mount_point), TEXT },
    { STEP(container.run), TEXT },
    { STEP(container.create), TEXT },
    { STEP(container.start), TEXT },
    { STEP(container.query), TEXT },
    { STEP(container.kill), TEXT },
    { STEP(container.delete), TEXT },
    { STEP(container.hidden_variables), TEXT },
    { STEP(container.hidden_from_runtime), TEXT },
    { STEP(container.disabled_hooks), TEXT },
    { STEP(container.env_file), NUMBER32 },
    { STEP(container.ignores_config), NUMBER32 },
    { STEP(container.keeps_files), NUMBER32 },
    { STEP(first_command), TEXTS },
    { "" },
};

/* The name "task" starts the next task, and "end" closes the file. */
static const struct field task_fields[] = {
    { TASK(global_id), NUMBER32 },
    { TASK(input), TEXT },
    { TASK(output), TEXT },
    { TASK(error), TEXT },
    { TASK(argv), TEXTS },
    { TASK(env), TEXTS },
    { TASK(cpus), TEXT },
    { TASK(memory_nodes), TEXT },
    { TASK(memory_mode), NUMBER32 },
    { TASK(denied_devices), TEXTS, .required = true },
    { TASK(binding_report), TEXT },
    { TASK(container_name), TEXT },
    { "" },
};

struct task_spec *spec_add_task(struct step_spec *spec)
{
    spec->tasks = xreallocarray(spec->tasks, spec->task_count + 1, sizeof *spec->tasks);
    return memset(&spec->tasks[spec->task_count++], 0, sizeof *spec->tasks);
}

void spec_to_facts(struct step_spec *spec, struct facts *facts)
{
    facts_add(facts, &spec->accepted);
    if (!spec->placement.type)
        return;
    facts_add(facts, &spec->placement);
    for (uint32_t next = 0; next < spec->task_count;) {
        struct record record = { .type = RECORD_TASK_IDS, .task_ids.first = next };
        struct task_ids *ids = &record.task_ids;
        while (next < spec->task_count && ids->count < COUNT_OF(ids->ids))
            ids->ids[ids->count++] = spec->tasks[next++].global_id;
        facts_add(facts, &record);
    }
}

static void put_text(FILE *out, const char *name, const char *text)
{
    fprintf(out, "%s%c%s%c", name, 0, text, 0);
}

static void put_number(FILE *out, const char *name, uint64_t number)
{
    fprintf(out, "%s%c%" PRIu64 "%c", name, 0, number, 0);
}

static bool is_set(enum type type, const void *member)
{
    switch (type) {
    case NUMBER32:
        return *(const uint32_t *)member;
    case NUMBER64:
        return *(const uint64_t *)member;
    case TEXT:
        return *(char *const *)member;
    case TEXTS:
        return ((const struct strv *)member)->count;
    case NUMBERS:
        return ((const struct numbers *)member)->count;
    }
    abort();
}

static void put_fields(FILE *out, const struct field *field, const void *owner)
{
    for (; *field->name; field++) {
        const void *member = (const char *)owner + field->offset;
        const struct strv *texts = member;
        const struct numbers *numbers = member;
        if (!is_set(field->type, member))
            continue;
        if (field->required)
            put_text(out, "requires", field->name);
        if (field->type == NUMBER32)
            put_number(out, field->name, *(const uint32_t *)member);
        else if (field->type == NUMBER64)
            put_number(out, field->name, *(const uint64_t *)member);
        else if (field->type == TEXT)
            put_text(out, field->name, *(char *const *)member);
        for (size_t i = 0; field->type == TEXTS && i < texts->count; i++)
            put_text(out, field->name, texts->items[i]);
        for (size_t i = 0; field->type == NUMBERS && i < numbers->count; i++)
            put_number(out, field->name, numbers->items[i]);
    }
}

int spec_write(const struct step_spec *spec, const char *path, struct err *err)
{
    unlink(path);
    AUTO_FCLOSE FILE *out = fopen(path, "wxe");
    if (!out)
        return err_set(err, errno, "create %s", path);
    struct record head[] = { spec->accepted, spec->placement };
    for (size_t i = 0; i < COUNT_OF(head) && head[i].type; i++)
        fwrite(&head[i], record_seal(&head[i]), 1, out);
    put_fields(out, step_fields, spec);
    for (size_t i = 0; i < spec->task_count; i++) {
        put_text(out, "task", "");
        put_fields(out, task_fields, &spec->tasks[i]);
    }
    put_text(out, "end", "");
    return fflush(out) != 0 || ferror(out) ? err_set(err, errno, "write %s", path) : 0;
}

static const struct field *find_field(const struct field *field, const char *name)
{
    while (*field->name && strcmp(field->name, name) != 0)
        field++;
    return *field->name ? field : NULL;
}

static void set_field(const struct field *field, void *owner, const char *value)
{
    if (!field)
        return;
    void *member = (char *)owner + field->offset;
    struct numbers *numbers = member;
    switch (field->type) {
    case NUMBER32:
        *(uint32_t *)member = strtoull(value, NULL, 10);
        break;
    case NUMBER64:
        *(uint64_t *)member = strtoull(value, NULL, 10);
        break;
    case TEXT:
        free(*(char **)member);
        *(char **)member = xstrdup(value);
        break;
    case TEXTS:
        strv_add(member, value);
        break;
    case NUMBERS:
        numbers->items = xreallocarray(numbers->items, numbers->count + 1, sizeof(uint32_t));
        numbers->items[numbers->count++] = strtoull(value, NULL, 10);
        break;
    }
}

/* The string at *at, which then moves past it; NULL if none ends before `end`. */
static const char *next_string(const char **at, const char *end)
{
    const char *string = *at, *nul = memchr(string, '\0', end - string);
    if (!nul)
        return NULL;
    *at = nul + 1;
    return string;
}

int spec_parse(struct step_spec *spec, const char *bytes, size_t size, struct err *err)
{
    const char *end = bytes + size, *name, *value;
    struct task_spec *task = NULL;
    size_t head = record_parse((const uint8_t *)bytes, size, &spec->accepted);
    bytes += head;
    struct record placement;
    size_t more = record_parse((const uint8_t *)bytes, end - bytes, &placement);
    if (more)
        spec->placement = placement;
    bytes += more;
    while (head && (name = next_string(&bytes, end)) && (value = next_string(&bytes, end))) {
        if (strcmp(name, "end") == 0)
            return 0;
        const struct field *fields = task ? task_fields : step_fields;
        if (strcmp(name, "task") == 0)
            task = spec_add_task(spec);
        else if (strcmp(name, "requires") != 0)
            set_field(find_field(fields, name), task ? (void *)task : spec, value);
        else if (!find_field(fields, value) && !spec->unknown_feature)
            spec->unknown_feature = xstrdup(value);
    }
    return err_set(err, 0, "the step description is cut short");
}

int spec_read(struct step_spec *spec, const char *path, struct err *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return err_set(err, errno, "open %s", path);
    off_t size = lseek(fd, 0, SEEK_END);
    char *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return err_set(err, errno, "read the step description");
    int status = spec_parse(spec, bytes, size, err);
    munmap(bytes, size);
    return status;
}

int spec_check_features(const struct step_spec *spec, struct err *err)
{
    if (!spec->unknown_feature)
        return 0;
    return err_set(err, 0, "the step requires '%.60s', which drover-stepd " DROVER_VERSION " lacks",
                   spec->unknown_feature);
}

void spec_drop_commands(struct step_spec *spec)
{
    strv_clear(&spec->argv);
    strv_clear(&spec->env);
    strv_clear(&spec->peers);
    for (size_t i = 0; i < spec->task_count; i++) {
        strv_clear(&spec->tasks[i].argv);
        strv_clear(&spec->tasks[i].env);
    }
}

static void clear_fields(const struct field *field, void *owner)
{
    for (; *field->name; field++) {
        void *member = (char *)owner + field->offset;
        if (field->type == TEXT)
            free(*(char **)member);
        else if (field->type == TEXTS)
            strv_clear(member);
        else if (field->type == NUMBERS)
            free(((struct numbers *)member)->items);
    }
}

void spec_clear(struct step_spec *spec)
{
    for (size_t i = 0; i < spec->task_count; i++)
        clear_fields(task_fields, &spec->tasks[i]);
    free(spec->tasks);
    free(spec->unknown_feature);
    clear_fields(step_fields, spec);
    *spec = (struct step_spec){ 0 };
}

char *spec_folder(const char *run_dir)
{
    return xasprintf("%s/steps", run_dir);
}

char *spec_path(const char *run_dir, const char *step_name)
{
    AUTO_FREE char *folder = spec_folder(run_dir);
    return xasprintf("%s/%s", folder, step_name);
}

char *spec_socket_path(const char *path_of_spec)
{
    return xasprintf("%s.sock", path_of_spec);
}
