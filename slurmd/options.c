#include "slurmd/options.h"

#include "common/alloc.h"
#include "slurmd/printing.h"

#include <getopt.h>
#include <limits.h>
#include <sys/resource.h>

static const char USAGE[] =
    "usage: drover-slurmd [OPTION]...\n"
    "A compute node's daemon for Slurm, in place of slurmd.\n"
    "\n"
    "  --authinfo socket=PATH\n"
    "             use this socket of munged to get the configuration\n"
    "  -b         tell the controller that the node has just booted\n"
    "  --conf 'KEY=VALUE ...'\n"
    "             with -Z, add these to the node's NodeName line\n"
    "  --conf-server HOST[:PORT],...\n"
    "             get the configuration from a controller, unless $SLURM_CONF_SERVER names one\n"
    "  -C         print this machine's hardware as a NodeName line, and exit\n"
    "  -D         stay in the foreground, and log to stderr too\n"
    "  --extra TEXT\n"
    "             set the node's Extra field\n"
    "  -f FILE    read FILE as slurm.conf (default: $SLURM_CONF, then the usual places)\n"
    "  -F[FEATURE]\n"
    "             become one of the controller's FUTURE nodes\n"
    "  -G         print the node's GPUs and other generic resources, and exit\n"
    "  --instance-id TEXT\n"
    "  --instance-type TEXT\n"
    "             set the node's InstanceId and InstanceType\n"
    "  -L FILE    log to FILE rather than SlurmdLogFile\n"
    "  -M         lock the daemon's memory\n"
    "  -n NICE    run at this nice value\n"
    "  -N NODE    be this node (default: the one with this host's name)\n"
    "  --parameters WORD,...\n"
    "             add to SlurmdParameters\n"
    "  -s         no effect; slurmd's service files use it\n"
    "  --systemd  as -D\n"
    "  -v         log in detail\n"
    "  -V         print the version, and exit\n"
    "  -Z         join the cluster as a dynamic node\n"
    "  -h         print this text, and exit\n";

enum {
    EXIT_USAGE = 2,
    OPTION_AUTH_INFO = 256,
    OPTION_CONF,
    OPTION_CONF_SERVER,
    OPTION_EXTRA,
    OPTION_INSTANCE_ID,
    OPTION_INSTANCE_TYPE,
    OPTION_PARAMETERS,
    OPTION_UNSUPPORTED,
};

static const struct option long_options[] = {
    { "authinfo", required_argument, NULL, OPTION_AUTH_INFO },
    { "ca-cert-file", required_argument, NULL, OPTION_UNSUPPORTED },
    { "conf", required_argument, NULL, OPTION_CONF },
    { "conf-server", required_argument, NULL, OPTION_CONF_SERVER },
    { "extra", required_argument, NULL, OPTION_EXTRA },
    { "help", no_argument, NULL, 'h' },
    { "instance-id", required_argument, NULL, OPTION_INSTANCE_ID },
    { "instance-type", required_argument, NULL, OPTION_INSTANCE_TYPE },
    { "parameters", required_argument, NULL, OPTION_PARAMETERS },
    { "systemd", no_argument, NULL, 'D' },
    { "version", no_argument, NULL, 'V' },
    { 0 },
};

__attribute__((noreturn)) static void refuse(const char *name)
{
    fprintf(stderr, "drover-slurmd: --%s is an option of slurmd that is not supported\n", name);
    exit(EXIT_USAGE);
}

/* The kernel brings a number into range. */
static void set_nice(struct options *options, const char *text)
{
    char *end;
    long nice = strtol(text, &end, 10);
    if (end == text || *end)
        strv_take(&options->passed_over, xasprintf("-n %s is ignored: expected a number", text));
    else if (setpriority(PRIO_PROCESS, 0, (int)MAX(INT_MIN, MIN(nice, INT_MAX))) < 0)
        strv_take(&options->passed_over, xasprintf("cannot set the nice value to %s: %m", text));
}

/* The field for an option whose value is only kept, or NULL. */
static const char **text_of(struct options *options, int key)
{
    const struct {
        int key;
        const char **field;
    } texts[] = { { 'f', &options->conf_path },
                  { 'L', &options->logging.file },
                  { 'N', &options->choice.name },
                  { OPTION_CONF, &options->choice.settings },
                  { OPTION_AUTH_INFO, &options->auth_info },
                  { OPTION_CONF_SERVER, &options->conf_server },
                  { OPTION_EXTRA, &options->extra },
                  { OPTION_INSTANCE_ID, &options->instance_id },
                  { OPTION_INSTANCE_TYPE, &options->instance_type },
                  { OPTION_PARAMETERS, &options->choice.parameters } };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (texts[i].key == key)
            return texts[i].field;
    return NULL;
}

__attribute__((noreturn)) static void complain(const char *mistake)
{
    fprintf(stderr, "drover-slurmd: %s\n", mistake);
    exit(EXIT_USAGE);
}

static void choose_dynamic(struct options *options, enum dynamic_kind kind)
{
    if (options->choice.dynamic && options->choice.dynamic != kind)
        complain("give either -F or -Z");
    options->choice.dynamic = kind;
}

static void take_option(struct options *options, int key, int long_index)
{
    switch (key) {
    case 'b':
        options->claims_boot = true;
        break;
    case 'c':
        strv_add(&options->passed_over, "-c is not supported: the last daemon's jobs run on");
        break;
    case 'd':
        strv_add(&options->passed_over, "-d is not supported: steps run under drover-stepd");
        break;
    case 'D':
        options->logging.foreground = true;
        break;
    case 'F':
        options->wanted_feature = optarg;
        choose_dynamic(options, DYNAMIC_FUTURE);
        break;
    case 'Z':
        choose_dynamic(options, DYNAMIC_NEW);
        break;
    case 'h':
        exit(fputs(USAGE, stdout) < 0);
    case 'M':
        options->locks_memory = true;
        break;
    case 'n':
        set_nice(options, optarg);
        break;
    case 's': /* slurmd moves to the log's folder, for the sake of core files */
        break;
    case 'v':
        options->logging.verbosity++;
        break;
    case 'V':
        exit(puts("drover-slurmd " DROVER_VERSION) < 0);
    case '?':
        complain("-h lists the options");
    default:
        refuse(long_options[long_index].name);
    }
}

struct options options_parse(int argc, char **argv)
{
    static const char SHORT_OPTIONS[] = "bcCd:Df:F::GhL:Mn:N:svVZ";
    struct options options = { 0 };
    int prints = 0;
    for (int key, index = 0;
         (key = getopt_long(argc, argv, SHORT_OPTIONS, long_options, &index)) >= 0;) {
        const char **text = text_of(&options, key);
        if (text)
            *text = optarg;
        else if (key == 'C' || key == 'G')
            prints = key;
        else
            take_option(&options, key, index);
    }
    if (prints == 'C')
        exit(print_hardware(options.choice.parameters));
    if (prints == 'G')
        exit(print_gres(options.conf_path, &options.choice));
    if (options.choice.dynamic == DYNAMIC_FUTURE && options.choice.name)
        complain("-F lets the controller name the node, so it cannot go with -N");
    if (options.choice.settings && options.choice.dynamic != DYNAMIC_NEW)
        strv_add(&options.passed_over, "--conf is ignored without -Z");
    for (int i = optind; i < argc; i++)
        strv_take(&options.passed_over, xasprintf("'%s' is no option, so it is ignored", argv[i]));
    return options;
}
