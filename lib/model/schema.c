#include "model/schema.h"

/* Each list below defines ROW as its struct first. Column names are permanent: snapshots hold them. */
#define COLUMN_SINCE(version, name, field, type, merge, target) \
    { \
        name, offsetof(ROW, field), sizeof(((ROW *)0)->field), COLUMN_##type, MERGE_##merge, target, version \
    }
#define COLUMN(name, field, type, merge, target) COLUMN_SINCE(0, name, field, type, merge, target)
#define NUMBER(field, merge) COLUMN(#field, field, NUMBER, merge, 0)
#define TEXT(field, merge) COLUMN(#field, field, TEXT, merge, 0)
#define REFERENCE(field, merge, table) COLUMN(#field, field, REFERENCE, merge, TABLE_##table)
#define SPAN(field) \
    COLUMN("first_ns", field.first_ns, NUMBER, MIN, 0), COLUMN("last_ns", field.last_ns, NUMBER, MAX, 0)

/* A fault_row's columns, where its fields are reached through `in`. */
#define FAULT_NUMBER(in, field, merge) COLUMN(#field, in field, NUMBER, merge, 0)
#define FAULT_REFERENCE(in, field, table) COLUMN(#field, in field, REFERENCE, KEY, TABLE_##table)
#define FAULT_COLUMNS(in, sums) \
    FAULT_NUMBER(in, bucket_ns, KEY), FAULT_REFERENCE(in, thread, THREADS), \
        FAULT_REFERENCE(in, frame, FRAMES), FAULT_REFERENCE(in, stack, STACKS), \
        FAULT_REFERENCE(in, mapping, MAPPINGS), FAULT_REFERENCE(in, release, RELEASES), \
        FAULT_NUMBER(in, kind, KEY), FAULT_NUMBER(in, mode, KEY), FAULT_NUMBER(in, cause, KEY), \
        FAULT_NUMBER(in, severity, KEY), FAULT_NUMBER(in, wait, KEY), FAULT_NUMBER(in, latency, KEY), \
        FAULT_NUMBER(in, flags, KEY), SPAN(in span), FAULT_NUMBER(in, count, sums), \
        FAULT_NUMBER(in, time_ns, sums), FAULT_NUMBER(in, bytes, sums), \
        FAULT_NUMBER(in, release_gap_ns, sums), COLUMN_SINCE(2, "weight", in weight, NUMBER, sums, 0)

#define ROW struct source_row
static const struct column source_columns[] = {
    TEXT(name, KEY),
    TEXT(host, KEY),
    NUMBER(began_ns, KEY),
    NUMBER(ended_ns, MAX),
    NUMBER(page_size, LATEST),
    NUMBER(clock, LATEST),
    NUMBER(capture, LATEST),
    NUMBER(accesses, LATEST),
    COLUMN_SINCE(2, "features", features, NUMBER, BITS, 0),
    COLUMN_SINCE(2, "huge_pages", huge_pages, TEXT, LATEST, 0),
    COLUMN_SINCE(2, "huge_defrag", huge_defrag, TEXT, LATEST, 0),
};
#undef ROW

#define ROW struct note_row
static const struct column note_columns[] = {
    TEXT(text, KEY),
};
#undef ROW

#define ROW struct loss_row
static const struct column loss_columns[] = {
    NUMBER(bucket_ns, KEY),
    NUMBER(kind, KEY),
    SPAN(span),
    NUMBER(count, SUM),
};
#undef ROW

