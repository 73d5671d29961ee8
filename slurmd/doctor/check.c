#include "slurmd/doctor/check.h"

#include "common/alloc.h"

#include <string.h>
#include <sys/mman.h>

int answer_seconds = 3;
static struct checkup *checkup;

struct checkup *checkup_new(void)
{
    checkup =
        mmap(NULL, sizeof *checkup, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (checkup == MAP_FAILED)
        abort();
    return checkup;
}

void check_set(enum check_id id, enum grade grade, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    struct check *check = &checkup->checks[id];
    check->grade = grade;
    *check->remedy = '\0';
    text_escape(check->detail, sizeof check->detail, text);
}

void check_add(enum check_id id, enum grade grade, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    struct check *check = &checkup->checks[id];
    check->grade = MAX(check->grade, grade);
    size_t used = strlen(check->detail);
    if (used + 2 >= sizeof check->detail)
        return;
    if (used)
        check->detail[used++] = '\n';
    text_escape(check->detail + used, sizeof check->detail - used, text);
}

void check_remedy(enum check_id id, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    text_escape(checkup->checks[id].remedy, sizeof checkup->checks[id].remedy, text);
}

void check_begin(enum check_id id, enum grade if_hung, const char *what, const char *remedy)
{
    check_set(id, if_hung, "%s did not answer within %d s", what, CHECK_SECONDS);
    check_remedy(id, "%s", remedy);
    alarm(CHECK_SECONDS);
}
