/*
 * Every field of every answer, one descriptor each. The enums, the words that --by takes, its help and
 * completion, the tables, the exports and the socket's JSON all follow from this list.
 *
 *   FIELD(ID, name, type, ...)         FIELD_ID; the rest are members of struct field_descriptor
 *   KEY(ID, name, type, getter, ...)   a field that faults can be grouped by: also KEY_ID
 *
 * A getter is a function in lib/query/keys.c. Its comment there says what it returns for each type.
 * Whoever includes this file defines the two macros first.
 */

/* clang-format off */

/* In the order in which --help lists them. */
KEY(PID, "pid", VALUE_INTEGER, process_of)
KEY(TID, "tid", VALUE_INTEGER, thread_of)
KEY(COMM, "comm", VALUE_TEXT, comm_of, .drop_order = 1)
KEY(CGROUP, "cgroup", VALUE_PATH, cgroup_of)
KEY(UNIT, "unit", VALUE_TEXT, unit_of)
KEY(HOST, "host", VALUE_TEXT, host_of)
KEY(IP, "ip", VALUE_ADDRESS, frame_of, .drop_order = 8)
KEY(FUNCTION, "function", VALUE_FUNCTION, function_of)
KEY(SOURCE, "source", VALUE_PATH, source_of, .drop_order = 3, .differs_by_folder = true)
KEY(OBJECT, "object", VALUE_PATH, object_of, .drop_order = 6, .differs_by_folder = true)
KEY(CALLER, "caller", VALUE_FUNCTION, caller_of, .is_sampled = true, .is_wide = true)
KEY(STACK, "stack", VALUE_STACK, stack_of, .is_sampled = true, .is_wide = true)
KEY(KIND, "kind", VALUE_TEXT, kind_of, .words = kind_word)
KEY(MODE, "mode", VALUE_TEXT, mode_of, .words = mode_word)
KEY(CAUSE, "cause", VALUE_TEXT, cause_of, .words = cause_word, .is_sampled = true)
KEY(MAPPING, "mapping", VALUE_PATH, mapping_of)
KEY(TIME, "time", VALUE_TIME, interval_of, .title = "WHEN", .is_wide = true)
KEY(HUGE, "huge", VALUE_FLAG, huge_of, .is_sampled = true)
KEY(WAITED_FOR, "waited_for", VALUE_TEXT, wait_of, .words = wait_word, .title = "WAITED", .drop_order = 1)
KEY(RELEASED_BY, "released_by", VALUE_STACK, releaser_of, .label = "released", .is_sampled = true, .is_wide = true)

/* What comes with a key. */
FIELD(STARTED, "started", VALUE_TIME, .is_hidden = true)
FIELD(THREAD, "thread", VALUE_TEXT)
FIELD(INSTRUCTION, "instruction", VALUE_TEXT, .drop_order = 9, .label = "code")
FIELD(CALLER_SOURCE, "caller_source", VALUE_PATH, .drop_order = 3, .label = "source")
FIELD(COMPLETE, "complete", VALUE_FLAG, .is_hidden = true)
FIELD(INLINED, "inlined", VALUE_FLAG)
FIELD(LANGUAGE, "language", VALUE_TEXT)

/* Measures. A table puts them left of the other columns, in this order. */
FIELD(TIME_RATE, "time_rate", VALUE_DURATION, .is_measure = true, .title = "TIME/S")
FIELD(MAJOR_RATE, "major_rate", VALUE_RATE, .is_measure = true, .title = "MAJOR/S")
FIELD(RATE, "rate", VALUE_RATE, .is_measure = true, .title = "FAULTS/S")
FIELD(READ_BYTES, "read_bytes", VALUE_BYTES, .is_measure = true)
FIELD(USED_BYTES, "used_bytes", VALUE_BYTES, .is_measure = true)
FIELD(LEAST_USED_BYTES, "least_used_bytes", VALUE_BYTES, .is_measure = true, .title = "AT LEAST")
FIELD(REREAD_BYTES, "reread_bytes", VALUE_BYTES, .is_measure = true)
FIELD(READS, "reads", VALUE_COUNT, .is_measure = true)
FIELD(WRITES, "writes", VALUE_COUNT, .is_measure = true)
FIELD(COUNT, "count", VALUE_COUNT, .is_measure = true)
FIELD(FAULTS, "faults", VALUE_COUNT, .is_measure = true)
FIELD(PERCENT, "percent", VALUE_PERCENT, .is_measure = true, .title = "%", .drop_order = 2)
FIELD(TIME_NS, "time_ns", VALUE_DURATION, .is_measure = true)
FIELD(MAJOR, "major", VALUE_COUNT, .is_measure = true, .drop_order = 5)
FIELD(BYTES, "bytes", VALUE_BYTES, .is_measure = true, .drop_order = 7)
FIELD(HUGE_PAGES, "huge_pages", VALUE_COUNT, .is_measure = true, .title = "HUGE", .drop_order = 12)
FIELD(P50_NS, "p50_ns", VALUE_DURATION, .is_measure = true, .drop_order = 11)
FIELD(P90_NS, "p90_ns", VALUE_DURATION, .is_measure = true, .drop_order = 13)
FIELD(P99_NS, "p99_ns", VALUE_DURATION, .is_measure = true, .drop_order = 10)
FIELD(RESIDENT_BYTES, "resident_bytes", VALUE_BYTES, .is_measure = true, .title = "RESIDENT")
FIELD(GROWTH_BYTES, "growth_bytes", VALUE_BYTES, .is_measure = true, .title = "GROWTH", .drop_order = 5)
FIELD(TOUCHED_BYTES, "touched_bytes", VALUE_BYTES, .is_measure = true, .title = "TOUCHED", .drop_order = 7)
FIELD(BEFORE, "before", VALUE_COUNT, .is_measure = true)
FIELD(AFTER, "after", VALUE_COUNT, .is_measure = true)
FIELD(DELTA, "delta", VALUE_CHANGE, .is_measure = true)
FIELD(ESTIMATED, "estimated", VALUE_ESTIMATES, .is_hidden = true)
FIELD(OTHER, "other", VALUE_FLAG, .is_hidden = true)

