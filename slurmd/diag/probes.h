/* What HTTP on the node's port serves. Anybody can ask, so no answer names a job or a user. */
#pragma once

#include "proto/http.h"

void probes_answer(const struct http_request *request, struct buf *out);
