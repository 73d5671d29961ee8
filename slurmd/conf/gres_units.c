/* Makes pieces into records for the controller, and into units with their devices. */
#include "common/alloc.h"
#include "slurmd/conf/gres_load.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

void gres_add_record(struct load *load, const struct gres_piece *piece)
{
    struct conf_gres *gres = &load->conf.gres;
    struct node_gres record = piece->record;
    record.id = gres_id(record.name);
    record.node_cpus = load->conf.layout.cpus;
    record.flags = (record.flags & ~GRES_HAS_TYPE) | (record.type ? GRES_HAS_TYPE : 0);
    gres->records.items =
        xreallocarray(gres->records.items, gres->records.count + 1, sizeof record);
    gres->records.items[gres->records.count++] = record;
    strv_add(&gres->record_files, piece->files ?: "");
}

static uint32_t position_of(struct strv *devices, const char *device)
{
    for (size_t i = 0; i < devices->count; i++)
        if (strcmp(devices->items[i], device) == 0)
            return i;
    strv_add(devices, device);
    return devices->count - 1;
}

static int add_device(struct load *load, struct gres_unit *unit, const struct setting *place,
                      const char *path, struct err *err)
{
    struct setting file = { "File", path, .file = place->file, .line = place->line };
    struct strv *devices = &load->conf.gres.devices;
    struct stat status;
    if (stat(path, &status) < 0) {
        err_fill(err, errno, "%s:%u: %s", file.file, file.line, path);
        err->code = err->code == ENOENT ? ENODEV : err->code;
        return -1;
    }
    if (!S_ISCHR(status.st_mode) && !S_ISBLK(status.st_mode))
        return load_add_finding(load, &file, "it is not a device, so it cannot be guarded", false,
                                err);
    AUTO_FREE char *device = xasprintf("%c %u:%u", S_ISBLK(status.st_mode) ? 'b' : 'c',
                                       major(status.st_rdev), minor(status.st_rdev));
    unit->devices = xreallocarray(unit->devices, unit->device_count + 1, sizeof *unit->devices);
    unit->devices[unit->device_count++] = position_of(devices, device);
    if (devices->count > GRES_MAX_FILES)
        return err_set(err, 0, "more than %d files on one node", GRES_MAX_FILES);
    return 0;
}

static int check_repeat(struct load *load, const struct gres_kind *kind,
                        const struct setting *place, const char *path, struct err *err)
{
    for (size_t i = 0; i < kind->unit_count; i++) {
        if (strcmp(kind->units[i].path, path) != 0)
            continue;
        /* Of other kinds, Slurm 22.05 does not look at the files. */
        if (strcmp(kind->name, "gpu") == 0 || strcmp(kind->name, "nic") == 0)
            return err_set(err, 0, "%s:%u: %s is named twice", place->file, place->line, path);
        load_add_slip(load, place, "%.200s is named twice, so jobs share it", path);
        break;
    }
    return 0;
}

static int add_unit(struct load *load, struct gres_kind *kind, const struct gres_piece *piece,
                    char *files, struct err *err)
{
    if (kind->unit_count == GRES_MAX_FILES)
        return err_set(err, 0, "more than %d files on one node", GRES_MAX_FILES);
    if (!(piece->record.flags & GRES_HAS_MULTIPLE_FILES) &&
        check_repeat(load, kind, &piece->place, files, err) < 0)
        return -1;
    kind->units = xreallocarray(kind->units, kind->unit_count + 1, sizeof *kind->units);
    struct gres_unit *unit = &kind->units[kind->unit_count++];
    *unit = (struct gres_unit){ .cores = piece->near_cores,
                                .uuid = piece->record.unique_id,
                                .card = piece->card };
    for (const char *path; (path = strsep(&files, ","));) {
        unit->path = unit->path ?: load_keep(load, path);
        if (add_device(load, unit, &piece->place, path, err) < 0)
            return -1;
    }
    return 0;
}

int gres_add_units(struct load *load, struct gres_kind *kind, const struct gres_piece *piece,
                   struct err *err)
{
    if (!piece->files || piece->record.flags & GRES_COUNT_ONLY)
        return 0;
    kind->flags |= piece->record.flags;
    AUTO_STRV struct strv units = gres_piece_units(piece);
    for (size_t i = 0; i < units.count; i++)
        if (add_unit(load, kind, piece, units.items[i], err) < 0)
            return -1;
    return 0;
}
