/* Keeps the end of docs/admin/tables/settings.md in step with the table of keys. */
#include "tests/unit/support/conf_site.h"

#include "common/alloc.h"
#include "common/file.h"
#include "slurmd/conf/gres_load.h"
#include "slurmd/conf/keys.h"

#include <string.h>

#define MANUAL "docs/admin/tables/settings.md"
#define UPDATE "UPDATE_DOCS=1 make check-unit ONLY=conf_manual"
#define MARK "<!-- From here on, `" UPDATE "` writes this page. -->\n"
#define WIDTH 100

static void print_reasons(FILE *out, const struct key *keys, enum key_class class,
                          const char *title)
{
    for (const struct key *row = keys; row->name; row++) {
        if (row->class != class)
            continue;
        if (title)
            fprintf(out, "\n| %s | Why |\n|---|---|\n", TAKE(title));
        fprintf(out, "| `%s` | %s |\n", row->name, row->reason);
    }
}

static void print_names(FILE *out, const struct key *keys, enum key_class class, const char *title)
{
    int column = 0;
    for (const struct key *row = keys; row->name; row++) {
        if (row->class != class)
            continue;
        if (!column)
            column = fprintf(out, "\n**%s:**", title);
        bool fits = column + strlen(row->name) + strlen(" ``") <= WIDTH;
        column = (fits ? column : 0) + fprintf(out, "%c`%s`", fits ? ' ' : '\n', row->name);
    }
    if (column)
        fputc('\n', out);
}

static void print_table(FILE *out, const char *title, const struct key *keys)
{
    fprintf(out, "\n## %s\n", title);
    print_reasons(out, keys, KEY_REFUSED, "Stops the daemon");
    print_reasons(out, keys, KEY_UNSUPPORTED, "Gets a warning");
    print_names(out, keys, KEY_HONOURED, "Honoured");
    print_names(out, keys, KEY_IRRELEVANT, "Irrelevant on a node");
}

static void the_manual_lists_every_key(UNUSED void **state)
{
    struct err err;
    AUTO_FREE char *manual = file_read(AT_FDCWD, MANUAL, MIB, NULL, &err);
    const char *mark = manual ? strstr(manual, MARK) : NULL;
    assert_non_null(mark);

    AUTO_FREE char *wanted = NULL;
    size_t size;
    FILE *out = xopen_memstream(&wanted, &size);
    fprintf(out, "%.*s" MARK, (int)(mark - manual), manual);
    print_table(out, "slurm.conf", slurm_keys);
    print_table(out, "The node's NodeName line", node_keys);
    print_table(out, "cgroup.conf", cgroup_keys);
    print_table(out, "gres.conf", gres_keys);
    print_table(out, "job_container.conf", namespace_keys);
    print_table(out, "oci.conf", oci_keys);
    print_table(out, "mpi.conf", mpi_keys);
    fclose(out);

    if (getenv("UPDATE_DOCS")) {
        AUTO_CLOSE int fd = open(MANUAL, O_WRONLY | O_TRUNC | O_CLOEXEC);
        assert_int_equal(write_all(fd, wanted, size), 0);
    } else if (strcmp(manual, wanted) != 0) {
        fail_msg(MANUAL " is out of date: run " UPDATE);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(the_manual_lists_every_key) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
