/* Finds the files, reads them in order, and derives what no single key gives. */
#include "common/alloc.h"
#include "common/file.h"
#include "slurmd/conf/keys.h"
#include "slurmd/conf/node_table.h"

#include <obstack.h>
#include <string.h>

#define obstack_chunk_alloc xmalloc
#define obstack_chunk_free free

#define DEFAULT_TREE_WIDTH 50

/* One file's settings on their way in. */
struct intake {
    struct load *load;
    struct section section;
};

const char *load_keep(struct load *load, const char *text)
{
    return obstack_copy0(load->conf.strings, text, strlen(text));
}

static void on_include_passed_over(struct reader *reader, const struct setting *line,
                                   const char *why)
{
    load_add_slip(CONTAINER_OF(reader, struct load, reader), line, "%s", why);
}

static int take_line(void *context, struct setting *line, struct err *err)
{
    struct intake *intake = context;
    const struct key *key = section_find(&intake->section, line->key);
    if (!key && intake->section.keys == drover_keys)
        return err_set(err, 0, "unknown key %.60s", line->key);
    if (!key) /* perhaps of a newer Slurm */
        return load_add_finding(intake->load, line, UNKNOWN_KEY, false, err);
    if (key->parse_line)
        return key->parse_line(intake->load, line, err);
    section_set_once(&intake->section, intake->load, key, line);
    return reader_expect_end(line, err);
}

static void clear_intake(struct intake *intake)
{
    section_clear(&intake->section);
}

#define AUTO_INTAKE __attribute__((cleanup(clear_intake)))

/* Slurm ignores the first key of each pair if the second is given too. */
static void drop_outranked(struct load *load, struct section *section)
{
    static const char *const pairs[][2] = {
        { "CryptoType", "CredType" },
        { "PropagateResourceLimits", "PropagateResourceLimitsExcept" },
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        struct setting *loser = section_setting(section, pairs[i][0]);
        if (!loser->value || !section_value(section, pairs[i][1]))
            continue;
        load_add_slip(load, loser, "it is ignored, since %s is given", pairs[i][1]);
        loser->value = NULL;
    }
}

/* The table of keys describes a drover that has PMIx. */
static int check_pmix_default(UNUSED struct load *load, UNUSED const struct section *section,
                              UNUSED struct err *err)
{
#ifndef HAVE_PMIX
    const struct setting *setting = section_setting(section, "MpiDefault");
    if (setting->value && strcasestr(setting->value, "pmix"))
        return load_add_finding(load, setting,
                                "this drover was built without PMIx, so it refuses every step "
                                "that names no other plugin with --mpi",
                                false, err);
#endif
    return 0;
}

/* The controller then marks every job for a step manager on its first node. */
static int check_stepmgr(struct load *load, const struct section *section, struct err *err)
{
    struct setting where = *section_setting(section, "SlurmctldParameters");
    where.value = "enable_stepmgr";
    if (!load->has_stepmgr ||
        !(load->conf.prolog_contain || load->conf.prolog_in_job || load->conf.forwards_x11))
        return 0;
    return load_add_finding(
        load, &where, "with PrologFlags=Contain every job needs a step manager, which drover lacks",
        true, err);
}

static int read_slurm_conf(struct load *load, struct err *err)
{
    struct conf *conf = &load->conf;
    AUTO_INTAKE struct intake intake = { load, section_new(slurm_keys) };
    if (reader_read(&load->reader, conf->path, take_line, &intake, err) < 0)
        return -1;
    conf->hash = load->reader.hash;
    if (!conf->cluster_name)
        return err_set(err, 0, "%s has no ClusterName", conf->path);
    drop_outranked(load, &intake.section);
    load->topology_plugin = *section_setting(&intake.section, "TopologyPlugin");
    if (load->choice.dynamic == DYNAMIC_NEW &&
        dynamic_add_node(load, section_value(&intake.section, "SlurmdParameters"), err) < 0)
        return -1;
    /* The node comes first, because paths hold its name. */
    if (nodes_apply_own(load, err) < 0 || section_apply(&intake.section, load, err) < 0 ||
        check_pmix_default(load, &intake.section, err) < 0 ||
        check_stepmgr(load, &intake.section, err) < 0)
        return -1;
    nodes_finish(load);
    reserved_finish(load);
    return controllers_finish(load, &intake.section, err);
}

