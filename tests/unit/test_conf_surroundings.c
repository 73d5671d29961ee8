/* plugstack.conf, job_container.conf, namespace.yaml, oci.conf and mpi.conf. */
#include "tests/unit/support/conf_site.h"

#include "common/alloc.h"
#include "stepd/shared/surroundings.h"
#include "stepd/task/container.h"

#include <string.h>
#include <sys/stat.h>

#define TMPFS "JobContainerType=job_container/tmpfs"
#define LINUX "NamespaceType=namespace/linux"

static void expect_list(const struct strv *list, const char *want)
{
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = xopen_memstream(&text, &size);
    for (size_t i = 0; i < list->count; i++)
        fprintf(out, "[%s]", list->items[i]);
    fclose(out);
    assert_string_equal(text, want);
}

static void expect_error(const char *settings, const char *file, const char *text, const char *want)
{
    AUTO_FREE char *conf = xasprintf(SITE_HEAD "NodeName=n1\n%s\n", settings);
    site_write("slurm.conf", conf);
    site_write(file, text);
    site_expect_error(want);
    site_write(file, "");
}

static void plugins_keep_their_order_and_words(UNUSED void **state)
{
    site_write("plugstack.conf", "# required old.so\nREQUIRED\ta.so  x=1 # y\ninclude *.d\n");
    site_write("a.d", "\r\n  optional /b.so ssh=1\r\n");
    expect_list(&site_with("")->plugins, "[required a.so x=1][optional /b.so ssh=1]");
    site_write("elsewhere", "include elsewhere\n");
    expect_error("PlugStackConfig=elsewhere", "unused", "", "elsewhere:1: includes nest more than");
}

static void a_nodes_line_outranks_the_defaults(UNUSED void **state)
{
    site_write("job_container.conf", "NodeName=n[1-2] BasePath=/own/%n Shared=true\n"
                                     "NodeName=other BasePath=/other AutoBasePath=true\n"
                                     "Shared=false Dirs=/tmp,/var/tmp,/dev/shm\n");
    const struct conf_namespace *conf = &site_with(TMPFS)->namespace;
    assert_string_equal(conf->base, "/own/n1");
    assert_true(conf->is_shared && !conf->makes_base);
    expect_list(&conf->folders, "[/tmp][/var/tmp][/dev/shm]");
    expect_list(&conf->backings, "[][][" BACKED_BY_TMPFS "]");
    assert_null(site_with("")->namespace.base);
    site_write("job_container.conf", "BasePath=/all\nNodeName=n1 BasePath=none\n");
    assert_null(site_with(TMPFS)->namespace.base);
}

static void a_base_that_has_a_nodes_folder_is_shared(UNUSED void **state)
{
    mkdir(site_path("n2"), 0700);
    AUTO_FREE char *text = xasprintf("BasePath=%s\n", site_path("."));
    site_write("job_container.conf", text);
    const char *base = site_with(TMPFS)->namespace.base;
    assert_string_equal(base, site_path("."));
    base = site_with(TMPFS "\nNodeName=n2")->namespace.base;
    assert_string_equal(base, site_path(geteuid() ? "." : "./n1"));
    rmdir(site_path("n2"));
}

static void yaml_options_override_one_by_one(UNUSED void **state)
{
    site_write("namespace.yaml", "defaults:\n  base_path: /a\n  shared: yes\n  dirs: [/tmp, /x]\n"
                                 "  clone_ns_flags: CLONE_NEWUSER\n"
                                 "node_confs:\n- nodes: n1\n  options:\n    base_path: /b\n"
                                 "    clone_ns_flags: [clone_newpid]\n");
    const struct conf_namespace *conf = &site_with(LINUX)->namespace;
    assert_string_equal(conf->base, "/b");
    assert_true(conf->is_shared && conf->has_own_pids && !conf->has_own_users);
    expect_list(&conf->folders, "[/tmp][/x]");
}

