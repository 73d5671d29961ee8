/* The last way to a controller: DNS. It blocks. */
#pragma once

#include "slurmd/configless/fetch.h"

/* Adds the targets of _slurmctld._tcp in the search domains, lowest priority first. */
int srv_find_servers(struct conf_servers *servers, struct err *err);
