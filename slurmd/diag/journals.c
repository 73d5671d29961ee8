#include "slurmd/diag/journals.h"

#include "common/text.h"
#include "slurmd/jobs/spool.h"

char *journals_path(enum journal_folder folder, struct step_id id)
{
    return folder == IN_JOURNAL ? spool_journal_path(id) : spool_history_path(id);
}

void journals_walk(const char *prefix, void (*visit)(const struct journal_entry *, void *context),
                   void *context, struct err *err)
{
    for (enum journal_folder folder = 0; folder < JOURNAL_FOLDERS; folder++) {
        AUTO_FREE char *path = spool_path(folder == IN_JOURNAL ? "journal" : "history");
        AUTO_CLOSEDIR DIR *dir = opendir(path);
        if (!dir)
            err_fill(err, errno, "read %s", path);
        for (const struct dirent *file; dir && (file = readdir(dir));) {
            struct journal_entry entry = { .folder = folder,
                                           .dir = dirfd(dir),
                                           .name = file->d_name };
            if (text_starts_with(entry.name, prefix) && step_id_parse(entry.name, &entry.id))
                visit(&entry, context);
        }
    }
}