/* An answer's totals, its window, and what else it says of itself. */
FIELD(LOST, "lost", VALUE_COUNT)
FIELD(UNTRACED, "untraced", VALUE_INTEGER)
FIELD(SAMPLED, "sampled", VALUE_COUNT)
FIELD(SINCE, "since", VALUE_TIME)
FIELD(UNTIL, "until", VALUE_TIME)
FIELD(EXACT, "exact", VALUE_FLAG)
FIELD(BUCKET_SECONDS, "bucket_seconds", VALUE_INTEGER)
FIELD(GAPS, "gaps", VALUE_LIST)
FIELD(COUNTS, "counts", VALUE_TEXT)
FIELD(MEASURE, "measure", VALUE_TEXT)
FIELD(COST, "cost", VALUE_RECORD)
FIELD(ELAPSED_NS, "elapsed_ns", VALUE_DURATION)
FIELD(CPU_NS, "cpu_ns", VALUE_DURATION)
FIELD(RSS_BYTES, "rss_bytes", VALUE_BYTES)

/* The system calls behind a report's faults. */
FIELD(UNTRACED_CALLS, "untraced", VALUE_LIST)
FIELD(RELEASES, "releases", VALUE_LIST)
FIELD(CALL, "call", VALUE_TEXT)
FIELD(GAP_NS, "gap_ns", VALUE_DURATION)
FIELD(CALLS, "calls", VALUE_COUNT)
FIELD(CALLS_BYTES, "calls_bytes", VALUE_BYTES)
FIELD(CALLS_TIME_NS, "calls_time_ns", VALUE_DURATION)

/* maps, pages and slow. */
FIELD(START, "start", VALUE_ADDRESS)
FIELD(END, "end", VALUE_ADDRESS, .drop_order = 8)
FIELD(PERMS, "perms", VALUE_TEXT)
FIELD(MAPPED_BY, "mapped_by", VALUE_FUNCTION, .drop_order = 2)
FIELD(ORIGIN, "origin", VALUE_STACK)
FIELD(ACCESSORS, "accessors", VALUE_LIST)
FIELD(ADDRESS, "address", VALUE_ADDRESS, .drop_order = 6)
FIELD(OFFSET, "offset", VALUE_OFFSET, .drop_order = 4)
FIELD(SECTION, "section", VALUE_TEXT)
FIELD(WINDOW_OFFSET, "window_offset", VALUE_OFFSET, .title = "WINDOW", .drop_order = 4)
FIELD(WINDOW_BYTES, "window_bytes", VALUE_BYTES, .title = "SIZE", .drop_order = 5)
FIELD(START_NS, "start_ns", VALUE_INTEGER)
FIELD(WAIT_NS, "wait_ns", VALUE_DURATION)
FIELD(LOCK_HOLDER, "lock_holder", VALUE_TEXT, .title = "HOLDER", .drop_order = 4)

/* Resident memory and its growth. */
FIELD(UNATTRIBUTED_BYTES, "unattributed_bytes", VALUE_BYTES)
FIELD(KERNEL_BYTES, "kernel_bytes", VALUE_BYTES)
FIELD(SWAPPED_BYTES, "swapped_bytes", VALUE_BYTES)
FIELD(PROCESSES, "processes", VALUE_COUNT)
FIELD(GROWTH_RATE, "growth_bytes_per_second", VALUE_BYTES, .title = "GROWS/S", .drop_order = 4)
FIELD(TIME_LEFT_NS, "time_left_ns", VALUE_DURATION)
FIELD(GROWING, "growing", VALUE_LIST)

/* files and prefetch. */
FIELD(FILE, "file", VALUE_PATH)
FIELD(SIZE, "size", VALUE_BYTES, .drop_order = 6)
FIELD(SKIPPED, "skipped", VALUE_TEXT)

/* Charts. */
FIELD(BELOW_NS, "below_ns", VALUE_DURATION)
FIELD(LOW, "low", VALUE_ADDRESS)
FIELD(BAND_BYTES, "band_bytes", VALUE_BYTES)
FIELD(UNLISTED, "unlisted", VALUE_COUNT)

