/* Reads a process tree's threads from /proc. */
#include "run/idle_threads.h"

#include "base/buffer.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#define NAME_SIZE 16
#define MOST_THREADS (1 << 20)
#define READ_SIZE 4096

struct listed_thread {
    uint32_t pid, tid;
    char name[NAME_SIZE], comm[NAME_SIZE];
    /* end of key */
    char cgroup[256]; /* empty if it is longer */
};

struct process_of_pid {
    uint32_t pid;
    /* end of key */
    uint32_t process;
};

/* Empty if the thread has gone. */
static const char *read_entry(struct buffer *text, uint32_t pid, uint32_t tid, const char *entry)
{
    char path[64];

    snprintf(path, sizeof(path), "/proc/%u/task/%u/%s", pid, tid, entry);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    buffer_clear(text);
    while (fd >= 0 && buffer_read(text, fd, READ_SIZE) > 0)
        continue;
    if (text->size && text->data[text->size - 1] == '\n')
        text->data[--text->size] = '\0';
    return text->size ? text->data : "";
}

static int list_thread(struct table *threads, struct table *pids, uint32_t pid, uint32_t tid)
{
    AUTO_BUFFER struct buffer text = {0};
    struct listed_thread key = {.pid = pid, .tid = tid};

    snprintf(key.name, sizeof(key.name), "%s", read_entry(&text, pid, tid, "comm"));
    snprintf(key.comm, sizeof(key.comm), "%s", read_entry(&text, pid, pid, "comm"));
    if (!key.name[0])
        return 0;

    struct listed_thread *thread = table_upsert(threads, &key);
    if (!thread)
        return -ENOMEM;

    const char *unified = strstr(read_entry(&text, pid, tid, "cgroup"), "0::/");
    if (unified && strlen(unified) < sizeof(thread->cgroup))
        snprintf(thread->cgroup, sizeof(thread->cgroup), "%s", unified + strlen("0::"));

    const char *children = read_entry(&text, pid, tid, "children");
    char *end = NULL;
    for (uint32_t child; (child = strtoul(children, &end, 10)); children = end)
        if (!table_upsert(pids, &child))
            return -ENOMEM;
    return 0;
}

static int list_process(struct table *threads, struct table *pids, uint32_t pid)
{
    char path[32];
    int r = 0;

    snprintf(path, sizeof(path), "/proc/%u/task", pid);
    DIR *tasks = opendir(path);
    if (!tasks)
        return 0;
    for (const struct dirent *task; r == 0 && (task = readdir(tasks));)
        if (task->d_name[0] != '.')
            r = list_thread(threads, pids, pid, strtoul(task->d_name, NULL, 10));
    closedir(tasks);
    return r;
}

int idle_threads_list(pid_t pid, struct table **threads)
{
    AUTO(table_free) struct table *pids = NULL;
    int r = table_new(sizeof(uint32_t), sizeof(uint32_t), MOST_THREADS, &pids);

    if (r == 0 && !*threads)
        r = table_new(sizeof(struct listed_thread), offsetof(struct listed_thread, cgroup), MOST_THREADS,
                      threads);
    if (r < 0 || !table_upsert(pids, &(uint32_t){pid}))
        return -ENOMEM;
    for (uint32_t id = 1; r == 0 && id <= table_count(pids); id++)
        r = list_process(*threads, pids, *(uint32_t *)table_row(pids, id));
    return r;
}

static void add_thread(struct profile *profile, const struct listed_thread *thread, uint32_t *process)
{
    const struct source_row *source = profile_source(profile, MIN(profile_count(profile, TABLE_SOURCES), 1));
    text_id comm = profile_string(profile, thread->comm);

    if (!*process)
        *process = profile_put_process(
            profile, &(struct process_row){
                         .host = source->host, .host_pid = thread->pid, .pid = thread->pid, .comm = comm});

    struct thread_row row = {
        .process = *process,
        .host_tid = thread->tid,
        .name = profile_string(profile, thread->name),
        .cgroup = thread->cgroup[0] ? profile_string(profile, thread->cgroup) : 0,
        .comm = comm,
        .tid = thread->tid,
    };
    profile_put_fault(profile, &(struct fault_row){.bucket_ns = source->began_ns,
                                                   .thread = profile_put_thread(profile, &row),
                                                   .flags = FAULT_UNTRACED,
                                                   .span = {source->began_ns, source->began_ns}});
}

int idle_threads_add(const struct table *threads, struct profile *profile)
{
    AUTO(table_free) struct table *processes = NULL;
    int r = table_new(sizeof(struct process_of_pid), sizeof(uint32_t), UINT32_MAX, &processes);

    if (r < 0)
        return r;
    PROFILE_FOREACH (profile, TABLE_PROCESSES, id) {
        struct process_of_pid *known = table_upsert(processes, &profile_process(profile, id)->pid);

        if (!known)
            return -ENOMEM;
        known->process = id;
    }
    TABLE_FOREACH (threads, id) {
        const struct listed_thread *thread = table_row(threads, id);
        struct process_of_pid *known = table_upsert(processes, &thread->pid);

        if (!known)
            return -ENOMEM;
        add_thread(profile, thread, &known->process);
    }
    return profile_error(profile);
}
