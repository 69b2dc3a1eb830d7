#include "serve/namespace.h"

/* A task without aliases is in the initial namespace alone, which is then ours. */
static uint32_t id_in(const char *aliases, uint32_t host_id, uint32_t own, uint32_t wanted)
{
    if (!aliases)
        return wanted == own ? host_id : 0;
    for (char *end = NULL; *aliases; aliases = end + 1) {
        uint32_t namespace = strtoul(aliases, &end, 10);
        uint32_t id = strtoul(end + 1, &end, 10);

        if (namespace == wanted)
            return id;
    }
    return 0;
}

void profile_translate_pids(struct profile *profile, uint32_t own, uint32_t wanted)
{
    PROFILE_FOREACH (profile, TABLE_PROCESSES, id) {
        struct process_row *process = profile_process(profile, id);

        process->pid = id_in(profile_text(profile, process->pid_aliases), process->host_pid, own, wanted);
    }
    PROFILE_FOREACH (profile, TABLE_THREADS, id) {
        struct thread_row *thread = profile_thread(profile, id);

        thread->tid = id_in(profile_text(profile, thread->tid_aliases), thread->host_tid, own, wanted);
    }
}
