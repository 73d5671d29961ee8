#include "slurmd/diag/probes.h"

#include "common/alloc.h"
#include "slurmd/conf/node.h"
#include "slurmd/diag/metrics.h"

#include <string.h>

static void answer_with_metrics(const struct http_request *request, struct buf *out)
{
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *stream = xopen_memstream(&text, &size);
    metrics_write(stream);
    fclose(stream);
    http_answer(request, "200 OK", text, out);
}

/* The loop runs only once the node has recovered its jobs, so to answer at all is to be ready. */
void probes_answer(const struct http_request *request, struct buf *out)
{
    const char *path = request->path;
    if (strcmp(path, "/livez") == 0 || strcmp(path, "/readyz") == 0 ||
        strcmp(path, "/healthz") == 0)
        http_answer(request, "204 No Content", NULL, out);
    else if (strcmp(path, "/metrics") != 0 || !node.conf->has_metrics)
        http_answer(request, "404 Not Found", "drover serves no such path\n", out);
    else if (node.conf->has_private_metrics)
        http_answer(request, "403 Forbidden", "the site keeps metrics private\n", out);
    else
        answer_with_metrics(request, out);
}