/* Findings. */
FIELD(ID, "id", VALUE_TEXT)
FIELD(PHASE, "phase", VALUE_TEXT)
FIELD(SUMMARY, "summary", VALUE_TEXT, .label = "evidence")
FIELD(ADVICE, "advice", VALUE_TEXT, .label = "fix")
FIELD(SETTINGS, "settings", VALUE_TEXT, .label = "")
FIELD(TRADEOFF, "tradeoff", VALUE_TEXT, .label = "price")
FIELD(SAVING_NS, "saving_ns", VALUE_DURATION, .label = "saving")
FIELD(MEMORY_LIMIT, "memory_limit", VALUE_BYTES)
FIELD(MEMORY_NEEDED, "memory_needed", VALUE_BYTES)
FIELD(STACK_PERCENT, "stack_percent", VALUE_PERCENT)
FIELD(ALLOCATOR, "allocator", VALUE_TEXT)
FIELD(RELEASE_CALL, "release_call", VALUE_TEXT)
FIELD(RELEASE_CALLS, "release_calls", VALUE_COUNT)
FIELD(RELEASE_TIME_NS, "release_time_ns", VALUE_DURATION)
FIELD(RELEASE_LARGEST_BYTES, "release_largest_bytes", VALUE_BYTES)
FIELD(RELEASE_GAP_NS, "release_gap_ns", VALUE_DURATION)

/* try. */
FIELD(VERDICT, "verdict", VALUE_TEXT)
FIELD(WITHOUT_SETTING, "before", VALUE_RECORD)
FIELD(WITH_SETTING, "after", VALUE_RECORD)
FIELD(WALL_NS, "wall_ns", VALUE_DURATION)
FIELD(PEAK_RSS_BYTES, "peak_rss_bytes", VALUE_BYTES)
FIELD(MIN, "min", VALUE_RECORD)
FIELD(MAX, "max", VALUE_RECORD)
FIELD(RUNS, "runs", VALUE_COUNT)

/* Virtual machines and their hypercalls. */
FIELD(VMS, "vms", VALUE_LIST)
FIELD(VCPUS, "vcpus", VALUE_INTEGER)
FIELD(HYPERCALLS, "hypercalls", VALUE_INTEGER)
FIELD(GUEST_FAULTS, "guest_faults", VALUE_INTEGER)
FIELD(HOST_FAULTS, "host_faults", VALUE_INTEGER)
FIELD(VCPU, "vcpu", VALUE_INTEGER)
FIELD(REGION, "region", VALUE_ADDRESS)
FIELD(ABI, "abi", VALUE_TEXT)
FIELD(NR, "nr", VALUE_INTEGER)
FIELD(NAME, "name", VALUE_TEXT)

/* A guest's function calls. */
FIELD(PROTOCOL, "protocol", VALUE_TEXT)
FIELD(SPACE, "space", VALUE_TEXT)
FIELD(GUEST_PID, "guest_pid", VALUE_INTEGER)
FIELD(GUEST_TID, "guest_tid", VALUE_INTEGER)
FIELD(GUEST_COMM, "guest_comm", VALUE_TEXT)
FIELD(DEPTH, "depth", VALUE_INTEGER)
FIELD(HOST_NS, "host_ns", VALUE_DURATION)
FIELD(GUEST_NS, "guest_ns", VALUE_DURATION)
FIELD(MAX_HOST_NS, "max_host_ns", VALUE_DURATION)
FIELD(OVERHEAD_PERCENT, "overhead_percent", VALUE_PERCENT)
FIELD(PAST_WINDOW, "past_window", VALUE_COUNT)
FIELD(EXITS_WITHOUT_ENTRY, "exits_without_entry", VALUE_COUNT)
FIELD(ENTRIES_WITHOUT_EXIT, "entries_without_exit", VALUE_COUNT)
FIELD(ACROSS_LOSS, "across_loss", VALUE_COUNT)
FIELD(MISSED_SWITCHES, "missed_switches", VALUE_COUNT)
FIELD(MALFORMED, "malformed", VALUE_COUNT)

/* Single events. */
FIELD(EVENT, "event", VALUE_TEXT)
FIELD(EVENTS, "events", VALUE_COUNT)
FIELD(EVENT_TIME, "Time", VALUE_TIME)
FIELD(EVENT_COMM, "__comm", VALUE_TEXT)
FIELD(EVENT_TID, "__pid", VALUE_INTEGER)
FIELD(EVENT_PID, "__tgid", VALUE_INTEGER)
FIELD(EVENT_CPU, "__cpu", VALUE_INTEGER)

/* Only in top. */
FIELD(TOP_CAUSE, "top_cause", VALUE_TEXT, .title = "CAUSE", .drop_order = 3)
FIELD(TOP_CALLER, "top_caller", VALUE_FUNCTION, .drop_order = 1)
FIELD(CALL_PATH, "path", VALUE_TEXT)

/* clang-format on */

#undef FIELD
#undef KEY
