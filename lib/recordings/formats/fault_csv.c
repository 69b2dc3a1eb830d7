/* The fault samples of Kona, Eden and fltrace. */
#include "base/table.h"
#include "model/words.h"
#include "recordings/formats/fault_time.h"
#include "recordings/formats/format.h"
#include "recordings/input/csv.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

#define KIND_MASK 31
#define SAMPLER_FRAMES 2

/* A backtrace's text, parsed once. */
struct known_trace {
    XXH128_hash_t hash;
    /* end of key */
    uint64_t first[SAMPLER_FRAMES + 1];
    uint32_t chain;
};

struct csv_reader {
    struct reading *reading;
    struct fault_header header;
    bool has_header;
    int64_t time_unit; /* 0 until the first row */
    struct table *traces;
    struct known_trace model; /* the file's first */
    bool prefix_varies, site_varies, ip_is_first, ip_is_third;
    struct slice cells[FAULT_CSV_MAX_COLUMNS];
    struct site sites[PROFILE_MAX_STACK_DEPTH];
    enum fault_column failed; /* the column being read */
};

static struct slice cell_of(struct csv_reader *reader, enum fault_column column)
{
    reader->failed = column;
    return reader->header.indexes[column] < 0 ? (struct slice){0}
                                              : reader->cells[reader->header.indexes[column]];
}

static int parse_whole(struct slice cell, uint64_t *out)
{
    const char *at = cell.text;
    bool whole = false;

    if (!at || (scan_number(&at, out) && !*at))
        return 0;
    int r = csv_number(cell, 0, false, out, &whole);
    /* "4,200" is whole only if the mark separates thousands; "4,000" is whole either way. */
    if (r == -EDOM && !ends_with(cell.text, "000"))
        return csv_number(cell, 3, true, out, &whole);
    return r >= 0 && !whole ? -EINVAL : r;
}

/* A spreadsheet leaves "401310.0" or "401,310" of an address that looks decimal. */
static int parse_address(struct slice cell, uint64_t *out)
{
    const char *at = cell.text;
    char digits[24];

    if (!at || !*at || streq(at, "(nil)"))
        return 0;
    if (scan_hex(&at, out) && !*at)
        return 0;
    int r = strpbrk(cell.text, "eExX") ? -EINVAL : parse_whole(cell, out);
    if (r < 0)
        return r;
    snprintf(digits, sizeof(digits), "%" PRIu64, *out);
    at = digits;
    return scan_hex(&at, out) ? 0 : -EINVAL;
}

static int parse_time(struct csv_reader *reader, int64_t *out_ns)
{
    struct slice cell = cell_of(reader, COLUMN_TIME);
    int r = reader->time_unit
                ? 0
                : fault_time_choose_unit(reader->reading, &reader->header, cell, &reader->time_unit);

    return r < 0 ? r : fault_time_parse(cell, reader->time_unit, out_ns);
}

static int parse_kind(struct slice cell, uint8_t *out)
{
    static const uint8_t kinds[KIND_MASK + 1] = {KIND_READ, KIND_WRITE, 0, KIND_WRPROTECT};
    uint64_t flags = 0;

    if (!cell.text)
        return 0;
    int r = parse_whole(cell, &flags);
    if (r >= 0)
        *out = kinds[flags & KIND_MASK];
    else if (word_value(kind_word, cell.text) > 0)
        *out = (uint8_t)(r = word_value(kind_word, cell.text));
    return r;
}

static void compare_with_first_trace(struct csv_reader *reader, const struct known_trace *trace)
{
    if (!reader->model.chain)
        reader->model = *trace;
    reader->prefix_varies |= !trace->first[SAMPLER_FRAMES] ||
                             memcmp(trace->first, reader->model.first, sizeof(uint64_t[SAMPLER_FRAMES])) != 0;
    reader->site_varies |= trace->chain != reader->model.chain;
}

static int parse_new_trace(struct csv_reader *reader, const char *at, struct known_trace *trace)
{
    size_t count = 0;

    for (uint64_t address = 0; *at; at = skip_blanks(at), address = 0) {
        if (!scan_hex(&at, &address) && !scan_text(&at, "(nil)"))
            return -EINVAL;
        at = skip_blanks(at);
        if (!scan_char(&at, '|') && *at)
            return -EINVAL;
        if (count == ARRAY_SIZE(reader->sites))
            return -E2BIG;
        if (count < ARRAY_SIZE(trace->first))
            trace->first[count] = address;
        reader->sites[count] = (struct site){.address = address, .flags = count ? SITE_RETURN : 0};
        count++;
    }
    trace->chain = tally_chain(reader->reading->tally, reader->sites, count);
    compare_with_first_trace(reader, trace);
    return 0;
}

static int parse_trace(struct csv_reader *reader, struct fault *fault)
{
    struct slice cell = cell_of(reader, COLUMN_TRACE);

    if (!cell.size)
        return 0;
    struct known_trace fresh = {.hash = XXH3_128bits(cell.text, cell.size)};
    struct known_trace *trace = table_lookup(reader->traces, &fresh);
    if (!trace) {
        int r = parse_new_trace(reader, cell.text, &fresh);

        if (r < 0)
            return r;
        trace = table_upsert(reader->traces, &fresh);
        if (!trace)
            return -ENOMEM;
        *trace = fresh;
    }
    if (fault->site.address) {
        reader->ip_is_third |= fault->site.address == trace->first[SAMPLER_FRAMES];
        reader->ip_is_first |= fault->site.address == trace->first[0];
    }
    fault->chain = trace->chain;
    fault->site.address = fault->site.address ?: trace->first[0];
    return 0;
}

