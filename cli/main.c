/* drover: asks the node's daemon, or hands over to it for `doctor` and `run`. See man/drover.1. */
#include "cli/connection.h"
#include "cli/exit_codes.h"
#include "cli/request.h"
#include "cli/show.h"
#include "common/alloc.h"
#include "common/strv.h"

#include <getopt.h>
#include <string.h>

static const char USAGE[] =
    "usage: drover [--socket PATH] COMMAND [--json]\n"
    "Asks a compute node what happened, and why.\n"
    "\n"
    "  why JOB[.STEP]   what became of a job, on what evidence, and what to do next\n"
    "      --cluster      ask all its nodes; the default where no daemon runs\n"
    "  jobs             the node's jobs, with peak against limit and CPU efficiency\n"
    "      --user USER    only this user's\n"
    "      --since TIME   only those that ran after 1h (ago), 14:30 or 2026-03-01\n"
    "      --until TIME   or before\n"
    "      --verdict V    only running, completed, failed, signaled, oom, cancelled,\n"
    "                     timeout, launch_failed or orphaned\n"
    "      --limit N      the latest N (default: 100)\n"
    "  status           running steps, and whether the controller, MUNGE and disk answer\n"
    "  events           starts, ends, OOM kills, recoveries and refused messages\n"
    "      --follow       wait for more\n"
    "      --since SEQ    only those after this sequence number\n"
    "      --job JOB      only this job's\n"
    "      --type TYPE    only start, end, oom_kill, adoption, incident, orphan,\n"
    "                     auth_failure or daemon_start\n"
    "  metrics          counters in Prometheus's text format\n"
    "      --jobs         and each running job's memory and CPU time\n"
    "  doctor           check all that the daemon needs, whether or not it runs\n"
    "  run -- COMMAND   run a local command as a job; see `drover run --help`\n"
    "\n"
    "  --socket PATH    the daemon's socket (default: /run/drover/NODE.sock)\n"
    "  --json           answer in JSON\n"
    "  -h, --help       print this text\n"
    "  -V, --version    print the version\n"
    "\n"
    "Examples:\n"
    "  drover why 4242                          a job, with each of its steps and runs\n"
    "  drover why 4200_7.batch                  one step of an array's task\n"
    "  drover jobs --since 1d --verdict oom     who ran out of memory lately\n"
    "  drover events --follow --type oom_kill   OOM kills as they happen\n"
    "  sudo drover run --mem 64M -- make        does it fit in 64 MiB?\n"
    "\n"
    "Exit codes: 0 answered, 1 no such job, 2 bad usage, 3 no answer from the daemon.\n";

struct options {
    const char *socket;
    bool json, cluster;
    struct strv others; /* pairs of a name and a value */
};

/* With "+" in front, `letters` makes it stop at the first word that is not an option. */
static void parse_options(int argc, char **argv, const char *letters, struct options *options)
{
    static const struct option known[] = {
        { "socket", required_argument, NULL, 'S' },
        { "json", no_argument, NULL, 'J' },
        { "cluster", no_argument, NULL, 'C' },
        { "help", no_argument, NULL, 'h' },
        { "version", no_argument, NULL, 'V' },
        { "follow", no_argument, NULL, 'f' },
        { "jobs", no_argument },
        { "since", required_argument },
        { "until", required_argument },
        { "job", required_argument },
        { "type", required_argument },
        { "user", required_argument },
        { "verdict", required_argument },
        { "limit", required_argument },
        { 0 },
    };
    optind = 0;
    for (int key, at = 0; (key = getopt_long(argc, argv, letters, known, &at)) >= 0;)
        switch (key) {
        case 'S':
            options->socket = optarg;
            break;
        case 'J':
            options->json = true;
            break;
        case 'C':
            options->cluster = true;
            break;
        case 'f':
        case 0:
            strv_add(&options->others, key ? "follow" : known[at].name);
            strv_add(&options->others, optarg ?: "");
            break;
        case 'h':
            exit(fputs(USAGE, stdout) < 0);
        case 'V':
            exit(puts("drover " DROVER_VERSION) < 0);
        default:
            fail(EXIT_USAGE, "`drover --help` lists the options");
        }
}

