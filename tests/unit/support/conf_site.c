/* See conf_site.h. */
#include "tests/unit/support/conf_site.h"

#include "common/alloc.h"
#include "common/file.h"
#include "slurmd/conf/node_table.h"

#include <ftw.h>
#include <string.h>

static char *folder;
static struct conf *loaded;

int site_create(UNUSED void **state)
{
    folder = xasprintf("%s/drover-conf-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    return mkdtemp(folder) ? 0 : -1;
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
                        UNUSED struct FTW *place)
{
    return remove(path);
}

int site_remove(UNUSED void **state)
{
    conf_free(TAKE(loaded));
    AUTO_FREE char *path = TAKE(folder);
    return nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *site_path(const char *name)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}

void site_write_bytes(const char *name, const char *bytes, size_t size)
{
    unlink(site_path(name)); /* truncating would make some file systems flush */
    AUTO_CLOSE int fd = open(site_path(name), O_WRONLY | O_CREAT | O_EXCL, 0600);
    assert_return_code(fd, errno);
    assert_return_code(write_all(fd, bytes, size), errno);
}

void site_write(const char *name, const char *text)
{
    site_write_bytes(name, text, strlen(text));
}

const struct conf *site_try(const char *node, struct err *err)
{
    conf_free(loaded);
    return loaded = conf_load(site_path("slurm.conf"), node, err);
}

const struct conf *site_load(const char *node)
{
    struct err err;
    if (!site_try(node, &err))
        fail_msg("%s", err.text);
    return loaded;
}

const struct conf *site_with(const char *lines)
{
    AUTO_FREE char *text = xasprintf(SITE_HEAD "%s\nNodeName=n1\n", lines);
    site_write("slurm.conf", text);
    return site_load("n1");
}

void site_expect_error(const char *text)
{
    struct err err;
    if (site_try("n1", &err))
        fail_msg("loaded, in spite of: %s", text);
    if (!strstr(err.text, text))
        fail_msg("'%s' does not say '%s'", err.text, text);
}

void site_expect_slip(const struct conf *conf, const char *text)
{
    if (conf->slip_count != 1)
        fail_msg("%zu slips, and not one that says: %s", conf->slip_count, text);
    const struct conf_finding *slip = conf->slips;
    AUTO_FREE char *told =
        xasprintf("%s:%u: %s=%s: %s", slip->file, slip->line, slip->key, slip->value, slip->reason);
    if (!strstr(told, text))
        fail_msg("'%s' does not say '%s'", told, text);
}

#define PUT_TEXT(field) fprintf(out, #field "=%s\n", conf->field ?: "(none)")
#define PUT(field) fprintf(out, #field "=%.12g\n", (double)conf->field)

static void put_addresses(FILE *out, const struct conf *conf)
{
    for (size_t i = 0; i < conf->controller_count; i++)
        fprintf(out, "controller=%s(%s)\n", conf->controllers[i].name,
                conf->controllers[i].address);
    fprintf(out, "node=%s,%s,%s:%u of %zu\n", conf->node.name, conf->node.host, conf->node.address,
            conf->node.port, conf->nodes->count);
}

char *conf_summary(const struct conf *conf)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    put_addresses(out, conf);
    PUT_TEXT(cluster_name), PUT_TEXT(munge_socket), PUT_TEXT(spool_dir), PUT_TEXT(pid_file);
    PUT_TEXT(log_file), PUT_TEXT(tmp_fs), PUT_TEXT(task_prolog);
    PUT(controller_port), PUT(controller_port_count), PUT(slurm_uid), PUT(auth_ttl);
    PUT(cred_expire), PUT(layout.cpus), PUT(layout.boards), PUT(layout.sockets), PUT(layout.cores);
    PUT(layout.threads), PUT(real_memory_mib), PUT(shares_host), PUT(log_level), PUT(kill_wait);
    PUT(message_timeout), PUT(tree_width), PUT(job_file_append);
    PUT(propagate_limits), PUT(accounting), PUT(accounting_period), PUT(task_cgroup);
    PUT(task_affinity), PUT(cores_are_consumable), PUT(prolog_alloc);
    PUT(prolog_contain), PUT(cgroup.constrain_cores), PUT(cgroup.constrain_ram);
    PUT(cgroup.constrain_swap), PUT(cgroup.allowed_swap_percent), PUT(cgroup.swappiness);
    PUT(orphan_policy), PUT(orphan_retries), PUT(node_oom_policy), PUT(witness);
    PUT(journal_max_age), PUT(journal_max_bytes), PUT(finding_count);
    fclose(out);
    return text;
}