static int parse_row(struct csv_reader *reader, struct fault *fault)
{
    uint64_t tid = 0;
    int r = parse_address(cell_of(reader, COLUMN_IP), &fault->site.address);

    if (r >= 0)
        r = parse_address(cell_of(reader, COLUMN_ADDRESS), &fault->address);
    fault->has_address = fault->address != 0;
    if (r >= 0)
        r = parse_kind(cell_of(reader, COLUMN_KIND), &fault->kind);
    if (r >= 0)
        r = parse_whole(cell_of(reader, COLUMN_PAGES), &fault->weight);
    if (r >= 0 && cell_of(reader, COLUMN_TID).size)
        r = parse_whole(cell_of(reader, COLUMN_TID), &tid);
    if (r >= 0 && tid > INT32_MAX)
        return -EINVAL;
    fault->task = (struct task){tid ? (int32_t)tid : UNKNOWN_ID, UNKNOWN_ID, {0}};
    if (r >= 0)
        r = parse_time(reader, &fault->time_ns);
    return r < 0 ? r : parse_trace(reader, fault);
}

static int read_header(struct csv_reader *reader, const struct fault_header *header)
{
    struct lines *lines = &reader->reading->lines;

    if (header->repeated)
        return lines_fail(lines, "the header has two columns named %s", header->repeated);
    if (!header->names[COLUMN_TIME])
        return lines_fail(lines, "the header has no column named time or tstamp");
    reader->header = *header;
    reader->has_header = true;
    return 0;
}

static int refuse_cell(struct csv_reader *reader, int code)
{
    struct lines *lines = &reader->reading->lines;
    const char *name = reader->header.names[reader->failed], *text = cell_of(reader, reader->failed).text;

    if (code == -E2BIG)
        return lines_fail(lines, "the backtrace is deeper than the limit of %d frames",
                          PROFILE_MAX_STACK_DEPTH);
    if (code == -EDOM)
        return lines_fail(lines,
                          "%s '%.40s' may hold a decimal mark or a thousands separator; save the file "
                          "without thousands separators",
                          name, text);
    if (code == -ERANGE)
        return lines_fail(
            lines, "%s '%.40s' has a fraction, as seconds do, but the rows above are whole microseconds",
            name, text);
    return code == -EINVAL ? lines_reject(lines, "'%.40s' is not a value of %s", text, name) : code;
}

static int read_row(struct csv_reader *reader, struct lines *lines)
{
    struct fault fault = {.weight = 1};
    int count = csv_split(lines->text, reader->header.separator, reader->cells, ARRAY_SIZE(reader->cells));

    if (count < 0)
        return lines_reject(lines, "a quote is not closed");
    while (count > reader->header.cells && count <= FAULT_CSV_MAX_COLUMNS && !reader->cells[count - 1].size)
        count--;
    /* Trailing tabs went with the line's other trailing blanks. */
    while (count < reader->header.cells && reader->header.separator == '\t')
        reader->cells[count++] = slice_of("");
    if (count != reader->header.cells)
        return lines_reject(lines, "it has %d cells and the header has %d%s", count, reader->header.cells,
                            count > reader->header.cells ? "; a decimal comma needs quotes or semicolons"
                                                         : "");
    int r = parse_row(reader, &fault);
    if (r < 0)
        return refuse_cell(reader, r);
    tally_fault(reader->reading->tally, &fault);
    return 0;
}

static int read_line(struct csv_reader *reader, struct lines *lines)
{
    const char *text = lines->text + strspn(lines->text, " \t,;\"");
    struct fault_header header;

    if (!*text || *text == '#')
        return 0;
    /* Files that were joined with cat repeat their header. */
    if (!is_digit(*text) && fault_header_parse(lines->text, &header))
        return read_header(reader, &header);
    if (reader->has_header)
        return read_row(reader, lines);
    /* A title is not data, but rows that were sorted above their header are. */
    bool is_data = is_digit(*text) && (strstr(text, "0x") || strchr(text, '|'));
    return is_data ? lines_reject(lines, "it stands above the header") : 0;
}

static void judge_sampler(const struct csv_reader *reader)
{
    struct tally *tally = reader->reading->tally;

    if (!reader->model.chain || reader->prefix_varies || reader->ip_is_first ||
        (!reader->site_varies && !reader->ip_is_third))
        return;
    tally_set_sampler(tally, reader->model.first[0], reader->model.first[1]);
    if (!reader->reading->options->keep_sampler_frames)
        profile_add_note(tally_profile(tally),
                         "The first two frames of every backtrace are the same: they are "
                         "the sampler's signal handler and trampoline, and were dropped.");
}

static int read_fault_csv(struct reading *reading)
{
    AUTO_FREE struct csv_reader *reader = calloc(1, sizeof(*reader));
    AUTO(table_free) struct table *traces = NULL;
    int r = table_new(sizeof(struct known_trace), offsetof(struct known_trace, first), UINT32_MAX, &traces);

    if (!reader || r < 0)
        return -ENOMEM;
    reader->reading = reading;
    reader->traces = traces;
    while ((r = lines_next(&reading->lines)) > 0 && (r = read_line(reader, &reading->lines)) >= 0)
        ;
    if (r >= 0 && !reader->has_header)
        return error_set(reading->error, -EINVAL, "%s has no header with the columns time or tstamp, and ip",
                         reading->name);
    judge_sampler(reader);
    return r;
}

static bool claims_fault_csv(char *line)
{
    struct fault_header header;

    return fault_header_parse(line, &header);
}

const struct format_reader fault_csv_reader = {
    .traits = {.name = "kona", .one_process = true},
    .claims_line = claims_fault_csv,
    .read = read_fault_csv,
};
