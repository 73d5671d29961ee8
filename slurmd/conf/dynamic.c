/* With -Z the node writes its own NodeName line, and reads it as the controller will. */
#include "common/alloc.h"
#include "slurmd/conf/hardware.h"
#include "slurmd/conf/keys.h"

#include <string.h>

static bool names_processors(const char *settings)
{
    static const char *const keys[] = { "CPUs=", "Boards=", "SocketsPerBoard=", "CoresPerSocket=",
                                        "ThreadsPerCore=" };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (strcasestr(settings, keys[i]))
            return true;
    return false;
}

static char *write_line(const struct node_choice *choice, const char *parameters, struct err *err)
{
    const char *settings = choice->settings ?: "";
    AUTO_FREE char *words =
        xasprintf("%s,%s,%s", parameters ?: "", choice->parameters ?: "", settings);
    struct conf counting = { .l3cache_as_socket = strcasestr(words, "l3cache_as_socket"),
                             .numa_node_as_socket = strcasestr(words, "numa_node_as_socket") };
    struct hardware hardware;
    if (hardware_detect(&hardware, &counting, err) < 0)
        return NULL;
    AUTO_FREE char *processors = hardware_describe_processors(&hardware);
    AUTO_FREE char *memory = xasprintf(" RealMemory=%ju", (uintmax_t)hardware.memory_mib);
    hardware_clear(&hardware);
    return xasprintf("NodeName=%s%s%s %s", choice->name,
                     names_processors(settings) ? "" : processors,
                     strcasestr(settings, "RealMemory=") ? "" : memory, settings);
}

int dynamic_add_node(struct load *load, const char *parameters, struct err *err)
{
    const struct node_choice *choice = &load->choice;
    if (!*choice->name || strpbrk(choice->name, "[],\" \t\r\n"))
        return err_set(err, 0, "a dynamic node cannot be called '%.80s'", choice->name);
    if (choice->settings && strlen(choice->settings) > CONF_LONGEST_VALUE)
        return err_set(err, 0, "--conf is longer than %d bytes", CONF_LONGEST_VALUE);
    if (choice->settings && strcasestr(choice->settings, "NodeName="))
        return err_set(err, 0, "--conf cannot have a NodeName: give that with -N");
    AUTO_FREE char *text = write_line(choice, parameters, err);
    if (!text)
        return -1;
    load->conf.node_line = load_keep(load, text);
    if (load->own_match) /* the controller reads the line only for a name that is new */
        return 0;
    struct setting line = { .rest = (char *)load_keep(load, text), .file = "--conf", .line = 1 };
    if (reader_next(&line, err) < 0 || parse_node_line(load, &line, err) < 0)
        return err_wrap(err, "--conf");
    load->conf.node.may_move = load->writes_own_line = true;
    return 0;
}
