/* Notes what a file has that drover does not support, and the slips that Slurm tolerates. */
#include "common/alloc.h"
#include "slurmd/conf/load.h"

#include <stdarg.h>

static void append(struct load *load, struct conf_finding **list, size_t *count,
                   const struct setting *setting, const char *reason, bool fatal)
{
    *list = xreallocarray(*list, *count + 1, sizeof **list);
    (*list)[(*count)++] = (struct conf_finding){
        .key = load_keep(load, setting->key),
        .value = load_keep(load, setting->value),
        .file = load_keep(load, setting->file),
        .line = setting->line,
        .reason = load_keep(load, reason),
        .fatal = fatal,
    };
}

int load_add_finding(struct load *load, const struct setting *setting, const char *reason,
                     bool fatal, struct err *err)
{
    struct conf *conf = &load->conf;
    if (conf->finding_count == CONF_MAX_FINDINGS)
        return err_set(err, 0, "more than %d settings are unknown or unsupported",
                       CONF_MAX_FINDINGS);
    append(load, &conf->findings, &conf->finding_count, setting, reason, fatal);
    return 0;
}

void load_add_slip(struct load *load, const struct setting *setting, const char *format, ...)
{
    char reason[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    if (load->conf.slip_count < CONF_MAX_FINDINGS)
        append(load, &load->conf.slips, &load->conf.slip_count, setting, reason, false);
}

int conf_check_findings(const struct conf *conf, struct err *err)
{
    for (size_t i = 0; i < conf->finding_count; i++) {
        const struct conf_finding *found = &conf->findings[i];
        if (found->fatal)
            return err_set(err, 0, "%s:%u: %s=%s: %s", found->file, found->line, found->key,
                           found->value, found->reason);
    }
    return 0;
}
