#include "model/programs.h"

#include "base/table.h"

#include <inttypes.h>

/* The owner is part of a program, because it decides who may see the faults. */
struct program {
    uint64_t binary;
    text_id host;
    text_id comm;
    uint32_t uid_plus_one;
    uint32_t protected;
    /* end of key */
    uint32_t first_process;
};

uint32_t *programs_of_processes(const struct profile *profile)
{
    AUTO_FREE uint32_t *firsts = calloc(profile_count(profile, TABLE_PROCESSES) + 1, sizeof(*firsts));
    AUTO(table_free) struct table *programs = NULL;

    if (!firsts ||
        table_new(sizeof(struct program), offsetof(struct program, first_process), UINT32_MAX, &programs) < 0)
        return NULL;
    PROFILE_FOREACH (profile, TABLE_PROCESSES, id) {
        const struct process_row *run = profile_process(profile, id);
        struct program *program =
            table_upsert(programs, &(struct program){run->binary, run->host, run->comm, run->uid_plus_one,
                                                     run->protected, 0});

        if (!program)
            return NULL;
        firsts[id] = program->first_process = program->first_process ?: id;
    }
    return TAKE(firsts);
}

uint32_t stand_in_put(struct profile *profile, const struct process_row *run)
{
    struct process_row stand_in = {
        .host = run->host,
        .stand_in = profile_stringf(profile, "%u %u %" PRIx64 " %s", run->uid_plus_one, run->protected,
                                    run->binary, profile_text(profile, run->comm) ?: ""),
        .exited_ns = run->exited_ns,
        .comm = run->comm,
        .allocator = run->allocator,
        .settings = run->settings,
        .uid_plus_one = run->uid_plus_one,
        .protected = run->protected,
        .binary = run->binary,
    };

    return profile_put_process(profile, &stand_in);
}
