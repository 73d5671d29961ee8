/* Whether the GPUs can be found, and energy be read. */
#include "slurmd/conf/node.h"
#include "slurmd/diag/json.h"
#include "slurmd/doctor/exams.h"
#include "slurmd/energy/rapl.h"
#include "slurmd/gpu/detect.h"
#include "slurmd/gpu/monitor.h"

#define ASK_THE_DRIVER "look at `dmesg`, and at `nvidia-smi` or `rocm-smi`"

struct gpu_cards find_gpus(enum gpu_method method, UNUSED const char *node_name)
{
    alarm(CHECK_SECONDS + answer_seconds); /* the configuration is not to blame for this wait */
    return gpu_detect_within(method, answer_seconds);
}

static void describe_cards(const struct conf_gres *gres)
{
    const struct gpu_cards *cards = &gres->cards;
    AUTO_FREE char *found = gpu_cards_describe(cards);
    check_set(CHECK_GPUS, gres->lacks_gpus || cards->has_failed ? GRADE_FAILED : GRADE_OK,
              "AutoDetect=%s finds %s%s%s", gpu_method_name(gres->method),
              *found ? found : "no GPU", *cards->trouble ? ": " : "", cards->trouble);
    if (cards->has_failed)
        check_remedy(CHECK_GPUS, ASK_THE_DRIVER "; cards that sleep may need a longer --timeout");
    else if (gres->lacks_gpus)
        check_remedy(CHECK_GPUS, "the controller drains such a node: compare its Gres= with "
                                 "`drover-slurmd -C`, and see that the driver is loaded");
}

void examine_gpus(const struct daemon_state *daemon)
{
    const char *trouble = string_in(json_object_get(daemon->status, "gpus"), "trouble");
    if (!node.conf->gres.method) {
        check_ok(CHECK_GPUS, "none are to be detected, so no library is loaded");
        return;
    }
    describe_cards(&node.conf->gres);
    if (!trouble)
        return;
    check_add(CHECK_GPUS, GRADE_FAILED, "when the daemon last asked, %s", trouble);
    check_remedy(CHECK_GPUS, ASK_THE_DRIVER "; jobs run on, with no figures of their GPUs");
}

void examine_energy(void)
{
    const struct conf *conf = node.conf;
    struct rapl_counter counters[RAPL_MAX_COUNTERS];
    struct err err;
    check_begin(CHECK_ENERGY, GRADE_WARNING, "/dev/cpu", "look at `dmesg`");
    if (conf->rapl_energy && rapl_read(&(struct rapl){ 0 }, counters, &err) < 0) {
        check_warn(CHECK_ENERGY, "%s", err.text);
        check_remedy(CHECK_ENERGY, "try `modprobe msr`, as root; until then energy is unknown");
    } else if (conf->gpu_energy && conf_gres_kind(&conf->gres, "gpu") &&
               conf_gres_kind(&conf->gres, "gpu")->unit_count && !monitor_is_possible()) {
        check_warn(CHECK_ENERGY, "no library tells the GPUs' power");
        check_remedy(CHECK_ENERGY, "set AutoDetect=nvml or rsmi in gres.conf");
    } else {
        check_ok(CHECK_ENERGY,
                 conf->rapl_energy || conf->gpu_energy ? "it can be read" : "none is asked for");
    }
}
