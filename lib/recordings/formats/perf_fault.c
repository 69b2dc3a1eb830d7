#include "recordings/formats/perf_fault.h"

#include "recordings/formats/format.h"

#define KERNEL_START (UINT64_C(1) << 63)
#define LARGEST_OFFSET (UINT64_C(1) << 32)

static text_id text_of(const struct perf_fault *fault, struct slice text)
{
    return text.size ? profile_string_sized(tally_profile(fault->tally), text.text,
                                            MIN(text.size, PROFILE_MAX_TEXT / 4))
                     : 0;
}

static bool is_kernel_object(struct slice object)
{
    const char *slash = object.size ? memrchr(object.text, '/', object.size) : NULL;
    struct slice name = slash ? slice_between(slash + 1, slice_end(object)) : object;

    return name.size >= 4 &&
           (starts_with(name.text, "[kernel.") || starts_with(name.text, "vmlinux") ||
            starts_with(slice_end(name) - 3, ".ko") || memmem(name.text, name.size, ".ko.", 4));
}

/* Some versions of perf, such as 6.1, give file offsets in a chain. Others, such as 6.12, give addresses. */
static struct named_frame name_frame(struct perf_fault *fault, const struct perf_frame *frame, bool in_chain)
{
    struct named_frame named = {
        {.address = frame->address}, text_of(fault, frame->function), 0, frame->inlined};

    if (frame->address >= KERNEL_START || is_kernel_object(frame->object)) {
        named.site.flags = SITE_KERNEL;
        return named;
    }
    named.site.object = text_of(fault, frame->object);
    if (!in_chain || !named.site.object || *frame->object.text != '/' ||
        starts_with(frame->object.text, "/tmp/perf-"))
        return named;
    fault->chains_have_addresses |= frame->address >= LARGEST_OFFSET;
    named.site.flags = SITE_OFFSET;
    return named;
}

static void start(struct perf_fault *fault, const struct perf_sample *sample, enum known_event type,
                  enum fault_counter counter)
{
    struct slice comm = sample->event.task.comm;

    fault->fault = fault_of_event(&sample->event, type);
    fault->fault.task.comm.size = MIN(comm.size, sizeof(fault->comm));
    fault->fault.task.comm.text = memcpy(fault->comm, comm.text ?: "", fault->fault.task.comm.size);
    fault->fault.weight = sample->period;
    fault->fault.counter = counter;
    fault->instruction = (struct named_frame){0};
    fault->count = 0;
    fault->pending = true;
    if (sample->period > 1)
        profile_add_note(
            tally_profile(fault->tally),
            "perf sampled these faults: counts are estimates, weighted by each sample's period.");
}

bool perf_fault_start_tracepoint(struct perf_fault *fault, const struct perf_sample *sample,
                                 enum known_event type)
{
    start(fault, sample, type, COUNTER_TRACEPOINT);
    fault->pending = fault_from_payload(fault->tally, sample->event.payload, &fault->fault);
    return fault->pending;
}

void perf_fault_start_software(struct perf_fault *fault, const struct perf_sample *sample, const char *line,
                               uint8_t severity)
{
    struct perf_frame data, instruction;

    start(fault, sample, EVENT_USER_FAULT, severity ? COUNTER_BY_SEVERITY : COUNTER_ALL_FAULTS);
    fault->fault.mode = slice_is(sample->modifiers, "u") ? MODE_USER : sample->mode;
    fault->fault.severity = severity;
    perf_parse_addresses(line, sample->event.payload, &data, &instruction);
    fault->instruction = name_frame(fault, &instruction, false);
    fault->fault.address = data.address;
    fault->fault.has_address = data.address != 0;
    fault->fault.mapping_name = text_of(fault, data.object);
    if (!sample->has_period)
        profile_add_note(tally_profile(fault->tally),
                         "The text has no period column, so each sample counts as one fault. That is right "
                         "only after `perf record -c 1`; otherwise add `-F +period` to `perf script`.");
}

bool perf_fault_add_frame(struct perf_fault *fault, const struct perf_frame *frame)
{
    if (!fault->pending || !frame->address || frame->address == UINT64_MAX)
        return true;
    if (fault->count == ARRAY_SIZE(fault->frames))
        return false;
    /* With a chain, the sample's own line has no instruction: what looked like one was the data address. */
    if (!fault->fault.has_address && fault->instruction.site.address) {
        fault->fault.address = fault->instruction.site.address;
        fault->fault.has_address = true;
        fault->fault.mapping_name = fault->instruction.site.object;
    }
    fault->frames[fault->count++] = name_frame(fault, frame, true);
    return true;
}

void perf_fault_add_source(struct perf_fault *fault, struct slice source, bool inlined)
{
    struct named_frame *frame = fault->count ? &fault->frames[fault->count - 1] : &fault->instruction;

    if (!fault->pending || frame->source)
        return;
    frame->source = text_of(fault, source);
    frame->inlined |= inlined;
}

