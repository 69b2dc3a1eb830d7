#include "record/identity.h"

#include "base/buffer.h"

#define SERVICE_SUFFIX ".service"

struct namespace_ids visible_ids(const struct capture_settings *settings, const struct thread_record *record)
{
    for (int i = 0; i < record->head.detail; i++)
        if (record->ids[i].namespace == settings->pid_namespace)
            return record->ids[i];
    return (struct namespace_ids){0};
}

char *format_aliases(const struct capture_settings *settings, const struct thread_record *record,
                     bool of_thread)
{
    struct buffer text = {0};

    if (record->head.detail == 1 && visible_ids(settings, record).pid)
        return NULL;
    for (int i = 0; i < record->head.detail; i++)
        buffer_printf(&text, "%u:%u ", record->ids[i].namespace,
                      of_thread ? record->ids[i].tid : record->ids[i].pid);
    return text.data;
}

/*
 * Where the memory controller is on cgroup v1, its hierarchy is the one that limits and accounts memory, and
 * cgroup v2 is mostly unused, or only systemd's. There a container may stay in the unit of its runtime, while
 * its memory cgroup is its own.
 */
static bool means_memory_cgroup(const struct capture_settings *settings, const char *unified, size_t size,
                                const char *memory, size_t memory_size)
{
    size_t suffix = strlen(SERVICE_SUFFIX), shorter = MIN(size, memory_size);

    if (settings->memory_cgroup_id || !size)
        return true;
    return !settings->in_cgroup && size > suffix &&
           memcmp(unified + size - suffix, SERVICE_SUFFIX, suffix) == 0 &&
           (memory_size > size || memcmp(unified, memory, shorter) != 0);
}

char *format_cgroup(const struct capture_settings *settings, const struct thread_record *record)
{
    const char *path = (const char *)(record + 1), *memory = path + record->path_size;
    size_t size = record->path_size;

    if (means_memory_cgroup(settings, path, size, memory, record->memory_path_size)) {
        path = memory;
        size = record->memory_path_size;
    }
    return size ? strndup(path, size) : strdup("/");
}
