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
    uint64_t best_votes;
    uint32_t best_space;
    bool tied;
};

/* How many of a thread's faults came from code in a space. */
struct vote {
    uint32_t identity;
    uint32_t space;
    /* end of key */
    uint64_t faults;
};

struct election {
    struct tally *tally;
    struct table *identities;
    struct table *votes;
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

static int list_identities(struct election *election)
{
    struct tally *tally = election->tally;

    TABLE_FOREACH (tally->tasks, id) {
        const struct task_row *task = tally_task_row(tally, id);
        struct identity *identity = table_upsert(election->identities, &task->tid);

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

static int cast_vote(struct election *election, struct vote key, const struct count_row *row)
{
    const struct tally *tally = election->tally;
    const struct address_space *space =
        key.space == GIVEN_MAPS ? &tally->setup->maps : tally_space(tally, key.space);

    if (!address_space_find(space, row->site.address))
        return 0;
    struct vote *vote = table_upsert(election->votes, &key);
    if (!vote)
        return -ENOMEM;
    vote->faults += row->count;
    return 0;
}

static int cast_votes(struct election *election)
{
    struct tally *tally = election->tally;
    int r = 0;

    for (uint32_t id = 1; r >= 0 && id <= table_count(tally->counts); id++) {
        const struct count_row *row = table_row(tally->counts, id);

        if (row->what != COUNTED_FAULT || !row->site.address ||
            (row->site.flags & (SITE_KERNEL | SITE_OFFSET)))
            continue;
        uint32_t voter = table_find(election->identities, &tally_task_row(tally, row->task)->tid);
        struct identity *identity = table_row(election->identities, voter);
        identity->faults += row->count;
        r = cast_vote(election, (struct vote){voter, GIVEN_MAPS, 0}, row);
        for (uint32_t space = 0; r >= 0 && !identity->pid && space < tally_space_count(tally); space++)
            r = cast_vote(election, (struct vote){voter, space, 0}, row);
    }
    return r;
}

/* A space is a thread's if it holds most of its faulting code, and more of it than any other does. */
static void count_votes(struct election *election)
{
    TABLE_FOREACH (election->votes, id) {
        const struct vote *vote = table_row(election->votes, id);
        struct identity *identity = table_row(election->identities, vote->identity);

        if (vote->space == GIVEN_MAPS || vote->faults <= identity->faults / 2 ||
            vote->faults < identity->best_votes)
            continue;
        identity->tied = vote->faults == identity->best_votes;
        identity->best_votes = vote->faults;
        identity->best_space = vote->space;
    }
    TABLE_FOREACH (election->identities, id) {
        struct identity *identity = table_row(election->identities, id);

        if (identity->best_votes && !identity->tied) {
            identity->pid = tally_space(election->tally, identity->best_space)->pid;
            election->joined++;
        }
    }
}

static bool runs_in_given_maps(const struct election *election, uint32_t id)
{
    const struct vote *vote = table_lookup(election->votes, &(struct vote){id, GIVEN_MAPS, 0});

    return vote && vote->faults > ((struct identity *)table_row(election->identities, id))->faults / 2;
}

/* A copy of maps names no process. Without TGIDs, its threads go under the lowest of their IDs. */
static void join_given_maps(struct election *election)
{
    int32_t lowest_pid = INT32_MAX, lowest_tid = INT32_MAX;

    TABLE_FOREACH (election->identities, id) {
        const struct identity *identity = table_row(election->identities, id);

        if (runs_in_given_maps(election, id)) {
            lowest_pid = MIN(lowest_pid, identity->pid ?: INT32_MAX);
            lowest_tid = MIN(lowest_tid, identity->tid);
        }
    }
    election->maps_pid = lowest_pid != INT32_MAX ? lowest_pid : lowest_tid;
    TABLE_FOREACH (election->identities, id) {
        struct identity *identity = table_row(election->identities, id);

        if (!identity->pid && runs_in_given_maps(election, id)) {
            identity->pid = election->maps_pid;
            election->joined += identity->tid != identity->pid;
        }
    }
}

static int64_t owner_key(struct election *election, const struct task_row *task,
                         const struct identity *identity)
{
    if (task->tgid > 0)
        return task->tgid;
    if (election->tally->traits.one_process)
        return OWNER_UNKNOWN;
    if (identity->pid)
        return identity->pid;
    if (identity->is_vcpu)
        return OWNER_VM;
    if (task->tid == UNKNOWN_ID && task->comm)
        return OWNER_NAMED(task->comm);
    election->alone++;
    return task->tid;
}

static int assign_owners(struct election *election)
{
    struct tally *tally = election->tally;

    TABLE_FOREACH (tally->tasks, id) {
        struct task_row *task = tally_task_row(tally, id);
        uint32_t identity = table_find(election->identities, &task->tid);
        int64_t key = owner_key(election, task, table_row(election->identities, identity));
        int r = table_intern(tally->owners, &key, &task->owner);

        if (r < 0)
            return r;
        struct owner_row *owner = table_row(tally->owners, task->owner);
        if (task->comm && (key == task->tid || key == OWNER_NAMED(task->comm)))
            owner->comm = task->comm;
        if (runs_in_given_maps(election, identity))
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

static void explain(const struct election *election)
{
    struct tally *tally = election->tally;

    if (election->joined)
        profile_add_note(tally->profile,
                         "The recording has no process IDs: a thread was joined to the process "
                         "whose mappings hold its instructions.");
    if (election->alone > 1)
        profile_add_note(tally->profile,
                         "Threads whose process the recording does not tell are each shown as a process.");
    if (table_find(tally->owners, &(int64_t){OWNER_VM}))
        profile_add_note(tally->profile,
                         "vCPU threads whose process the recording does not tell are shown as one VM.");
}

int tally_find_owners(struct tally *tally)
{
    AUTO(table_free) struct table *identities = NULL;
    AUTO(table_free) struct table *votes = NULL;

    if (table_new(sizeof(struct identity), offsetof(struct identity, pid), UINT32_MAX, &identities) < 0 ||
        table_new(sizeof(struct vote), offsetof(struct vote, faults), UINT32_MAX, &votes) < 0)
        return -ENOMEM;

    struct election election = {.tally = tally, .identities = identities, .votes = votes};
    int r = list_identities(&election);
    if (r >= 0 && !tally->traits.one_process)
        r = cast_votes(&election);
    if (r < 0)
        return r;
    count_votes(&election);
    join_given_maps(&election);
    r = assign_owners(&election);
    if (r < 0)
        return r;
    assign_spaces(tally);
    find_program(tally);
    explain(&election);
    return 0;
}
