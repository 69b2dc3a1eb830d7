/* Finds out from an `strace -i` log which code made each mapping. */
#include "recordings/tally/address_space.h"

#define PAGE 4096

struct call {
    int32_t tid;
    uint64_t caller;
    struct slice name;
    bool resumed;
    const char *rest;
};

/* Before the call may stand, in this order: "[pid N]" or a PID, times, a system call number, the address. */
static bool parse_call(const char *line, struct call *call)
{
    const char *at = skip_blanks(line);

    if (scan_text(&at, "[pid")) {
        at = skip_blanks(at);
        if (!scan_id(&at, &call->tid))
            return false;
    } else {
        scan_id(&at, &call->tid);
        call->tid = is_blank(*at) ? call->tid : 0;
    }
    at += strspn(at, "0123456789:.,()+] \t");
    while (scan_char(&at, '[')) {
        at = skip_blanks(at);
        if (!scan_hex(&at, &call->caller))
            call->caller = 0;
        at += strspn(at, "?");
        if (!scan_char(&at, ']'))
            return false;
        at = skip_blanks(at);
    }
    call->resumed = scan_text(&at, "<... ");
    call->rest = skip_name(at);
    call->name = slice_between(at, call->rest);
    if (starts_with(at, "+++") || starts_with(at, "---"))
        return true;
    return call->name.size && (call->resumed || *call->rest == '(');
}

static bool scan_argument(const char *at, unsigned index, uint64_t *out)
{
    for (; index > 0; index--) {
        at = strchr(at + 1, ',');
        if (!at)
            return false;
    }
    at = skip_blanks(at + 1);
    return scan_number(&at, out);
}

/* A later call replaces an earlier one's claim if it covers the region's start; neighbours merge in maps. */
static void claim_regions(struct address_space *space, uint64_t start, uint64_t size, uint64_t caller)
{
    for (size_t i = address_space_search(space, start); i < space->count; i++) {
        struct region *region = &space->regions[i];

        if (region->start >= start && region->start - start >= size)
            break;
        if (region->start >= start || !region->origin)
            region->origin = caller;
    }
}

static bool find_size(struct strace_reader *reader, const struct call *call, uint64_t *size)
{
    if (!call->resumed)
        return scan_argument(call->rest, slice_is(call->name, "mremap") ? 2 : 1, size);
    for (unsigned i = 0; i < STRACE_MAX_UNFINISHED; i++) {
        struct unfinished_call *unfinished = &reader->unfinished[i];

        if (unfinished->size && unfinished->tid == call->tid) {
            *size = unfinished->size;
            unfinished->size = 0;
            return true;
        }
    }
    *size = PAGE; /* the log began in the middle of the call */
    return true;
}

static int read_mapping_call(struct strace_reader *reader, struct lines *lines, const struct call *call)
{
    const char *result = strrchr(call->rest, '=');
    uint64_t size = 0, address = 0;

    if (!find_size(reader, call, &size))
        return lines_reject(lines, "the call has no size");
    if (ends_with(call->rest, "<unfinished ...>")) {
        reader->unfinished[reader->next_unfinished++ % STRACE_MAX_UNFINISHED] =
            (struct unfinished_call){call->tid, size};
        return 0;
    }
    if (!result)
        return lines_reject(lines, "the call has no result");
    result = skip_blanks(result + 1);
    if (call->caller && scan_number(&result, &address)) {
        claim_regions(reader->space, address, size, call->caller);
        reader->calls++;
    }
    return 0;
}

/* The heap's origin is the first call that moved its end. */
static void read_brk(struct strace_reader *reader, const struct call *call)
{
    uint64_t end = 0;

    if (call->resumed || !scan_argument(call->rest, 0, &end) || end == 0 || !call->caller)
        return;
    size_t index = address_space_search(reader->space, end - 1);
    struct region *heap = index < reader->space->count ? &reader->space->regions[index] : NULL;
    if (heap && heap->start < end && !heap->origin)
        heap->origin = call->caller;
    reader->calls++;
}

int strace_read_line(struct strace_reader *reader, struct lines *lines)
{
    const char *text = skip_blanks(lines->text);
    struct call call = {0};

    if (!*text || *text == '>' || *text == '#' || starts_with(text, "strace: "))
        return 0;
    if (!parse_call(text, &call))
        return lines_reject(lines, "it is not a line of strace");
    if (slice_is(call.name, "mmap") || slice_is(call.name, "mmap2") || slice_is(call.name, "mremap"))
        return read_mapping_call(reader, lines, &call);
    if (slice_is(call.name, "brk"))
        read_brk(reader, &call);
    return 0;
}