static int read_optional(struct load *load, const char *name, const struct key *keys,
                         struct err *err)
{
    AUTO_FREE char *path = path_beside(load->conf.path, name);
    AUTO_INTAKE struct intake intake = { load, section_new(keys) };
    if (!reader_finds_nothing(path) &&
        reader_read(&load->reader, path, take_line, &intake, err) < 0)
        return -1;
    return section_apply(&intake.section, load, err);
}

static int read_oci_conf(struct load *load, struct err *err)
{
    AUTO_FREE char *path = path_beside(load->conf.path, "oci.conf");
    if (reader_finds_nothing(path))
        return 0;
    return read_optional(load, "oci.conf", oci_keys, err) < 0 ? -1 : oci_check(load, path, err);
}

static int derive(struct load *load, struct err *err)
{
    struct conf *conf = &load->conf;
    conf->prolog_contain |= conf->prolog_in_job || conf->forwards_x11;
    conf->prolog_alloc |= conf->prolog_contain || conf->prolog_no_hold;
    conf->accounting |= conf->accounts_by_process;
    conf->cgroup.constrain_cores &= conf->task_cgroup;
    conf->cgroup.constrain_ram &= conf->task_cgroup;
    conf->cgroup.constrain_swap &= conf->task_cgroup;

    conf->auth_type = load->has_auth_tokens ? AUTH_TYPE_SLURM : AUTH_TYPE_MUNGE;
    conf->cred_type = load->has_cred_tokens ? AUTH_TYPE_SLURM : AUTH_TYPE_MUNGE;
    conf->has_private_metrics =
        load->metrics_users || (load->has_private_data && !load->ignores_private_data);

    conf->tree_width_given = conf->tree_width != 0;
    if (!conf->tree_width_given)
        conf->tree_width = DEFAULT_TREE_WIDTH;

    conf->ipv4 = !load->no_ipv4;
    if (!conf->ipv4 && !conf->ipv6)
        return err_set(err, 0, "%s: DisableIPv4 needs EnableIPv6", conf->path);
    return 0;
}

static const char *local_path(void)
{
    /* Where slurm.conf lies: in distributions, in builds from source, and in Debian before 11. */
    static const char *const places[] = { CONF_USUAL_PATH, "/usr/local/etc/slurm.conf",
                                          "/etc/slurm-llnl/slurm.conf" };
    const char *chosen = getenv("SLURM_CONF");
    if (chosen && *chosen)
        return chosen;
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (!file_is_missing(places[i]))
            return places[i];
    return NULL;
}

bool conf_is_local(void)
{
    return local_path() != NULL;
}

static const char *usual_path(void)
{
    return local_path() ?: file_is_missing(CONF_CACHED_PATH) ? CONF_USUAL_PATH : CONF_CACHED_PATH;
}

/* Links are not resolved: the other files lie beside the name that the site uses. */
static int set_path(struct load *load, const char *path, struct err *err)
{
    AUTO_FREE char *folder = NULL;
    if (*path != '/' && !(folder = getcwd(NULL, 0)))
        return err_set(err, errno, "find the folder of %s", path);
    AUTO_FREE char *absolute = folder ? xasprintf("%s/%s", folder, path) : xstrdup(path);
    load->conf.path = load->reader.main_path = load_keep(load, absolute);
    return 0;
}

static int read_node_files(struct load *load, struct err *err)
{
    if (read_optional(load, "cgroup.conf", cgroup_keys, err) < 0 ||
        conf_gres_read(&load->conf.gres, load, err) < 0 ||
        read_optional(load, "drover.conf", drover_keys, err) < 0 || helpers_read(load, err) < 0 ||
        topology_read(load, err) < 0 || namespace_read(load, err) < 0 ||
        read_optional(load, "mpi.conf", mpi_keys, err) < 0 || read_oci_conf(load, err) < 0)
        return -1;
    return plugstack_read(load, err);
}

static int read_all(struct load *load, const char *path, struct err *err)
{
    if (gethostname(load->host, sizeof load->host) < 0)
        return err_set(err, errno, "get the host name");
    memcpy(load->short_host, load->host, strcspn(load->host, "."));
    load->conf.host = load_keep(load, load->short_host);
    if (load->choice.dynamic && !load->choice.name)
        load->choice.name = load->host;

    if (set_path(load, path, err) < 0 || read_slurm_conf(load, err) < 0 ||
        (!load->is_for_client && read_node_files(load, err) < 0))
        return -1;
    return derive(load, err);
}

