/* The values of oci.conf. */
#include "slurmd/conf/keys.h"
#include "stepd/shared/surroundings.h"

#include <regex.h>
#include <string.h>

int parse_oci_pattern(struct load *load, void *field, const char *text, struct err *err)
{
    for (const char *mark = text; (mark = strchr(mark, '%')); mark += 2)
        if (!mark[1] || !strchr("%@bejmnprstuUZ", mark[1]))
            return err_set(err, 0, "%.2s stands for nothing", mark);
    return parse_text(load, field, text, err);
}

int parse_expression(struct load *load, void *field, const char *text, struct err *err)
{
    regex_t expression;
    char why[128];
    int error = regcomp(&expression, text, REG_EXTENDED | REG_NOSUB);
    if (error) {
        regerror(error, &expression, why, sizeof why);
        return err_set(err, 0, "%s", why);
    }
    regfree(&expression);
    return parse_text(load, field, text, err);
}

int parse_env_file(struct load *load, void *field, const char *text, struct err *err)
{
    bool is_on = strcasecmp(text, "null") == 0 || strcasecmp(text, "y") == 0;
    bool has_lines = strcasecmp(text, "newline") == 0;
    if (!is_on && !has_lines && strcasecmp(text, "disabled") != 0 && strcasecmp(text, "n") != 0 &&
        parse_boolean(load, &is_on, text, err) < 0)
        return err_set(err, 0, "expected null, newline or disabled");
    *(uint32_t *)field = has_lines ? ENV_FILE_WITH_LINES
                         : is_on   ? ENV_FILE_WITH_NULS
                                   : ENV_FILE_NONE;
    return 0;
}

/* Stock starts with such a file too, and fails only the jobs that ask for a container. */
int oci_check(struct load *load, const char *path, struct err *err)
{
    struct conf_oci *oci = &load->conf.oci;
    if (oci->run ? !oci->create && !oci->start : oci->create && oci->start && oci->query)
        return 0;
    oci->run = oci->create = NULL;
    struct setting place = { "RunTimeRun", "", .file = path, .line = 1 };
    return load_add_finding(load, &place,
                            "--container needs either that, or RunTimeCreate, RunTimeStart and "
                            "RunTimeQuery",
                            false, err);
}