#define ROW struct process_row
static const struct column process_columns[] = {
    NUMBER(started_ns, KEY),
    TEXT(host, KEY),
    NUMBER(host_pid, KEY),
    TEXT(stand_in, KEY),
    NUMBER(exited_ns, LATEST),
    NUMBER(pid, LATEST),
    TEXT(comm, LATEST),
    REFERENCE(parent, LATEST, PROCESSES),
    TEXT(pid_aliases, LATEST),
    TEXT(allocator, LATEST),
    NUMBER(uid_plus_one, LATEST),
    NUMBER(protected, MAX),
    COLUMN_SINCE(2, "binary", binary, NUMBER, LATEST, 0),
    COLUMN_SINCE(2, "settings", settings, TEXT, LATEST, 0),
    COLUMN_SINCE(2, "forks", forks, NUMBER, MAX, 0),
    COLUMN_SINCE(2, "fork_ns", fork_ns, NUMBER, MAX, 0),
};
#undef ROW

#define ROW struct thread_row
static const struct column thread_columns[] = {
    REFERENCE(process, KEY, PROCESSES),
    NUMBER(host_tid, KEY),
    TEXT(name, KEY),
    TEXT(cgroup, KEY),
    COLUMN_SINCE(2, "comm", comm, TEXT, KEY, 0),
    NUMBER(tid, LATEST),
    TEXT(tid_aliases, LATEST),
};
#undef ROW

#define ROW struct object_row
static const struct column object_columns[] = {
    NUMBER(instance, KEY),
    TEXT(path, KEY),
    NUMBER(kind, KEY),
    TEXT(build_id, LATEST),
    COLUMN_SINCE(2, "unsupported_runtime", unsupported_runtime, NUMBER, LATEST, 0),
    COLUMN_SINCE(2, "size", size, NUMBER, LATEST, 0),
    COLUMN_SINCE(2, "modified_ns", modified_ns, NUMBER, LATEST, 0),
};
#undef ROW

#define ROW struct symbol_row
static const struct column symbol_columns[] = {
    TEXT(function, KEY),
    TEXT(source, KEY),
    REFERENCE(inlined_into, KEY, SYMBOLS),
};
#undef ROW

#define ROW struct place_row
static const struct column place_columns[] = {
    NUMBER(offset, KEY),     REFERENCE(object, KEY, OBJECTS),    NUMBER(is_return, KEY),
    NUMBER(address, LATEST), REFERENCE(symbol, LATEST, SYMBOLS), TEXT(instruction, LATEST),
};
#undef ROW

#define ROW struct frame_row
static const struct column frame_columns[] = {
    NUMBER(ip, KEY),
    REFERENCE(place, KEY, PLACES),
};
#undef ROW

#define ROW struct stack_row
static const struct column stack_columns[] = {
    REFERENCE(frame, KEY, FRAMES),
    REFERENCE(caller, KEY, STACKS),
    NUMBER(complete, KEY),
};
#undef ROW

#define ROW struct mapping_row
static const struct column mapping_columns[] = {
    NUMBER(anchor, KEY),
    NUMBER(first_size, KEY),
    NUMBER(file_origin, KEY),
    REFERENCE(process, KEY, PROCESSES),
    TEXT(name, KEY),
    REFERENCE(object, KEY, OBJECTS),
    REFERENCE(origin, KEY, STACKS),
    NUMBER(perms, KEY),
    NUMBER(start, MIN),
    NUMBER(end, MAX),
};
#undef ROW

#define ROW struct section_row
static const struct column section_columns[] = {
    NUMBER(offset, KEY),
    REFERENCE(object, KEY, OBJECTS),
    TEXT(name, LATEST),
    NUMBER(size, LATEST),
};
#undef ROW

#define ROW struct release_row
static const struct column release_columns[] = {
    REFERENCE(process, KEY, PROCESSES),
    REFERENCE(stack, KEY, STACKS),
    NUMBER(call, KEY),
    SPAN(span),
    NUMBER(calls, SUM),
    NUMBER(bytes, SUM),
    NUMBER(largest_bytes, MAX),
    NUMBER(time_ns, SUM),
};
#undef ROW

#define ROW struct fault_row
static const struct column fault_columns[] = {
    FAULT_COLUMNS(, SUM),
};
#undef ROW

