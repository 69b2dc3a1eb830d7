/* Decides which process each thread belongs to, and which mappings are that process's. */
#include "base/text.h"
#include "recordings/tally/tally_private.h"

#include <errno.h>

#define COMM_LENGTH 15
#define GIVEN_MAPS UINT32_MAX

/* What is known about a thread ID, under whatever names it ran. */
struct identity {
    int32_t tid;
    /* end of key */
    int32_t pid;
    bool is_vcpu;
    uint64_t faults; /* at a known user address */
    uint64_t best_faults;
    uint32_t best_space;
    bool tied;
};

/* How many of a thread's faults came from code in a space. */
struct match {
    uint32_t identity;
    uint32_t space;
    /* end of key */
    uint64_t faults;
};

struct owner_search {
    struct tally *tally;
    struct table *identities;
    struct table *matches;
    int32_t maps_pid; /* the process that --maps is a copy of, or 0 */
    unsigned joined;
    unsigned alone;
};

static const struct address_space *recorded_space(const struct tally *tally, int64_t pid)
{
    for (size_t i = tally_space_count(tally); i > 0; i--)
        if (tally_space(tally, i - 1)->pid == pid)
            return tally_space(tally, i - 1);
    return NULL;
}

static int list_identities(struct owner_search *search)
{
    struct tally *tally = search->tally;

    TABLE_FOREACH (tally->tasks, id) {
        const struct task_row *task = tally_task_row(tally, id);
        struct identity *identity = table_upsert(search->identities, &task->tid);

        if (!identity)
            return -ENOMEM;
        identity->is_vcpu |= task->is_vcpu;
        if (task->tgid > 0)
            identity->pid = task->tgid;
        else if (!identity->pid && task->tid > 0 && recorded_space(tally, task->tid))
            identity->pid = task->tid;
    }
    return 0;
}

static int count_match(struct owner_search *search, struct match key, const struct count_row *row)
{
    const struct tally *tally = search->tally;
    const struct address_space *space =
        key.space == GIVEN_MAPS ? &tally->setup->maps : tally_space(tally, key.space);

    if (!address_space_find(space, row->site.address))
        return 0;
    struct match *match = table_upsert(search->matches, &key);
    if (!match)
        return -ENOMEM;
    match->faults += row->count;
    return 0;
}

static int count_matches(struct owner_search *search)
{
    struct tally *tally = search->tally;
    int r = 0;

    for (uint32_t id = 1; r >= 0 && id <= table_count(tally->counts); id++) {
        const struct count_row *row = table_row(tally->counts, id);

        if (row->what != COUNTED_FAULT || !row->site.address ||
            (row->site.flags & (SITE_KERNEL | SITE_OFFSET)))
            continue;
        uint32_t thread = table_find(search->identities, &tally_task_row(tally, row->task)->tid);
        struct identity *identity = table_row(search->identities, thread);
        identity->faults += row->count;
        r = count_match(search, (struct match){thread, GIVEN_MAPS, 0}, row);
        for (uint32_t space = 0; r >= 0 && !identity->pid && space < tally_space_count(tally); space++)
            r = count_match(search, (struct match){thread, space, 0}, row);
    }
    return r;
}

/* A space is a thread's if it holds most of its faulting code, and more of it than any other does. */
static void choose_spaces(struct owner_search *search)
{
    TABLE_FOREACH (search->matches, id) {
        const struct match *match = table_row(search->matches, id);
        struct identity *identity = table_row(search->identities, match->identity);

        if (match->space == GIVEN_MAPS || match->faults <= identity->faults / 2 ||
            match->faults < identity->best_faults)
            continue;
        identity->tied = match->faults == identity->best_faults;
        identity->best_faults = match->faults;
        identity->best_space = match->space;
    }
    TABLE_FOREACH (search->identities, id) {
        struct identity *identity = table_row(search->identities, id);

        if (identity->best_faults && !identity->tied) {
            identity->pid = tally_space(search->tally, identity->best_space)->pid;
            search->joined++;
        }
    }
}

static bool runs_in_given_maps(const struct owner_search *search, uint32_t id)
{
    const struct match *match = table_lookup(search->matches, &(struct match){id, GIVEN_MAPS, 0});

    return match && match->faults > ((struct identity *)table_row(search->identities, id))->faults / 2;
}

