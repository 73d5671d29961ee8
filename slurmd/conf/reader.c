/* Turns files into settings, editing their text in place, and hashes them on the way. */
#include "slurmd/conf/reader.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/text.h"

#include <ctype.h>
#include <string.h>
#include <sys/stat.h>

#define SPACE " \t\r\n\v\f"

/* One file being read. */
struct source {
    struct reader *reader;
    const struct source *includer;
    line_handler *handle;
    void *context;
    const char *path;
    struct stat identity;
    char *unread;
    unsigned lines_read;
};

char *path_beside(const char *file, const char *name)
{
    const char *slash = strrchr(file, '/');
    int folder_length = slash && *name != '/' ? (int)(slash + 1 - file) : 0;
    return xasprintf("%.*s%s", folder_length, file, name);
}

static char *replace_all(const char *text, const char *mark, const char *replacement)
{
    size_t marks = 0;
    for (const char *at = text; (at = strstr(at, mark)); at += strlen(mark))
        marks++;
    char *result = xmalloc(strlen(text) + marks * strlen(replacement) + 1);
    char *out = result;
    for (const char *at; (at = strstr(text, mark)); text = at + strlen(mark))
        out = stpcpy(mempcpy(out, text, at - text), replacement);
    stpcpy(out, text);
    return result;
}

char *replace_first(const char *text, const char *mark, const char *replacement)
{
    const char *at = strstr(text, mark);
    return at ? xasprintf("%.*s%s%s", (int)(at - text), text, replacement, at + strlen(mark))
              : xstrdup(text);
}

static char *keep(struct reader *reader, char *text)
{
    strv_take(&reader->kept, text);
    return text;
}

void reader_clear(struct reader *reader)
{
    strv_clear(&reader->kept);
}

static int check_text(const char *path, const char *text, size_t size, struct err *err)
{
    if (strlen(text) != size)
        return err_set(err, 0, "%s holds a NUL byte: save it as plain text, not UTF-16", path);
    const char *carriage_return = strchr(text, '\r');
    if (carriage_return && carriage_return[1] && !strchr(text, '\n'))
        return err_set(err, 0, "%s ends its lines with CR alone: save it with LF or CRLF", path);
    return 0;
}

static bool is_special(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

bool reader_finds_nothing(const char *path)
{
    return file_is_missing(path) || is_special(path);
}

static int check_file(const struct reader *reader, const char *path, struct err *err)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return err_set(err, errno, "open %.300s", path);
    if (!S_ISREG(status.st_mode)) /* opening a pipe could hang */
        return err_set(err, 0, "%s is not a regular file", path);
    if (reader->files == CONF_MAX_FILES)
        return err_set(err, 0, "%s: more than %d files to read", path, CONF_MAX_FILES);
    if ((uint64_t)status.st_size > CONF_MAX_BYTES - reader->bytes)
        return err_set(err, 0, "%s: more than %s to read", path, text_size(CONF_MAX_BYTES).text);
    return 0;
}

char *reader_text(struct reader *reader, const char *path, struct err *err)
{
    if (check_file(reader, path, err) < 0)
        return NULL;
    size_t size;
    char *text = file_read(AT_FDCWD, path, CONF_MAX_BYTES - reader->bytes, &size, err);
    if (!text || check_text(path, keep(reader, text), size, err) < 0)
        return NULL;
    reader->files++;
    reader->bytes += size;
    return text;
}

/* CRC-16/XMODEM as Slurm has it: never cut to 16 bits, and fed with plain, maybe signed, chars. */
static uint32_t hash_bytes(uint32_t hash, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        hash ^= (uint32_t)(bytes[i] * 256);
        for (int bit = 0; bit < 8; bit++)
            hash = (hash << 1) ^ (hash & 0x8000 ? 0x1021 : 0);
    }
    return hash;
}

static bool is_blank(const char *from, const char *end)
{
    while (from < end && isspace((unsigned char)*from))
        from++;
    return from == end || *from == '#';
}

/* Copies a line without its comment and escapes. Returns whether the next line continues it. */
static bool copy_line(const char *from, const char *end, char **out)
{
    for (; from < end && *from != '#'; from++) {
        if (*from == '\\') {
            from++;
            if (from == end || (*from != '#' && is_blank(from, end)))
                return true;
        }
        *(*out)++ = *from;
    }
    return false;
}

/* Joins the next line with those that continue it. */
static char *next_line(struct source *source)
{
    char *line = source->unread, *out = line;
    for (bool continued = true; continued && *source->unread;) {
        char *from = source->unread, *end = strchrnul(from, '\n');
        source->unread = *end ? end + 1 : end;
        source->reader->hash = hash_bytes(source->reader->hash, from, source->unread - from);
        if (source->lines_read++ == 0 && text_starts_with(from, BYTE_ORDER_MARK))
            from += strlen(BYTE_ORDER_MARK);
        continued = copy_line(from, end, &out);
    }
    *out = '\0';
    return line;
}

static char *skip_space(char *text)
{
    return text + strspn(text, SPACE);
}

