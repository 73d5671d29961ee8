#include "slurmd/launch/surroundings.h"

#include "common/alloc.h"
#include "common/env.h"
#include "slurmd/conf/load.h"
#include "slurmd/conf/node.h"
#include "slurmd/jobs/job_namespace.h"
#include "slurmd/scripts/plugins.h"
#include "slurmd/steps/x11.h"

enum {
    OPTION_OF_SPANK = 0x4400
};

static void describe_user(struct user_spec *user, const struct job_cred *cred)
{
    if (!node.conf->serves_nss || !cred->user_name || !cred->shell)
        return;
    *user = (struct user_spec){ xstrdup(cred->user_name), xstrdup(cred->gecos ?: ""),
                                xstrdup(cred->home ?: ""), xstrdup(cred->shell) };
    for (uint32_t i = 0; i < cred->group_names.count; i++)
        strv_add(&user->group_names, cred->group_names.items[i] ?: "");
}

static void name_display(struct launch *launch)
{
    const struct job_cred *cred = launch->cred;
    struct strv *env = &launch->spec.env;
    const char *authority;
    uint32_t display = x11_display(launch->spec.accepted.accepted.id, &authority);
    if (!display) {
        if (x11_is_wanted(cred->x11, launch->share.job_rank, cred->job_node_count))
            env_set(env, "DISPLAY", "SLURM_X11_SETUP_FAILED");
        return;
    }
    env_set(env, "DISPLAY", "localhost:%u.0", display);
    if (*authority)
        env_set(env, "XAUTHORITY", "%s", authority);
    else
        env_unset(env, "XAUTHORITY");
}

void surroundings_prepare(struct launch *launch)
{
    struct step_spec *spec = &launch->spec;
    spec->namespace.pin = job_namespace_pin(launch->cred->id.job, &spec->namespace.wraps_steps);
    describe_user(&spec->user, launch->cred);
    name_display(launch);
}

static void describe_container(struct step_spec *spec, const char *bundle)
{
    const struct conf_oci *oci = &node.conf->oci;
    spec->container = (struct container_spec){
        .bundle = *bundle == '/' ? xstrdup(bundle) : xasprintf("%s/%s", spec->work_dir, bundle),
        .parent = xstrdup_if(oci->parent),
        .usual_parent = xstrdup(node.conf->tmp_fs),
        .mount_point = xstrdup_if(oci->mount_point),
        .run = xstrdup_if(oci->run),
        .create = xstrdup_if(oci->create),
        .start = xstrdup_if(oci->start),
        .query = xstrdup_if(oci->query),
        .kill = xstrdup_if(oci->kill),
        .delete = xstrdup_if(oci->delete),
        .hidden_variables = xstrdup_if(oci->hidden_variables),
        .hidden_from_runtime = xstrdup_if(oci->hidden_from_runtime),
        .disabled_hooks = xstrdup_if(oci->disabled_hooks),
        .env_file = oci->env_file,
        .ignores_config = oci->ignores_config,
        .keeps_files = oci->keeps_files,
    };
}

void surroundings_take_options(struct launch *launch, const struct launch_options *options)
{
    struct step_spec *spec = &launch->spec;
    if (options->container && !spec->refusal)
        describe_container(spec, options->container);
    if (!node.conf->plugins.count) {
        if (options->spank_options.count)
            spec->unknown_option = xstrdup_if(options->spank_options.items[0].name);
        return;
    }
    spec->host.task_count = options->task_count;
    spec->host.cpus_per_task = options->cpus_per_task;
    for (uint32_t i = 0; i < options->spank_options.count; i++) {
        const struct spank_option *option = &options->spank_options.items[i];
        if (option->type != OPTION_OF_SPANK || !option->name)
            continue;
        strv_add(&spec->host.options, option->name);
        strv_take(&spec->host.options,
                  option->value ? xasprintf("=%s", option->value) : xstrdup(""));
    }
}

static char *list_cores(struct bitmap cores)
{
    AUTO_FREE bool *marks = xcalloc(cores.size + 1, sizeof *marks);
    for (uint32_t i = 0; i < cores.size; i++)
        marks[i] = bitmap_test(cores, i);
    return ranges_text(marks, cores.size);
}

static void describe_host(struct launch *launch)
{
    struct step_spec *spec = &launch->spec;
    struct host_spec *host = &spec->host;
    spec->user.name = spec->user.name ?: xstrdup_if(launch->cred->user_name);
    host->program = xasprintf("%s/" HOST_PROGRAM, node.program_dir);
    plugins_describe(&host->stack);
    host->uses_pam = node.conf->uses_pam;
    host->enters_namespace = node.conf->contains_plugins;
    host->node_count = spec->placement.placement.node_count ?: launch->cred->job_node_count;
    host->task_count = host->task_count ?: host->node_count;
    host->cpus = launch_cpu_count(launch);
    host->cpus_per_task = MAX(host->cpus_per_task, 1);
    host->restart_count = launch->cred->restart_count;
    host->job_mib = launch->share.job_memory_mib;
    host->step_mib = launch->share.step_memory_mib;
    host->job_cores = list_cores(launch->share.job_cores);
    host->step_cores = list_cores(launch->share.step_cores);
}

static void name_containers(struct step_spec *spec)
{
    struct step_id id = spec->accepted.accepted.id;
    for (size_t i = 0; i < spec->task_count; i++) {
        spec->tasks[i].container_name = xasprintf("oci-job%u-%s.%zu.%s", id.job,
                                                  step_label(id.step).text, i, text_nonce().text);
    }
}

void surroundings_seal(struct launch *launch)
{
    struct step_spec *spec = &launch->spec;
    if (spec->container.bundle)
        name_containers(spec);
    spec->accepted.accepted.has_host = node.conf->plugins.count || spec->container.bundle ||
                                       (node.conf->uses_pam && spec->task_count);
    if (spec->accepted.accepted.has_host)
        describe_host(launch);
}