#define ROW struct page_row
static const struct column page_columns[] = {
    NUMBER(address, KEY), REFERENCE(mapping, KEY, MAPPINGS), REFERENCE(thread, FIRST, THREADS), SPAN(span),
    NUMBER(count, SUM),
};
#undef ROW

#define ROW struct slow_fault_row
static const struct column slow_fault_columns[] = {
    NUMBER(address, KEY),
    FAULT_COLUMNS(fault., AMOUNT),
    NUMBER(wait_ns, LATEST),
    TEXT(lock_holder, LATEST),
};
#undef ROW

#define ROW struct usage_row
static const struct column usage_columns[] = {
    REFERENCE(process, KEY, PROCESSES),
    NUMBER(cpu_ns, MAX),
    NUMBER(memory_limit, LATEST),
    COLUMN_SINCE(2, "memory_needed", memory_needed, NUMBER, LATEST, 0),
};
#undef ROW

#define ROW struct hypercall_row
static const struct column hypercall_columns[] = {
    NUMBER(bucket_ns, KEY),
    NUMBER(nr, KEY),
    REFERENCE(thread, KEY, THREADS),
    NUMBER(vcpu_plus_one, KEY),
    NUMBER(abi, KEY),
    NUMBER(other, KEY),
    SPAN(span),
    NUMBER(count, SUM),
};
#undef ROW

#define ROW struct hypercall_log_row
static const struct column hypercall_log_columns[] = {
    NUMBER(time_ns, KEY),
    NUMBER(sequence, KEY),
    REFERENCE(thread, KEY, THREADS),
    NUMBER(vcpu_plus_one, LATEST),
    NUMBER(nr, LATEST),
    COLUMN("a0", arguments[0], NUMBER, LATEST, 0),
    COLUMN("a1", arguments[1], NUMBER, LATEST, 0),
    COLUMN("a2", arguments[2], NUMBER, LATEST, 0),
    COLUMN("a3", arguments[3], NUMBER, LATEST, 0),
    NUMBER(abi, LATEST),
    NUMBER(after_loss, LATEST),
};
#undef ROW

#define ROW struct guest_fault_row
static const struct column guest_fault_columns[] = {
    NUMBER(bucket_ns, KEY),     NUMBER(region, KEY), REFERENCE(thread, KEY, THREADS),
    NUMBER(vcpu_plus_one, KEY), NUMBER(other, KEY),  SPAN(span),
    NUMBER(count, SUM),
};
#undef ROW

#define ROW struct guest_page_row
static const struct column guest_page_columns[] = {
    NUMBER(address, KEY),
    REFERENCE(thread, KEY, THREADS),
    NUMBER(size_shift, KEY),
    SPAN(span),
};
#undef ROW

#define ROW struct file_read_row
static const struct column file_read_columns[] = {
    NUMBER(bucket_ns, KEY),
    REFERENCE(thread, KEY, THREADS),
    REFERENCE(object, KEY, OBJECTS),
    NUMBER(by_call, KEY),
    SPAN(span),
    NUMBER(read_bytes, SUM),
    NUMBER(reread_bytes, SUM),
    NUMBER(unsure_bytes, SUM),
    NUMBER(touched_bytes, SUM),
    NUMBER(reached_bytes, SUM),
    NUMBER(in_order_bytes, SUM),
};
#undef ROW

#define ROW struct file_page_row
static const struct column file_page_columns[] = {
    NUMBER(offset, KEY),  REFERENCE(thread, KEY, THREADS), REFERENCE(object, KEY, OBJECTS), SPAN(span),
    NUMBER(blocks, BITS),
};
#undef ROW

#define ROW struct census_row
static const struct column census_columns[] = {
    NUMBER(time_ns, KEY),
    REFERENCE(thread, KEY, THREADS),
    NUMBER(kind, KEY),
    NUMBER(kernel_bytes, AMOUNT),
    NUMBER(tracked_bytes, AMOUNT),
    NUMBER(swapped_bytes, AMOUNT),
    NUMBER(shared_bytes, AMOUNT),
    NUMBER(flags, BITS),
};
#undef ROW