static void errors_name_file_and_line(UNUSED void **state)
{
    const char *conf = "job_container.conf", *yaml = "namespace.yaml";
    expect_error(TMPFS, conf, "\nBasePath=/a Colour=red\n", "job_container.conf:2: unknown key");
    expect_error(TMPFS, conf, "BasePath=/a\n\nShared=perhaps\n", "job_container.conf:3: Shared");
    expect_error(TMPFS, conf, "BasePath=/a\nDirs=/a/b\n", "job_container.conf:2: the private");
    expect_error(TMPFS, conf, "\nBasePath=a\n", "job_container.conf:2: the base a is no full");
    expect_error(TMPFS, conf, "\nNodeName=\"n1 BasePath=/a\"", "job_container.conf:2: expected a");
    expect_error(LINUX, yaml, "defaults:\n  dir: /a\n", "namespace.yaml:2: unknown key dir");
    expect_error(LINUX, yaml, "defaults:\n\n  clone_ns_flags: [CLONE_NEWNET]", "namespace.yaml:3");
    expect_error(LINUX, yaml, "defaults:\n  dir_confs:\n  - tmpfs: true", ":3: expected a path");
    expect_error("", "oci.conf", "\nRunTimeRun=\"a %q\"\n", "oci.conf:2: RunTimeRun=a %q: %q");
    expect_error("", "oci.conf", "EnvExclude=(\n", "oci.conf:1: EnvExclude");
    expect_error("", "mpi.conf", "\nPMIxTimeout=soon\n", "mpi.conf:2: PMIxTimeout");
}

static void half_a_runtime_is_none(UNUSED void **state)
{
    site_write("oci.conf", "RunTimeCreate=a\nSrunArgs=--x\nSrunArgs=--y\n");
    const struct conf *conf = site_with("");
    assert_null(conf->oci.create);
    assert_int_equal(conf->finding_count, 1);
}

static void damaged_files_load_or_name_themselves(UNUSED void **state)
{
    static const char *const files[][3] = {
        { TMPFS, "job_container.conf", "Dirs=/tmp,/b\nNodeName=n[1-3] BasePath=/a Shared=true\n" },
        { LINUX, "namespace.yaml",
          "defaults: {base_path: /a, dir_confs: [{path: /b, base_path: /c}]}\n"
          "node_confs:\n- nodes: [n1]\n  options: {clone_ns_flags: [CLONE_NEWPID]}\n" },
        { "", "oci.conf", "RunTimeRun=\"a %b %@\"\nEnvExclude=^(A|B)=\nCreateEnvFile=newline\n" },
    };
    static const char marks[] = "\n =:,[]{}\"%-/#a1";
    unsigned seed = 1;
    for (size_t round = 0; round < 900; round++) {
        const char *const *file = files[round % COUNT_OF(files)];
        AUTO_FREE char *conf = xasprintf(SITE_HEAD "NodeName=n1\n%s\n", file[0]);
        AUTO_FREE char *text = xstrdup(file[2]);
        for (int changes = 1 + rand_r(&seed) % 3; changes; changes--)
            text[rand_r(&seed) % strlen(text)] = marks[rand_r(&seed) % strlen(marks)];
        site_write("slurm.conf", conf);
        site_write(file[1], text);
        struct err err;
        if (!site_try("n1", &err) && !strstr(err.text, file[1]))
            fail_msg("'%s' for '%s'", err.text, text);
        site_write(file[1], "");
    }
}

static void a_shell_reads_any_value_back_whole(UNUSED void **state)
{
    static const char *const patterns[] = { "printf %%s %b", "printf %%s '%b'", "printf %%s \"%b\"",
                                            "x=\\'; printf %%s \"\"%b''" };
    static const char marks[] = "'\"\\ $`;\n*(a%";
    unsigned seed = 1;
    for (size_t round = 0; round < 60; round++) {
        char value[9] = "", got[sizeof value + 1] = "";
        for (size_t i = 0; i < round % sizeof value; i++)
            value[i] = marks[rand_r(&seed) % strlen(marks)];
        struct task task = { &(struct step_spec){ .container.bundle = value } };
        AUTO_FREE char *command = container_expand(patterns[round % COUNT_OF(patterns)], &task,
                                                   &(struct container_names){ 0 }, true);
        FILE *shell = popen(command, "r");
        assert_int_equal(fread(got, 1, sizeof got - 1, shell), strlen(value));
        assert_int_equal(pclose(shell), 0);
        assert_string_equal(got, value);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SITE_TEST(plugins_keep_their_order_and_words),
        SITE_TEST(a_nodes_line_outranks_the_defaults),
        SITE_TEST(a_base_that_has_a_nodes_folder_is_shared),
        SITE_TEST(yaml_options_override_one_by_one),
        SITE_TEST(errors_name_file_and_line),
        SITE_TEST(half_a_runtime_is_none),
        SITE_TEST(damaged_files_load_or_name_themselves),
        cmocka_unit_test(a_shell_reads_any_value_back_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
