/* The counting step. */
#include "recordings/tally/tally_private.h"

#include <errno.h>

#define FIRST_BUCKET_WIDTH MILLISECOND
#define MAX_LOG_BYTES ((size_t)16 << 30)

int tally_new(struct profile *profile, const struct tally_setup *setup, struct tally_traits traits,
              struct tally **out)
{
    AUTO(tally_free) struct tally *tally = calloc(1, sizeof(*tally));
    const struct query *query = setup->options->query;

    if (!tally)
        return -ENOMEM;
    tally->profile = profile;
    tally->setup = setup;
    tally->traits = traits;
    tally->span = (struct span){INT64_MAX, INT64_MIN};
    tally->log.limit = MAX_LOG_BYTES;
    if (query && query_groups_by(query, KEY_TIME)) {
        tally->bucket_width_ns = query_interval_ns(query);
    } else if (setup->options->keep_timeline) {
        tally->bucket_width_ns = FIRST_BUCKET_WIDTH;
        tally->may_widen_buckets = true;
    }
    tally->hints = calloc((size_t)1 << COUNT_HINT_BITS, sizeof(*tally->hints));
    if (!tally->hints || TABLE_OF(struct task_row, vcpu_plus_one, &tally->tasks) < 0 ||
        TABLE_OF(struct owner_row, space, &tally->owners) < 0 ||
        TABLE_OF(struct count_row, span, &tally->counts) < 0 ||
        TABLE_OF(struct touched_page, mapping_name, &tally->pages) < 0 ||
        TABLE_OF(struct load_address, address, &tally->load_addresses) < 0 ||
        table_new(sizeof(struct chain_row), sizeof(struct chain_row), UINT32_MAX, &tally->chains) < 0 ||
        table_new(sizeof(uint64_t[2]), sizeof(uint64_t[2]), UINT32_MAX, &tally->samplers) < 0)
        return -ENOMEM;
    *out = TAKE(tally);
    return 0;
}

void tally_free(struct tally *tally)
{
    if (!tally)
        return;
    struct table *tables[] = {tally->tasks, tally->owners,   tally->counts,        tally->chains,
                              tally->pages, tally->samplers, tally->load_addresses};
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
        table_free(tables[i]);
    for (size_t i = 0; i < tally_space_count(tally); i++)
        address_space_release(tally_space(tally, i));
    buffer_release(&tally->spaces);
    buffer_release(&tally->boundaries);
    buffer_release(&tally->log);
    free(tally->hints);
    free(tally);
}

struct profile *tally_profile(const struct tally *tally)
{
    return tally->profile;
}

void tally_set_host(struct tally *tally, struct slice host)
{
    tally->host = host.size ? profile_string_sized(tally->profile, host.text, host.size) : 0;
}

void tally_set_untimed(struct tally *tally)
{
    tally->untimed = true;
}

void tally_set_page_size(struct tally *tally, uint32_t size)
{
    tally->page_size = size;
}

struct span tally_span(const struct tally *tally)
{
    return tally->span;
}

static uint32_t intern(struct tally *tally, struct table *table, const void *key)
{
    uint32_t id = 0;
    int r = table_intern(table, key, &id);

    if (r < 0)
        tally->error = r;
    return id;
}

static uint32_t task_id(struct tally *tally, const struct task *task)
{
    struct cached_task *cached = &tally->task_cache[(uint32_t)task->tid % TASK_CACHE_SIZE];

    if (cached->id && cached->tid == task->tid && cached->tgid == task->tgid &&
        slice_equal((struct slice){cached->comm, cached->comm_size}, task->comm))
        return cached->id;

    struct task_row key = {.tid = task->tid, .tgid = task->tgid};
    if (task->comm.size)
        key.comm = profile_string_sized(tally->profile, task->comm.text, task->comm.size);
    uint32_t id = intern(tally, tally->tasks, &key);
    if (task->comm.size <= sizeof(cached->comm)) {
        *cached = (struct cached_task){task->tid, task->tgid, id, (uint32_t)task->comm.size, ""};
        memcpy(cached->comm, task->comm.text ?: "", task->comm.size);
    }
    return id;
}

static bool in_window(const struct tally *tally, int64_t time_ns)
{
    return time_ns >= tally->setup->since_ns && time_ns <= tally->setup->until_ns;
}

static void flush_loss(struct tally *tally)
{
    struct count_row row = {.what = COUNTED_LOSS};

    if (tally->pending_loss && in_window(tally, tally->last_ns))
        tally_add_count(tally, &row, tally->last_ns, tally->pending_loss);
    tally->pending_loss = 0;
}

void tally_flush(struct tally *tally)
{
    flush_loss(tally);
    tally_add_queued_counts(tally);
}

static void note_time(struct tally *tally, int64_t time_ns)
{
    tally->span.first_ns = MIN(tally->span.first_ns, time_ns);
    tally->span.last_ns = MAX(tally->span.last_ns, time_ns);
    tally->last_ns = time_ns;
    if (tally->pending_loss)
        flush_loss(tally);
}

