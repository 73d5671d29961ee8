#include "slurmd/diag/commands.h"

#include <string.h>

static const struct {
    const char *name;
    command *run;
} commands[] = {
    { "why", command_why },       { "jobs", command_jobs },       { "status", command_status },
    { "events", command_events }, { "metrics", command_metrics },
};

void command_run(struct client *client, json_t *request)
{
    const char *name = json_string_value(json_object_get(request, "command"));
    if (!name) {
        client_refuse(client, "bad_request", "a request is an object with a \"command\"");
        return;
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(commands[i].name, name) == 0) {
            commands[i].run(client, request);
            return;
        }
    client_refuse(client, "bad_request", "there is no command \"%s\"", name);
}