/* A copy of maps names no process. Without TGIDs, its threads go under the lowest of their IDs. */
static void join_given_maps(struct owner_search *search)
{
    int32_t lowest_pid = INT32_MAX, lowest_tid = INT32_MAX;

    TABLE_FOREACH (search->identities, id) {
        const struct identity *identity = table_row(search->identities, id);

        if (runs_in_given_maps(search, id)) {
            lowest_pid = MIN(lowest_pid, identity->pid ?: INT32_MAX);
            lowest_tid = MIN(lowest_tid, identity->tid);
        }
    }
    search->maps_pid = lowest_pid != INT32_MAX ? lowest_pid : lowest_tid;
    TABLE_FOREACH (search->identities, id) {
        struct identity *identity = table_row(search->identities, id);

        if (!identity->pid && runs_in_given_maps(search, id)) {
            identity->pid = search->maps_pid;
            search->joined += identity->tid != identity->pid;
        }
    }
}

static int64_t owner_key(struct owner_search *search, const struct task_row *task,
                         const struct identity *identity)
{
    if (task->tgid > 0)
        return task->tgid;
    if (search->tally->traits.one_process)
        return OWNER_UNKNOWN;
    if (identity->pid)
        return identity->pid;
    if (identity->is_vcpu)
        return OWNER_VM;
    if (task->tid == UNKNOWN_ID && task->comm)
        return OWNER_NAMED(task->comm);
    search->alone++;
    return task->tid;
}

static int assign_owners(struct owner_search *search)
{
    struct tally *tally = search->tally;

    TABLE_FOREACH (tally->tasks, id) {
        struct task_row *task = tally_task_row(tally, id);
        uint32_t identity = table_find(search->identities, &task->tid);
        int64_t key = owner_key(search, task, table_row(search->identities, identity));
        int r = table_intern(tally->owners, &key, &task->owner);

        if (r < 0)
            return r;
        struct owner_row *owner = table_row(tally->owners, task->owner);
        if (task->comm && (key == task->tid || key == OWNER_NAMED(task->comm)))
            owner->comm = task->comm;
        if (runs_in_given_maps(search, identity))
            owner->space = &tally->setup->maps;
    }
    return 0;
}

/* Without maps, only its name tells that a process ran --binary. If none has the name, all did. */
static void find_program(struct tally *tally)
{
    const char *program = path_basename(tally->setup->options->binary ?: "");
    bool found = false;

    TABLE_FOREACH (tally->owners, id) {
        struct owner_row *owner = table_row(tally->owners, id);

        owner->runs_program =
            owner->comm && strncmp(profile_text(tally->profile, owner->comm), program, COMM_LENGTH) == 0;
        found |= owner->runs_program;
    }
    for (uint32_t id = 1; !found && id <= table_count(tally->owners); id++)
        ((struct owner_row *)table_row(tally->owners, id))->runs_program = true;
}

static void assign_spaces(struct tally *tally)
{
    const struct address_space *maps = &tally->setup->maps;
    bool maps_used = false;

    TABLE_FOREACH (tally->owners, id) {
        struct owner_row *owner = table_row(tally->owners, id);

        if (maps->count && table_count(tally->owners) == 1)
            owner->space = maps;
        maps_used |= owner->space == maps;
        owner->space = owner->space ?: recorded_space(tally, owner->key);
        if (!owner->comm && owner->space && owner->space->program)
            owner->comm = profile_stringf(tally->profile, "%.*s", COMM_LENGTH,
                                          path_basename(profile_text(tally->profile, owner->space->program)));
    }
    if (maps->count && !maps_used && table_count(tally->counts))
        profile_add_note(tally->profile,
                         "No recorded process ran in the mappings of --maps, so it was not used.");
}

static void explain(const struct owner_search *search)
{
    struct tally *tally = search->tally;

    if (search->joined)
        profile_add_note(tally->profile,
                         "The recording has no process IDs: a thread was joined to the process "
                         "whose mappings hold its instructions.");
    if (search->alone > 1)
        profile_add_note(tally->profile,
                         "Threads whose process the recording does not tell are each shown as a process.");
    if (table_find(tally->owners, &(int64_t){OWNER_VM}))
        profile_add_note(tally->profile,
                         "vCPU threads whose process the recording does not tell are shown as one VM.");
}

int tally_find_owners(struct tally *tally)
{
    AUTO(table_free) struct table *identities = NULL;
    AUTO(table_free) struct table *matches = NULL;

    if (table_new(sizeof(struct identity), offsetof(struct identity, pid), UINT32_MAX, &identities) < 0 ||
        table_new(sizeof(struct match), offsetof(struct match, faults), UINT32_MAX, &matches) < 0)
        return -ENOMEM;

    struct owner_search search = {.tally = tally, .identities = identities, .matches = matches};
    int r = list_identities(&search);
    if (r >= 0 && !tally->traits.one_process)
        r = count_matches(&search);
    if (r < 0)
        return r;
    choose_spaces(&search);
    join_given_maps(&search);
    r = assign_owners(&search);
    if (r < 0)
        return r;
    assign_spaces(tally);
    find_program(tally);
    explain(&search);
    return 0;
}
