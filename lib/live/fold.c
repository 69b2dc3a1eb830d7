/* Makes a fold's plan, which fold_plan.h describes, and copies the profile by it. */
#include "fold_plan.h"

#include "base/clock.h"
#include "model/programs.h"

#include <errno.h>

#define AIM 0.9 /* of the target, since sizes are worked out only roughly */
#define MAX_ROUNDS 6
#define BUSY_PROGRAMS 32
#define BYTES_FOR_A_STACK 8192 /* with its names */
#define BYTES_FOR_A_SITE 1024
/* What the roots hold cannot be folded, and must not cost everyone all their detail. */
#define LEAST_SHARE_BESIDE_ROOTS 0.25

static void plan_release(struct plan *plan)
{
    free(plan->owners);
    free(plan->section_counts);
    free(plan->kept_censuses);
    free(plan->owner_of_process);
    free(plan->sole_owners);
    stand_ins_release(&plan->stand_ins);
    for (int detail = 0; detail < DETAIL_COUNT; detail++)
        free(plan->folded_from[detail]);
    for (int table = 0; table < TABLE_COUNT; table++)
        free(plan->new_ids[table]);
    for (size_t i = 0; i < ARRAY_SIZE(plan->marks); i++)
        buffer_release(&plan->marks[i]);
}

static int find_owners(struct plan *plan)
{
    size_t count = (size_t)plan->counts[TABLE_PROCESSES] + 1;
    AUTO_FREE uint32_t *programs = programs_of_processes(plan->profile);
    AUTO_FREE uint32_t *exited =
        calloc(count, sizeof(*exited)); /* by program: the owner of its exited runs */

    plan->owners = calloc(count, sizeof(*plan->owners));
    plan->owner_of_process = calloc(count, sizeof(*plan->owner_of_process));
    if (!programs || !exited || !plan->owners || !plan->owner_of_process)
        return -ENOMEM;
    plan->owners[plan->owner_count++].is_measured = true;
    for (uint32_t id = 1; id < count; id++) {
        const struct process_row *process = profile_process(plan->profile, id);
        bool is_live = !process->exited_ns && !process->stand_in;
        uint32_t owner = is_live || !exited[programs[id]] ? plan->owner_count++ : exited[programs[id]];

        if (!is_live)
            exited[programs[id]] = owner;
        plan->owner_of_process[id] = owner;
        plan->owners[owner] =
            (struct owner){.program = programs[id], .is_live = is_live, .is_measured = true};
    }
    return 0;
}

/* A function of a library or the kernel would pass for the program's own without its file. */
static bool may_be_program(const struct profile *profile, const struct object_row *object)
{
    return object->path && object->kind == OBJECT_FILE && !strstr(profile_text(profile, object->path), ".so");
}

static int tally_faults(struct plan *plan)
{
    plan->sole_owners = calloc((size_t)plan->counts[TABLE_OBJECTS] + 1, sizeof(*plan->sole_owners));
    if (!plan->sole_owners)
        return -ENOMEM;
    for (uint32_t id = 0; id <= plan->counts[TABLE_OBJECTS]; id++)
        if (!may_be_program(plan->profile, profile_object(plan->profile, id)))
            plan->sole_owners[id] = SHARED_CODE;
    PROFILE_FOREACH (plan->profile, TABLE_FAULTS, id) {
        const struct fault_row *fault = profile_fault(plan->profile, id);
        struct owner *owner = owner_of_thread(plan, fault->thread);
        uint32_t *sole = sole_owner_of_code(plan, fault->frame), number = owner - plan->owners + 1;

        owner->faults += fault->count;
        *sole = !*sole || *sole == number ? number : SHARED_CODE;
    }
    return 0;
}

static int compare_by_faults(const void *left, const void *right)
{
    const struct owner *a = *(const struct owner *const *)left, *b = *(const struct owner *const *)right;

    return (a->faults < b->faults) - (a->faults > b->faults) ?: (a < b) - (a > b);
}

