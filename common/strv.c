#include "common/strv.h"

#include "common/alloc.h"

void strv_take(struct strv *list, char *text)
{
    if (powerof2(list->count)) /* room doubles at 0, 1, 2, 4, ... items */
        list->items = xreallocarray(list->items, 2 * list->count + 2, sizeof(char *));
    list->items[list->count++] = text;
    list->items[list->count] = NULL;
}

void strv_add(struct strv *list, const char *text)
{
    strv_take(list, xstrdup(text));
}

void strv_add_all(struct strv *list, const struct strv *more)
{
    for (size_t i = 0; i < more->count; i++)
        strv_add(list, more->items[i]);
}

void strv_clear(struct strv *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct strv){ 0 };
}