static struct conf *load_as(const char *path, struct node_choice choice, bool is_for_client,
                            char **node_by_alias, struct err *err)
{
    struct load load = {
        .conf = { .nodes = NEW(struct node_table),
                  .strings = NEW(struct obstack),
                  .unkillable_timeout = CONF_UNSET,
                  .cgroup.swappiness = CONF_UNSET },
        .reader = { .passed_over = on_include_passed_over },
        .choice = choice,
        .is_for_client = is_for_client,
        .node_defaults = section_new(node_keys),
        .node_line = section_new(node_keys),
        .own_line = section_new(node_keys),
    };
    obstack_init(load.conf.strings);
    obstack_alignment_mask(load.conf.strings) = 0;

    int result = read_all(&load, path, err);
    *node_by_alias = load.node_by_alias;
    section_clear(&load.node_defaults);
    section_clear(&load.node_line);
    section_clear(&load.own_line);
    reader_clear(&load.reader);

    struct conf *conf = xmemdup(&load.conf, sizeof load.conf);
    if (result < 0)
        conf_free(TAKE(conf));
    return conf;
}

struct conf *conf_load_as(const char *slurm_conf_path, const struct node_choice *choice,
                          struct err *err)
{
    const char *path = slurm_conf_path ?: usual_path();
    AUTO_FREE char *by_alias = NULL, *none = NULL;
    struct conf *conf = load_as(path, *choice, false, &by_alias, err);
    return by_alias ? load_as(path, (struct node_choice){ by_alias }, false, &none, err) : conf;
}

struct conf *conf_load(const char *slurm_conf_path, const char *node_name, struct err *err)
{
    return conf_load_as(slurm_conf_path, &(struct node_choice){ node_name }, err);
}

struct conf *conf_load_for_client(struct err *err)
{
    AUTO_FREE char *none = NULL;
    return load_as(usual_path(), (struct node_choice){ "" }, true, &none, err);
}

void conf_add_parameters(struct conf *conf, const char *words)
{
    AUTO_FREE char *copy = xstrdup(words);
    for (char *rest = copy, *word; (word = strtok_r(rest, ",", &rest));) {
        if (strcasestr(word, "config_override"))
            conf->config_overrides = true;
        else if (strcasestr(word, "l3cache_as_socket"))
            conf->l3cache_as_socket = true;
        else if (strcasestr(word, "numa_node_as_socket"))
            conf->numa_node_as_socket = true;
        else if (strcasestr(word, "shutdown_on_reboot"))
            conf->stops_after_reboot = true;
        else if (strcasestr(word, "contain_spank"))
            conf->contains_plugins = true;
        else if (!strcasestr(word, "allow_ecores"))
            log_warning("--parameters=%.80s is not supported", word);
    }
}

void conf_free(struct conf *conf)
{
    if (!conf)
        return;
    obstack_free(conf->strings, NULL);
    free(conf->strings);
    conf_gres_clear(&conf->gres);
    node_table_clear(conf->nodes);
    free(conf->nodes);
    strv_clear(&conf->prolog);
    strv_clear(&conf->epilog);
    strv_clear(&conf->plugins);
    strv_clear(&conf->namespace.folders);
    strv_clear(&conf->namespace.backings);
    strv_clear(&conf->namespace.options);
    strv_clear(&conf->partition_memory);
    free(conf->reserved_cores);
    free(conf->power_actions);
    free(conf->features);
    free(conf->controllers);
    free(conf->findings);
    free(conf->slips);
    free(conf);
}

struct auth_options conf_auth_options(const struct conf *conf, struct token_keys *keys)
{
    return (struct auth_options){
        conf->munge_socket, (int)conf->auth_ttl, conf->auth_type, conf->cred_type, keys,
        conf->cluster_name
    };
}

bool conf_needs_keys(const struct conf *conf)
{
    return conf->auth_type == AUTH_TYPE_SLURM || conf->cred_type == AUTH_TYPE_SLURM;
}

const struct conf_node *conf_find_node(const struct conf *conf, const char *name)
{
    return node_table_find(conf->nodes, name);
}