/* These need the daemon's own code and libraries, though not the running daemon. */
__attribute__((noreturn)) static void hand_over(char **words, const struct options *options)
{
    struct strv argv = { 0 };
    strv_take(&argv, daemon_program());
    strv_take(&argv, xasprintf("--%s", words[0]));
    if (options->socket) {
        strv_add(&argv, "--socket");
        strv_add(&argv, options->socket);
    }
    if (options->json)
        strv_add(&argv, "--json");
    while (*++words)
        strv_add(&argv, *words);
    execv(argv.items[0], argv.items);
    fail(EXIT_NO_ANSWER, "cannot run %s: %m", argv.items[0]);
}

static void show_metrics(const json_t *reply)
{
    fputs(text_in(reply, "text"), stdout);
}

static const struct command {
    const char *name;
    void (*show)(const json_t *reply);
    bool takes_job, streams;
} commands[] = {
    { "why", show_why, .takes_job = true },
    { "jobs", show_jobs },
    { "status", show_status },
    { "events", show_event, .streams = true },
    { "metrics", show_metrics },
};

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(commands[i].name, name) == 0)
            return &commands[i];
    fail(EXIT_USAGE, "there is no command \"%s\"; `drover --help` lists them", name);
}

static json_t *make_request(const struct command *command, char **words, const struct strv *others)
{
    json_t *request = json_pack("{ss}", "command", command->name);
    for (size_t i = 0; i < others->count; i += 2)
        request_add_option(request, others->items[i], others->items[i + 1]);
    if (command->takes_job && !*words)
        fail(EXIT_USAGE, "which job? For example: drover %s 42", command->name);
    if (command->takes_job)
        json_object_set_new(request, "job", string_of(*words++));
    if (*words)
        fail(EXIT_USAGE, "\"%s\" is one word too many for `%s`", *words, command->name);
    return request;
}

static FILE *ask(const struct command *command, const json_t *request,
                 const struct options *options)
{
    if (options->cluster && (!command->takes_job || options->socket))
        fail(EXIT_USAGE, "--cluster is an option of `why`, and does not go with --socket");
    if (options->cluster || (command->takes_job && !options->socket && !connection_has_daemon()))
        return connection_ask_cluster(text_in(request, "job"));
    return connection_ask(options->socket, request, flag_in(request, "follow"));
}

static void print(const struct command *command, const json_t *reply, bool as_json)
{
    if (as_json && command->show != show_metrics) {
        size_t layout = command->streams ? JSON_COMPACT : JSON_INDENT(2);
        json_dumpf(reply, stdout, layout | JSON_REAL_PRECISION(16));
        putchar('\n');
    } else {
        command->show(reply);
    }
    if (fflush(stdout) != 0 || ferror(stdout))
        fail(EXIT_NO_ANSWER, "cannot write the answer: %m");
}

int main(int argc, char **argv)
{
    static struct options options;
    argv[0] = "drover"; /* for getopt's messages */
    parse_options(argc, argv, "+fhV", &options);
    if (optind >= argc || strcmp(argv[optind], "help") == 0) {
        fputs(USAGE, optind >= argc ? stderr : stdout);
        return optind >= argc ? EXIT_USAGE : EXIT_SUCCESS;
    }
    if (strcmp(argv[optind], "doctor") == 0 || strcmp(argv[optind], "run") == 0)
        hand_over(argv + optind, &options);

    const struct command *command = find_command(argv[optind]);
    argc -= optind;
    argv += optind;
    argv[0] = "drover";
    parse_options(argc, argv, "fhV", &options);
    json_auto_t *request = make_request(command, argv + optind, &options.others);
    AUTO_FCLOSE FILE *connection = ask(command, request, &options);
    do {
        json_auto_t *reply = connection_read(connection);
        if (flag_in(reply, "end"))
            break;
        print(command, reply, options.json);
    } while (command->streams);
    return EXIT_SUCCESS;
}