#define ROW struct holding_row
static const struct column holding_columns[] = {
    REFERENCE(census, KEY, CENSUSES),
    REFERENCE(thread, KEY, THREADS),
    REFERENCE(frame, KEY, FRAMES),
    REFERENCE(stack, KEY, STACKS),
    REFERENCE(mapping, KEY, MAPPINGS),
    NUMBER(kind, KEY),
    NUMBER(mode, KEY),
    NUMBER(cause, KEY),
    NUMBER(flags, KEY),
    NUMBER(resident_bytes, SUM),
    NUMBER(touched_bytes, SUM),
};
#undef ROW

#define SCHEMA_SINCE(version, name, row, role) \
    { \
        name, sizeof(struct row##_row), ROLE_##role, row##_columns, ARRAY_SIZE(row##_columns), version \
    }
#define SCHEMA(name, row, role) SCHEMA_SINCE(0, name, row, role)

static const struct table_schema schemas[TABLE_COUNT] = {
    [TABLE_SOURCES] = SCHEMA("sources", source, SELECTED),
    [TABLE_NOTES] = SCHEMA("notes", note, SELECTED),
    [TABLE_LOSSES] = SCHEMA("losses", loss, SELECTED),
    [TABLE_PROCESSES] = SCHEMA("processes", process, REFERENCED),
    [TABLE_THREADS] = SCHEMA("threads", thread, REFERENCED),
    [TABLE_OBJECTS] = SCHEMA("objects", object, REFERENCED),
    [TABLE_SYMBOLS] = SCHEMA("symbols", symbol, REFERENCED),
    [TABLE_PLACES] = SCHEMA("places", place, REFERENCED),
    [TABLE_FRAMES] = SCHEMA("frames", frame, REFERENCED),
    [TABLE_STACKS] = SCHEMA("stacks", stack, REFERENCED),
    [TABLE_MAPPINGS] = SCHEMA("mappings", mapping, SELECTED),
    [TABLE_SECTIONS] = SCHEMA("sections", section, ATTACHED),
    [TABLE_RELEASES] = SCHEMA("releases", release, SELECTED),
    [TABLE_FAULTS] = SCHEMA("faults", fault, SELECTED),
    [TABLE_PAGES] = SCHEMA("pages", page, SELECTED),
    [TABLE_SLOW_FAULTS] = SCHEMA("slow_faults", slow_fault, SELECTED),
    [TABLE_USAGE] = SCHEMA("usage", usage, ATTACHED),
    [TABLE_HYPERCALLS] = SCHEMA("hypercalls", hypercall, SELECTED),
    [TABLE_HYPERCALL_LOG] = SCHEMA("hypercall_log", hypercall_log, SELECTED),
    [TABLE_GUEST_FAULTS] = SCHEMA("guest_faults", guest_fault, SELECTED),
    [TABLE_FILE_READS] = SCHEMA_SINCE(2, "file_reads", file_read, SELECTED),
    [TABLE_FILE_PAGES] = SCHEMA_SINCE(2, "file_pages", file_page, SELECTED),
    [TABLE_GUEST_PAGES] = SCHEMA_SINCE(2, "guest_pages", guest_page, SELECTED),
    [TABLE_CENSUSES] = SCHEMA_SINCE(2, "censuses", census, SELECTED),
    [TABLE_HOLDINGS] = SCHEMA_SINCE(2, "holdings", holding, SELECTED),
};

const struct table_schema *schema_of(enum table_id table)
{
    return &schemas[table];
}

size_t schema_key_size(const struct table_schema *schema)
{
    size_t size = 0;

    COLUMNS_FOREACH (schema, column)
        if (column->merge == MERGE_KEY)
            size += column->size;
    return size;
}
