/* Finds the reasons why a gate might count too few faults. */
#include "evidence.h"

#include "base/buffer.h"
#include "base/human.h"
#include "model/loss_notes.h"
#include "query/filter.h"
#include "query/options.h"

#define LONGEST_THREAD_NAME 15
#define MOST_NAMES_LISTED 8

static const enum query_option thread_filters[] = {QUERY_PID,    QUERY_TID,  QUERY_COMM,
                                                   QUERY_CGROUP, QUERY_UNIT, QUERY_HOST};

bool gate_has_recording(const struct profile *profile)
{
    PROFILE_FOREACH (profile, TABLE_SOURCES, id)
        if (!profile_source(profile, id)->capture)
            return true;
    return false;
}

static struct span recorded_span(const struct profile *profile)
{
    struct span span = {INT64_MAX, INT64_MIN};

    PROFILE_FOREACH (profile, TABLE_SOURCES, id) {
        const struct source_row *source = profile_source(profile, id);

        span = span_union(span, (struct span){source->began_ns, source->ended_ns ?: INT64_MAX});
    }
    return span;
}

/* 1 if a thread passes the query's filters, in a process that was watched within its window; else 0. */
static int has_thread(struct profile *profile, const struct query *query)
{
    AUTO(filter_free) struct filter *filter = NULL;
    struct span recorded = recorded_span(profile);

    if (filter_new(profile, query, &filter) < 0)
        return -ENOMEM;
    PROFILE_FOREACH (profile, TABLE_THREADS, id) {
        const struct process_row *process = profile_process(profile, profile_thread(profile, id)->process);
        struct span life = {MAX(process->started_ns, recorded.first_ns),
                            process->exited_ns ?: recorded.last_ns};

        if (filter_event(filter, id, life))
            return 1;
    }
    return 0;
}

static int has_thread_with(struct profile *profile, enum query_option option, const char *value)
{
    AUTO(query_free) struct query *query = NULL;
    int r = query_new(&query) ?: query_set(query, query_option_name(option), value, NULL);

    return r < 0 ? r : has_thread(profile, query);
}

static void append_thread_names(struct buffer *out, const struct profile *profile)
{
    text_id names[MOST_NAMES_LISTED];
    size_t count = 0;

    PROFILE_FOREACH (profile, TABLE_THREADS, id) {
        text_id name = profile_thread(profile, id)->name;
        size_t at = 0;

        while (at < count && names[at] != name)
            at++;
        if (!name || at < count)
            continue;
        if (count == ARRAY_SIZE(names)) {
            buffer_printf(out, " and others");
            return;
        }
        buffer_printf(out, "%s%s", count ? ", " : "; the names seen are ", profile_text(profile, name));
        names[count++] = name;
    }
}

static void describe_unmatched(const struct profile *profile, enum query_option option, const char *value,
                               struct error *doubt)
{
    AUTO_BUFFER struct buffer help = {0};

    if (option == QUERY_COMM && strlen(value) > LONGEST_THREAD_NAME)
        buffer_printf(&help, "; the kernel keeps only %d bytes of a name", LONGEST_THREAD_NAME);
    if (option == QUERY_COMM)
        append_thread_names(&help, profile);
    error_format(doubt, "--%s %s matches no process or thread%s", query_option_name(option), value,
                 help.data ?: "");
}

/* Each value is tried alone, so that one right name does not hide a mistyped one. */
static int check_thread_filters(struct profile *profile, const struct query *query, struct error *doubt)
{
    bool has_filter = false;

    for (size_t i = 0; i < ARRAY_SIZE(thread_filters); i++) {
        AUTO_STRING_LIST struct string_list values = {0};
        int r = query_option_values(query, thread_filters[i], &values);

        has_filter |= values.count > 0;
        for (size_t v = 0; r >= 0 && v < values.count; v++) {
            r = values.items[v][0] == '!' ? 1 : has_thread_with(profile, thread_filters[i], values.items[v]);
            if (r == 0) {
                describe_unmatched(profile, thread_filters[i], values.items[v], doubt);
                return 0;
            }
        }
        if (r < 0)
            return r;
    }

    /* A recording is read through the filters, so it has no threads where no fault passed. */
    int r = !has_filter && gate_has_recording(profile) ? 1 : has_thread(profile, query);
    if (r == 0 && (query_has(query, QUERY_SINCE) || query_has(query, QUERY_UNTIL)))
        error_format(doubt, "no process that passes the filters was watched between --since and --until");
    else if (r == 0)
        error_format(doubt,
                     has_filter ? "no process or thread passes all the filters" : "no process was seen");
    return MIN(r, 0);
}

static void check_losses(const struct profile *profile, const struct query *query, struct filter *filter,
                         struct error *doubt)
{
    bool asks_for_detail =
        query_first_of(query, QUERY_OPTIONS(QUERY_MAJOR, QUERY_CAUSE)) != QUERY_OPTION_COUNT;
    uint64_t lost = filter_lost(filter, LOSS_FAULTS);

    PROFILE_FOREACH (profile, TABLE_SOURCES, id)
        if (profile_source(profile, id)->capture == CAPTURE_SITES)
            error_format(doubt, "--capture sites does not count untraced faults; use timing or stacks");
    PROFILE_FOREACH (profile, TABLE_NOTES, id) {
        const char *note = profile_text(profile, profile_note(profile, id)->text) ?: "";

        if (ends_with(note, LOST_THREADS_NOTE) || (asks_for_detail && ends_with(note, LOST_DETAILS_NOTE)))
            error_format(doubt, "%s", note);
    }
    PROFILE_FOREACH (profile, TABLE_LOSSES, id)
        if (profile_loss(profile, id)->kind == LOSS_TIME && filter_loss(filter, profile_loss(profile, id)))
            error_format(doubt, "nothing was recorded during part of the time");
    if (lost)
        error_format(doubt, "%s faults were lost%s", human_count(lost).text,
                     gate_has_recording(profile) ? "" : "; record with a larger --ring-size");
}

int gate_find_doubt(struct profile *profile, const struct query *query, struct error *doubt)
{
    AUTO(filter_free) struct filter *filter = NULL;

    doubt->text[0] = '\0';
    if (filter_new(profile, query, &filter) < 0)
        return -ENOMEM;
    check_losses(profile, query, filter, doubt);
    return doubt->text[0] ? 0 : check_thread_filters(profile, query, doubt);
}
