#include "slurmd/printing.h"

#include "common/alloc.h"
#include "slurmd/conf/node.h"
#include "slurmd/gpu/detect.h"

static int fail(const struct err *err)
{
    fprintf(stderr, "drover-slurmd: %s\n", err->text);
    return EXIT_FAILURE;
}

static void tell_trouble(const struct gpu_cards *cards)
{
    if (cards->has_failed)
        fprintf(stderr, "drover-slurmd: %s\n", cards->trouble);
}

int print_hardware(const char *parameters)
{
    struct conf conf = { 0 };
    struct hardware hardware;
    struct err err;
    conf_add_parameters(&conf, parameters ?: "");
    if (hardware_detect(&hardware, &conf, &err) < 0)
        return fail(&err);
    struct gpu_cards cards = gpu_detect(DETECT_FULL, NULL);
    AUTO_FREE char *gpus = gpu_cards_describe(&cards);
    AUTO_FREE char *more =
        cards.count ? xasprintf(" Gres=%s\nFound %s with AutoDetect=%s; a part of a name will do",
                                gpus, gpus, gpu_method_name(cards.method))
                    : xstrdup("");
    AUTO_FREE char *text = hardware_describe(&hardware, more);
    tell_trouble(&cards);
    free(cards.items);
    hardware_clear(&hardware);
    return fputs(text, stdout) < 0;
}

int print_gres(const char *conf_path, const struct node_choice *choice)
{
    struct err err;
    gpu_finder = gpu_detect;
    struct conf *conf = conf_load_as(conf_path, choice, &err);
    if (!conf)
        return fail(&err);
    node_log_findings(conf);
    conf_gres_print(&conf->gres, stdout);
    int status = conf_check_findings(conf, &err) < 0 ? fail(&err) : fflush(stdout) != 0;
    conf_free(conf);
    return status;
}