/* One instruction: the functions inlined there, innermost first, and then the one that holds them. */
static struct site site_of(const struct perf_fault *fault, const struct named_frame *frames, size_t count)
{
    struct site site = frames[count - 1].site;

    for (size_t i = count; i-- > 0;) {
        struct symbol_row symbol = {frames[i].function, frames[i].source, site.symbol};

        if (symbol.function || symbol.source)
            site.symbol = profile_put_symbol(tally_profile(fault->tally), &symbol);
    }
    /* An offset into vmlinux is no address. */
    if (site.flags & SITE_KERNEL && site.address < LARGEST_OFFSET && site.symbol)
        site.address = 0;
    return site;
}

/* perf can print an inlined frame without the one that holds it, and then never tells its object. */
static size_t join_inlined(const struct perf_fault *fault, struct site *sites)
{
    const struct named_frame *frames = fault->frames;
    size_t count = 0;

    for (size_t first = 0, last = 0; last < fault->count; last++) {
        if (frames[last].inlined && last + 1 < fault->count &&
            frames[last + 1].site.address == frames[last].site.address)
            continue;
        sites[count++] = site_of(fault, frames + first, last + 1 - first);
        first = last + 1;
    }
    return count;
}

static bool is_faulting_site(const struct perf_fault *fault, const struct site *site)
{
    const struct profile *profile = tally_profile(fault->tally);
    const struct site *traced = &fault->fault.site;

    if (fault->fault.mode == MODE_USER)
        return !(site->flags & SITE_KERNEL);
    return traced->symbol ? profile_symbol(profile, site->symbol)->function ==
                                profile_symbol(profile, traced->symbol)->function
                          : site->address == traced->address;
}

/* A tracepoint's chain starts with the kernel's fault handler. Returns where the faulting code is in it. */
static size_t find_traced_site(const struct perf_fault *fault, struct site *sites, size_t count)
{
    uint64_t ip = fault->fault.site.address;
    size_t first = 0;

    while (first < count && !is_faulting_site(fault, &sites[first]))
        first++;
    if (first == count || !(sites[first].flags & SITE_OFFSET) || !ip)
        return first;
    if (sites[first].address != ip) {
        tally_set_load_address(fault->tally, &fault->fault.task, sites[first].object,
                               ip - sites[first].address);
        return first;
    }
    for (size_t i = first; i < count; i++)
        sites[i].flags &= ~(uint64_t)SITE_OFFSET;
    return first;
}

/* A file and an offset in it are what --binary and --sysroot can name. */
static void place_in_file(struct perf_fault *fault, struct site *site)
{
    const struct task *task = &fault->fault.task;
    const struct perf_mapping *code =
        perf_mappings_find(&fault->mappings, task, site->address - !!(site->flags & SITE_RETURN));

    if (!code || !code->is_file || site->flags & (SITE_KERNEL | SITE_OFFSET))
        return;
    *site =
        (struct site){site->address - code->file_origin, code->name, site->symbol, site->flags | SITE_OFFSET};
    tally_set_load_address(fault->tally, task, code->name, code->file_origin);
}

static void name_mapping(struct perf_fault *fault)
{
    struct fault *found = &fault->fault;
    const struct perf_mapping *data = perf_mappings_find(&fault->mappings, &found->task, found->address);

    if (data && !found->mapping_name)
        found->mapping_name = data->name;
}

void perf_fault_finish(struct perf_fault *fault)
{
    struct site sites[ARRAY_SIZE(fault->frames)];
    struct fault *found = &fault->fault;

    if (!fault->pending)
        return;
    bool is_traced = found->counter == COUNTER_TRACEPOINT;
    size_t count = join_inlined(fault, sites);
    for (size_t i = 0; fault->chains_have_addresses && i < count; i++)
        sites[i].flags &= ~(uint64_t)SITE_OFFSET;
    size_t first = is_traced ? find_traced_site(fault, sites, count) : 0;
    /* The first user frame under kernel ones was interrupted, but after a system call it is named the same.
     */
    for (size_t i = first + 1; i < count; i++)
        sites[i].flags |= SITE_RETURN;
    for (size_t i = first; i < count; i++)
        place_in_file(fault, &sites[i]);
    if (first < count) {
        found->site = sites[first];
        found->chain = tally_chain(fault->tally, sites + first, count - first);
    } else if (!is_traced) {
        found->site = site_of(fault, &fault->instruction, 1);
    }
    if (!found->mode && (found->site.address || found->site.symbol))
        found->mode = found->site.flags & SITE_KERNEL ? MODE_KERNEL : MODE_USER;
    if (!found->chain)
        place_in_file(fault, &found->site);
    name_mapping(fault);
    tally_fault(fault->tally, found);
    fault->pending = false;
}