static int find_classes(struct plan *plan)
{
    AUTO_FREE struct owner **programs = calloc(plan->owner_count, sizeof(*programs));
    size_t count = 0;

    if (!programs)
        return -ENOMEM;
    for (struct owner *owner = plan->owners; owner < plan->owners + plan->owner_count; owner++) {
        owner->class = owner->is_live ? CLASS_LIVE : CLASS_NAMELESS;
        if (!owner->is_live && profile_process(plan->profile, owner->program)->comm)
            programs[count++] = owner;
    }
    qsort(programs, count, sizeof(*programs), compare_by_faults);
    for (size_t i = 0; i < count; i++)
        programs[i]->class = i < BUSY_PROGRAMS ? CLASS_BUSY_PROGRAMS : CLASS_OTHER_PROGRAMS;
    return 0;
}

static int plan_init(struct plan *plan)
{
    static const enum table_id renumbered[] = {TABLE_THREADS, TABLE_MAPPINGS, TABLE_RELEASES};

    for (int table = 0; table < TABLE_COUNT; table++)
        plan->counts[table] = profile_count(plan->profile, table);
    for (size_t i = 0; i < ARRAY_SIZE(renumbered); i++) {
        plan->new_ids[renumbered[i]] = calloc(plan->counts[renumbered[i]] + 1, sizeof(uint32_t));
        if (!plan->new_ids[renumbered[i]])
            return -ENOMEM;
    }
    plan->section_counts = calloc(plan->counts[TABLE_OBJECTS] + 1, sizeof(*plan->section_counts));
    if (!plan->section_counts)
        return -ENOMEM;
    PROFILE_FOREACH (plan->profile, TABLE_SECTIONS, id)
        plan->section_counts[profile_section(plan->profile, id)->object]++;
    return find_owners(plan) ?: tally_faults(plan) ?: find_classes(plan) ?: fold_order_lists(plan);
}

static double owned_bytes(const struct plan *plan)
{
    double bytes = plan->nameless_bytes;

    for (uint32_t id = 0; id < plan->owner_count; id++)
        bytes += plan->owners[id].bytes;
    return bytes;
}

static bool fits(const struct owner *owner, double share)
{
    return owner->bytes <= share + 1; /* Shares are rounded. */
}

static double useful_share(const struct owner *owner)
{
    return owner->class == CLASS_OTHER_PROGRAMS ? BYTES_FOR_A_SITE : BYTES_FOR_A_STACK;
}

/* Shares too small to be useful are pooled. Half goes to the busiest owners, and half is left for totals. */
static int find_shares(const struct plan *plan, double budget, double *shares)
{
    AUTO_FREE double *needs = calloc(plan->owner_count, sizeof(*needs));
    AUTO_FREE const struct owner **cut = calloc(plan->owner_count, sizeof(*cut));
    size_t count = 0;
    double room = 0;

    if (!needs || !cut)
        return -ENOMEM;
    for (uint32_t id = 0; id < plan->owner_count; id++)
        needs[id] = plan->owners[id].bytes;
    if (fold_share_out(plan, needs, budget, shares) < 0)
        return -ENOMEM;
    for (uint32_t id = 1; id < plan->owner_count; id++) {
        if (!fits(&plan->owners[id], shares[id]) && shares[id] < useful_share(&plan->owners[id]) / 2) {
            cut[count++] = &plan->owners[id];
            room += shares[id] / 2;
        }
    }
    qsort(cut, count, sizeof(*cut), compare_by_faults);
    for (size_t i = 0; i < count; i++) {
        double *share = &shares[cut[i] - plan->owners];

        *share = MIN(MIN(cut[i]->bytes, useful_share(cut[i])), count > 1 ? room : *share);
        room -= *share;
    }
    return 0;
}

/* Level 1 is tried first, since it is usually enough. False once every level is known. */
static bool choose_levels_to_try(struct plan *plan)
{
    bool any = false;

    for (struct owner *owner = plan->owners; owner < plan->owners + plan->owner_count; owner++) {
        owner->is_measured = owner->too_low + 1 < owner->high_enough;
        owner->level = !owner->is_measured ? owner->high_enough
                       : owner->too_low    ? (owner->too_low + owner->high_enough) / 2
                                           : 1;
        any |= owner->is_measured;
    }
    return any;
}

