#include "slurmd/local/options.h"

#include "common/alloc.h"
#include "common/text.h"

#include <getopt.h>
#include <string.h>

static const char USAGE[] =
    "usage: drover run [--mem SIZE] [--cpus N] [--time T] [--report FILE] -- COMMAND...\n"
    "Runs one command as drover runs a job, and tells whether the kernel killed it for memory.\n"
    "Needs no Slurm. Under sudo, the command runs as the user who called sudo.\n"
    "\n"
    "  --mem SIZE     limit memory, with no swap: 512M, 1.5G; a bare number is MiB\n"
    "  --cpus N       use only N CPUs\n"
    "  --time T       stop it after 30s, 5m, 2h, 1d or [D-]HH:MM:SS; a bare number is minutes\n"
    "  --report FILE  write the verdict to FILE, as JSON\n"
    "\n"
    "Exits with the command's code, or 128+N if signal N killed it; otherwise with\n"
    "  124  the time was up            126  the command could not be run\n"
    "  125  drover failed              127  the command was not found\n"
    "  137  the kernel killed a process for memory, yet the command exited 0\n"
    "\n"
    "Examples:\n"
    "  drover run --mem 64M -- python3 -c 'bytearray(10**9)'\n"
    "  drover run --cpus 2 --time 10m --report verdict.json -- make -j2\n";

#define MAX_MEMORY (GIB << 20)
#define MAX_SECONDS 1e9
#define DIGITS "0123456789"

/* Digits with an optional fraction. Returns what follows them, or NULL. */
static const char *take_number(const char *text, double *number)
{
    char *end;
    *number = strtod(text, &end);
    return end > text && end == text + strspn(text, DIGITS ".") ? end : NULL;
}

static bool parse_size(const char *text, uint64_t *bytes)
{
    return text_to_size(text, MIB, bytes) && *bytes >= MIB && *bytes <= MAX_MEMORY;
}

/* As sbatch reads it: M, M:S, H:M:S, D-H, D-H:M or D-H:M:S. Returns 0 for anything else. */
static double parse_clock_time(const char *text)
{
    static const double UNITS[] = { 86400, 3600, 60, 1 };
    bool has_days = text[strspn(text, DIGITS)] == '-';
    size_t unit = has_days ? 0 : strchr(text, ':') != strrchr(text, ':') ? 1 : 2;
    for (double total = 0, number; unit < COUNT_OF(UNITS); unit++) {
        if (!(text = take_number(text, &number)))
            return 0;
        total += number * UNITS[unit];
        if (!*text)
            return total;
        if (*text++ != (unit == 0 ? '-' : ':'))
            return 0;
    }
    return 0;
}

static bool parse_time(const char *text, double *seconds)
{
    double number;
    const char *rest = take_number(text, &number);
    unsigned unit = rest ? text_time_unit(rest) : 0;
    *seconds = unit ? number * unit : parse_clock_time(text);
    return *seconds > 0 && *seconds <= MAX_SECONDS;
}

static int take_option(struct run_options *options, int key, const char *word, struct err *err)
{
    switch (key) {
    case 'm':
        if (!parse_size(optarg, &options->memory))
            return err_set(err, 0, "--mem %.60s: give a size such as 512M, at least 1M", optarg);
        return 0;
    case 'c':
        if (!text_to_number(optarg, UINT32_MAX, &options->cpus) || !options->cpus)
            return err_set(err, 0, "--cpus %.60s: give a whole number, at least 1", optarg);
        return 0;
    case 't':
        if (!parse_time(optarg, &options->seconds))
            return err_set(err, 0, "--time %.60s: give a time such as 30s, 5m or 1:30:00", optarg);
        return 0;
    case 'r':
        options->report = optarg;
        return 0;
    case 'h':
        exit(fputs(USAGE, stdout) < 0);
    case ':':
        return err_set(err, 0, "%.60s needs a value", word);
    default:
        return err_set(err, 0, "%.60s is not an option; `drover run --help` lists them", word);
    }
}

int run_options_parse(struct run_options *options, int argc, char **argv, struct err *err)
{
    static const struct option long_options[] = {
        { "mem", required_argument, NULL, 'm' },  { "cpus", required_argument, NULL, 'c' },
        { "time", required_argument, NULL, 't' }, { "report", required_argument, NULL, 'r' },
        { "help", no_argument, NULL, 'h' },       { 0 },
    };
    *options = (struct run_options){ 0 };
    for (int key, at = 1; (key = getopt_long(argc, argv, "+:h", long_options, NULL)) >= 0;
         at = optind)
        if (take_option(options, key, argv[at], err) < 0)
            return -1;
    options->command = argv + optind;
    if (optind >= argc)
        return err_set(err, 0, "name a command, as in `drover run --mem 64M -- make`");
    return 0;
}