/* Cuts a word, or a phrase in quotes, off the front of `*text`. */
static char *cut_value(char **text)
{
    char *value = *text;
    char *end = *value == '"' ? strchr(value + 1, '"') : NULL;
    if (end && (!end[1] || isspace((unsigned char)end[1])))
        value++;
    else
        end = value + strcspn(value, SPACE);
    *text = *end ? end + 1 : end;
    *end = '\0';
    return value;
}

/* How much of `text` an error quotes. */
static int excerpt_length(const char *text)
{
    return (int)MIN(strcspn(text, "\r"), 60);
}

int reader_next(struct setting *setting, struct err *err)
{
    char *key = skip_space(setting->rest), *key_end = key;
    if (!*key)
        return 0;
    while (isalnum((unsigned char)*key_end) || *key_end == '_' || *key_end == '.')
        key_end++;
    char *sign = skip_space(key_end);
    if (*sign && strchr("+-*/", *sign)) /* Slurm reads "+=" as "=" in these files */
        sign++;
    if (key_end == key || *sign != '=')
        return err_set(err, 0, "expected Key=Value, found '%.*s'", excerpt_length(key), key);

    *key_end = '\0';
    setting->key = key;
    setting->rest = skip_space(sign + 1);
    if (!*setting->rest)
        return err_set(err, 0, "%.60s has no value", key);
    setting->value = cut_value(&setting->rest);
    return 1;
}

int reader_expect_end(const struct setting *setting, struct err *err)
{
    const char *rest = skip_space(setting->rest);
    if (*rest)
        return err_set(err, 0, "unexpected '%.*s' after the value of %s", excerpt_length(rest),
                       rest, setting->key);
    return 0;
}

/* Slurm 22.05 looks beside the including file, and 24.11 beside slurm.conf. */
static char *find_include(const struct source *source, const char *name)
{
    AUTO_FREE char *nearby = path_beside(source->path, name);
    AUTO_FREE char *central = path_beside(source->reader->main_path, name);
    return access(nearby, F_OK) < 0 && access(central, F_OK) == 0 ? TAKE(central) : TAKE(nearby);
}

static int check_nesting(const struct source *source, struct err *err)
{
    int depth = 0;
    for (const struct source *outer = source->includer; outer; outer = outer->includer) {
        if (outer->identity.st_dev == source->identity.st_dev &&
            outer->identity.st_ino == source->identity.st_ino)
            return err_set(err, 0, "%s includes itself", source->path);
        if (++depth > CONF_DEEPEST_INCLUDE)
            return err_set(err, 0, "includes nest more than %d deep", CONF_DEEPEST_INCLUDE);
    }
    return 0;
}

static int open_source(struct source *source, struct err *err)
{
    source->unread = reader_text(source->reader, source->path, err);
    if (!source->unread)
        return -1;
    if (stat(source->path, &source->identity) < 0)
        return err_set(err, errno, "open %s", source->path);
    return check_nesting(source, err);
}

static int open_include(const struct source *source, struct setting *line, struct source *included,
                        struct err *err)
{
    struct reader *reader = source->reader;
    line->key = "Include";
    line->rest = skip_space(skip_space(line->rest) + strlen(line->key));
    const char *name = line->value = cut_value(&line->rest);
    if (reader_expect_end(line, err) < 0)
        return -1;
    if (!*name || strlen(name) >= PATH_MAX)
        return err_set(err, 0, "Include needs the name of a file");
    if (strstr(name, "%c") && !reader->cluster_name)
        return err_set(err, 0, "Include uses %%c before ClusterName is set");

    AUTO_FREE char *filled = replace_all(name, "%c", reader->cluster_name ?: "");
    *included = (struct source){ .reader = reader,
                                 .includer = source,
                                 .handle = source->handle,
                                 .context = source->context,
                                 .path = keep(reader, find_include(source, filled)) };
    if (reader->skips_globs && strchr(name, '*'))
        reader->passed_over(reader, line, "Slurm expands no pattern here, so it is ignored");
    else if (is_special(included->path))
        reader->passed_over(reader, line, "it is not a regular file, so it is ignored");
    else
        return open_source(included, err);
    return 0;
}

static bool is_include(char *line)
{
    line = skip_space(line);
    size_t length = strcspn(line, SPACE);
    return length == strlen("Include") && strncasecmp(line, "Include", length) == 0;
}

static int handle_line(const struct source *source, struct setting *line, struct err *err)
{
    int found = reader_next(line, err);
    return found <= 0 ? found : source->handle(source->context, line, err);
}

static int read_source(struct source *source, struct err *err)
{
    while (*source->unread) {
        struct setting line = { .file = source->path, .line = source->lines_read + 1 };
        line.rest = next_line(source);
        struct source included = { 0 };
        int result = is_include(line.rest) ? open_include(source, &line, &included, err)
                                           : handle_line(source, &line, err);
        if (result < 0)
            return err_wrap(err, "%s:%u", line.file, line.line);
        if (included.unread && read_source(&included, err) < 0)
            return -1;
    }
    return 0;
}

int reader_read(struct reader *reader, const char *path, line_handler *handle, void *context,
                struct err *err)
{
    struct source source = {
        .reader = reader, .handle = handle, .context = context, .path = keep(reader, xstrdup(path))
    };
    return open_source(&source, err) < 0 ? -1 : read_source(&source, err);
}
