#include "slurmd/conf/key_file.h"

#include "common/alloc.h"
#include "common/file.h"
#include "slurmd/conf/conf.h"
#include "slurmd/conf/reader.h"

#include <string.h>

static char *path_of(const char *slurm_conf, const char *name, const char *variable)
{
    bool is_cached = !slurm_conf || strcmp(slurm_conf, CONF_CACHED_PATH) == 0 ||
                     strstr(slurm_conf, "/" CONF_CACHE_FOLDER "/slurm.conf");
    const char *chosen = getenv(variable);
    return chosen ? xstrdup(chosen) : path_beside(is_cached ? CONF_USUAL_PATH : slurm_conf, name);
}

static char *find(const char *slurm_conf, bool *is_list)
{
    AUTO_FREE char *list = path_of(slurm_conf, "slurm.jwks", "SLURM_SACK_JWKS");
    *is_list = !file_is_missing(list);
    return *is_list ? TAKE(list) : path_of(slurm_conf, "slurm.key", "SLURM_SACK_KEY");
}

bool key_file_exists(const char *slurm_conf)
{
    AUTO_FREE char *path = find(slurm_conf, &(bool){ false });
    return !file_is_missing(path);
}

struct token_keys *key_file_read(const char *slurm_conf, struct err *err)
{
    bool is_list;
    AUTO_FREE char *path = find(slurm_conf, &is_list);
    return token_keys_read(path, is_list, err);
}