void tally_event(struct tally *tally, int64_t time_ns, const struct task *task)
{
    note_time(tally, time_ns);
    if (task && task->tid == task->tgid)
        task_id(tally, task);
}

void tally_lost(struct tally *tally, uint64_t count)
{
    if (count == 0)
        profile_add_note(tally->profile,
                         "The recording has gaps of unknown size; each counts as one lost event.");
    if (__builtin_add_overflow(tally->pending_loss, MAX(count, 1), &tally->pending_loss))
        tally->pending_loss = UINT64_MAX;
    tally->losses++;
}

static void count_page(struct tally *tally, uint32_t task, const struct fault *fault)
{
    struct touched_page key = {
        .address = fault->address - fault->address % (tally->page_size ?: 4096),
        .task = task,
        .counter = fault->counter,
    };
    struct touched_page *page = table_upsert(tally->pages, &key);

    if (!page) {
        tally->error = -ENOMEM;
        return;
    }
    page->mapping_name = fault->mapping_name;
    merge_counts(&page->span, &page->count, (struct span){fault->time_ns, fault->time_ns}, fault->weight);
}

void tally_fault(struct tally *tally, const struct fault *fault)
{
    uint32_t task = task_id(tally, &fault->task);

    note_time(tally, fault->time_ns);
    tally->has_faults = true;
    tally->counted[fault->counter] += fault->weight;
    if (!in_window(tally, fault->time_ns) || fault->weight == 0)
        return;
    struct count_row row = {
        .site = fault->site,
        .task = task,
        .chain = fault->chain,
        .segment = fault->has_address ? tally_segment_of(tally, fault->address) : 0,
        .what = COUNTED_FAULT,
        .kind = fault->kind,
        .mode = fault->mode,
        .severity = fault->severity,
        .counter = fault->counter,
    };
    if (fault->mapping_name && !tally->setup->maps.count)
        row.segment = SEGMENT_NAMED | fault->mapping_name;
    tally_add_count(tally, &row, fault->time_ns, fault->weight);
    if (fault->has_address && tally->setup->options->keep_pages)
        count_page(tally, task, fault);
}

void tally_hypercall(struct tally *tally, int64_t time_ns, const struct task *task, enum hypercall_abi abi,
                     uint64_t nr, const uint64_t arguments[4])
{
    struct count_row row = {
        .site.address = nr, .task = task_id(tally, task), .what = COUNTED_HYPERCALL, .kind = abi};
    struct task_row *caller = tally_task_row(tally, row.task);

    note_time(tally, time_ns);
    if (!row.task || !in_window(tally, time_ns))
        return;
    struct hypercall_log_row call = {
        .time_ns = time_ns,
        .thread = row.task,
        .nr = nr,
        .abi = abi,
        .after_loss = caller->losses_seen != tally->losses,
    };
    caller->is_vcpu = true;
    caller->losses_seen = tally->losses;
    if (!tally->setup->options->keep_hypercall_log) {
        tally_add_count(tally, &row, time_ns, 1);
        return;
    }
    memcpy(call.arguments, arguments, sizeof(call.arguments));
    if (buffer_append(&tally->log, &call, sizeof(call)) < 0)
        tally->error = tally->log.error;
}

void tally_guest_fault(struct tally *tally, int64_t time_ns, const struct task *task, uint64_t address)
{
    struct count_row row = {
        .site.address = address - address % GUEST_REGION_SIZE,
        .task = task_id(tally, task),
        .what = COUNTED_GUEST_FAULT,
    };

    note_time(tally, time_ns);
    if (!row.task || !in_window(tally, time_ns))
        return;
    tally_task_row(tally, row.task)->is_vcpu = true;
    tally_add_count(tally, &row, time_ns, 1);
}

void tally_set_vcpu(struct tally *tally, const struct task *task, uint32_t vcpu)
{
    uint32_t id = task_id(tally, task);

    if (id)
        tally_task_row(tally, id)->vcpu_plus_one = vcpu + 1;
}

uint32_t tally_symbol(struct tally *tally, struct slice function, uint32_t inlined_into)
{
    struct symbol_row symbol = {
        .function =
            profile_string_sized(tally->profile, function.text, MIN(function.size, PROFILE_MAX_TEXT / 4)),
        .inlined_into = inlined_into,
    };

    return profile_put_symbol(tally->profile, &symbol);
}

uint32_t tally_chain(struct tally *tally, const struct site *sites, size_t count)
{
    uint32_t chain = 0;

    for (size_t i = count; i > 0; i--)
        chain = intern(tally, tally->chains, &(struct chain_row){sites[i - 1], chain});
    return chain;
}

void tally_set_sampler(struct tally *tally, uint64_t handler, uint64_t trampoline)
{
    intern(tally, tally->samplers, (uint64_t[2]){handler, trampoline});
}

void tally_set_load_address(struct tally *tally, const struct task *task, text_id object, uint64_t address)
{
    struct load_address *row =
        table_upsert(tally->load_addresses, &(struct load_address){task->tid, object, 0});

    if (row)
        row->address = address;
    else
        tally->error = -ENOMEM;
}