/* A binary search, for all the owners that are over their share at once. */
static int find_levels(struct plan *plan, double budget)
{
    AUTO_FREE double *shares = calloc(plan->owner_count, sizeof(*shares));
    int r = shares ? find_shares(plan, budget, shares) : -ENOMEM, tries = 0;

    if (r < 0)
        return r;
    for (uint32_t id = 0; id < plan->owner_count; id++) {
        struct owner *owner = &plan->owners[id];

        owner->is_measured = !fits(owner, shares[id]);
        owner->is_crowded =
            budget > 0 && owner->class == CLASS_OTHER_PROGRAMS && shares[id] < BYTES_FOR_A_STACK;
        owner->high_enough = owner->is_measured ? LAST_LEVEL : 0;
        owner->most_bytes = shares[id] + 1; /* It does not matter by how much a level is too low. */
    }
    r = fold_order_details(plan);
    for (; r == 0 && choose_levels_to_try(plan); tries++) {
        r = fold_measure(plan);
        for (uint32_t id = 0; id < plan->owner_count; id++) {
            struct owner *owner = &plan->owners[id];

            if (owner->is_measured)
                *(fits(owner, shares[id]) ? &owner->high_enough : &owner->too_low) = owner->level;
        }
    }
    if (r < 0 || tries <= 1)
        return r;
    /* A copy cannot add rows, so the last measure must be at the final levels, to add their stand-ins. */
    for (uint32_t id = 0; id < plan->owner_count; id++) {
        plan->owners[id].is_measured = plan->owners[id].level;
        plan->owners[id].most_bytes = 0;
    }
    return fold_measure(plan);
}

static bool keep_row(void *plan, enum table_id table, uint32_t id, void *row)
{
    return fold_row(plan, table, id, row);
}

static void count_dropped_pages(struct plan *plan, struct profile *to)
{
    PROFILE_FOREACH (plan->profile, TABLE_PAGES, id) {
        struct page_row page = *profile_page(plan->profile, id);
        struct loss_row loss = {page.span.first_ns - page.span.first_ns % MINUTE, LOSS_PAGES, page.span,
                                page.count};

        if (!fold_row(plan, TABLE_PAGES, id, &page) && fold_row(plan, TABLE_LOSSES, 0, &loss))
            profile_put_loss(to, &loss);
    }
}

/* `*budget` is for everything. It becomes what the plan expects, if that is less. */
static int fold_once(struct profile **profile, const struct fold *fold, double *budget)
{
    __attribute__((cleanup(plan_release))) struct plan plan = {
        .profile = *profile, .fold = fold, .stand_ins.profile = *profile};
    AUTO(profile_free) struct profile *smaller = NULL;
    int earlier_error = profile_error(*profile);
    double held = 0;
    int r = plan_init(&plan) ?: fold_choose_censuses(&plan) ?: fold_measure_roots(&plan, &held) ?: fold_measure(&plan);
    double least = held > 0 ? LEAST_SHARE_BESIDE_ROOTS * (double)fold->target_bytes : 0;

    if (r == 0 && owned_bytes(&plan) > MAX(*budget - held, least))
        r = find_levels(&plan, MAX(*budget - held, least));
    r = r ?: (earlier_error ? 0 : profile_error(*profile)) ?: profile_new(&smaller);
    if (r < 0)
        return r;
    fold_move_sums(&plan);
    count_dropped_pages(&plan, smaller);

    AUTO_FREE bool *without_sections = fold_find_unneeded_sections(&plan);
    r = profile_copy_by_id(smaller, *profile, &(struct id_selector){keep_row, &plan, without_sections},
                           &(struct row_roots){fold_visit_roots, &plan});
    if (r < 0)
        return r;
    profile_free(*profile);
    *profile = TAKE(smaller);
    *budget = *budget - held <= least ? 0 : MIN(*budget, held + owned_bytes(&plan));
    return 0;
}

int profile_fold(struct profile **profile, const struct fold *fold)
{
    double aim = AIM * (double)fold->target_bytes, budget = aim;

    /* One round is the rule. Each further one takes off what the last left over. */
    for (int round = 0; round < MAX_ROUNDS; round++) {
        int r = fold_once(profile, fold, &budget);

        if (r < 0 || budget <= 0 || profile_bytes(*profile) <= fold->target_bytes)
            return r;
        budget -= (double)profile_bytes(*profile) - aim;
    }
    return 0;
}
