#include "cgroup/step_id.h"

#include <string.h>

static const struct {
    uint32_t step;
    const char *label;
} special[] = {
    { STEP_BATCH, "batch" },
    { STEP_EXTERN, "extern" },
    { STEP_INTERACTIVE, "interactive" },
};

struct phrase step_label(uint32_t step)
{
    struct phrase label;
    snprintf(label.text, sizeof label.text, "%u", step);
    for (size_t i = 0; i < COUNT_OF(special); i++)
        if (special[i].step == step)
            text_copy(label.text, sizeof label.text, special[i].label);
    return label;
}

static bool parse_u32(const char *text, uint32_t *value)
{
    uint64_t number;
    if (!text_to_number(text, UINT32_MAX, &number))
        return false;
    *value = number;
    return true;
}

bool step_label_parse(const char *label, uint32_t *step)
{
    for (size_t i = 0; i < COUNT_OF(special); i++)
        if (strcmp(special[i].label, label) == 0) {
            *step = special[i].step;
            return true;
        }
    return parse_u32(label, step);
}

struct phrase step_id_name(struct step_id id)
{
    struct phrase name;
    snprintf(name.text, sizeof name.text, "%u_%u.%.16s", id.job, id.restart,
             step_label(id.step).text);
    return name;
}

bool step_id_parse(const char *name, struct step_id *id)
{
    char job[16], restart[16], label[16], more;
    return sscanf(name, "%15[0-9]_%15[0-9].%15[0-9a-z]%c", job, restart, label, &more) == 3 &&
           parse_u32(job, &id->job) && parse_u32(restart, &id->restart) &&
           step_label_parse(label, &id->step);
}

struct phrase step_id_title(struct step_id id)
{
    struct phrase title;
    if (id.step == STEP_BATCH)
        snprintf(title.text, sizeof title.text, "job %u", id.job);
    else
        snprintf(title.text, sizeof title.text, "step %u.%.16s", id.job, step_label(id.step).text);
    return title;
}
