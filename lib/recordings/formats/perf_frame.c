/* The columns that hold an address, and the lines that go with them. */
#include "recordings/formats/perf_line.h"

#define ADDRESS_WIDTH 16
#define FLAGS_WIDTH 24 /* `-F +flags`, which is blank for a fault */
#define TAB_WIDTH 8
#define MAX_ADDRESS_COLUMNS 8

/* The end of a word of hex digits, or NULL for any other word. */
static const char *skip_hex_word(const char *word)
{
    const char *end = word;

    while (hex_digit(*end) < 16)
        end++;
    return end > word && end - word <= ADDRESS_WIDTH && (!*end || is_blank(*end)) ? end : NULL;
}

bool perf_is_address_column(const char *previous_end, const char *word)
{
    const char *end = skip_hex_word(word);

    /* A period after a padded column can be as wide, but is rarely as long. */
    return end && end - previous_end >= ADDRESS_WIDTH && (end - word > 4 || *word == '0');
}

bool perf_has_frame_indent(const char *line)
{
    const char *end = skip_hex_word(skip_blanks(line));

    return end && (*line == '\t' || end - line == TAB_WIDTH + ADDRESS_WIDTH);
}

/* The parenthesis that the text's last one closes: an object may end in " (deleted)". */
static const char *find_object(const char *start, const char *end)
{
    unsigned depth = 0;

    if (end == start || end[-1] != ')')
        return NULL;
    for (const char *at = end; at-- > start;) {
        depth += *at == ')';
        if (*at == '(' && --depth == 0)
            return at == start || is_blank(at[-1]) ? at : NULL;
    }
    return NULL;
}

static struct slice unless_unknown(struct slice text)
{
    return slice_is(text, "[unknown]") ? (struct slice){0} : text;
}

static struct perf_frame frame_between(const char *at, const char *end)
{
    struct perf_frame frame = {0};

    scan_hex(&at, &frame.address);
    struct slice text = slice_trim(slice_between(at, MAX(at, end)));
    const char *object = find_object(text.text, slice_end(text));
    struct slice function = slice_trim(slice_between(text.text, object ?: slice_end(text)));
    const char *plus = memrchr(function.text, '+', function.size);

    frame.function =
        unless_unknown(plus && has_hex_prefix(plus + 1) ? slice_between(function.text, plus) : function);
    if (object)
        frame.object = unless_unknown(slice_between(object + 1, slice_end(text) - 1));
    if (slice_is(frame.object, "//anon"))
        frame.object = slice_of("[anon]");
    frame.inlined = slice_is(frame.object, "inlined");
    if (frame.inlined)
        frame.object = (struct slice){0};
    return frame;
}

bool perf_parse_frame(const char *line, struct perf_frame *frame)
{
    const char *at = skip_blanks(line);

    if (!skip_hex_word(at))
        return false;
    *frame = frame_between(at, at + strlen(at));
    return true;
}

/* Whether the word starts a column that comes after the instruction's name. */
static bool follows_name(const char *word)
{
    const char *unit = skip_digits(word);
    bool is_page_size = unit > word && *unit && strchr("KMG", *unit) && skip_word(unit) == unit + 1;

    return is_page_size || starts_with(word, "N/A") || starts_with(word, "ilen: ") ||
           starts_with(word, "insn: ") || starts_with(word, "ABI:");
}

bool perf_is_trailer(const char *line)
{
    return (*line == '|' && is_digit(line[1])) || (*line == ' ' && follows_name(line + 1));
}

struct column {
    const char *start;
    const char *end; /* with any name */
    size_t width;    /* of the address, from the end of the text before it */
};

/* Text whose blanks were squeezed has no padding, so a long number counts too. */
static bool starts_column(const char *previous_end, const char *word)
{
    const char *end = skip_hex_word(word);

    return end && (end - previous_end >= ADDRESS_WIDTH ||
                   (end - word >= 6 && word + strspn(word, "abcdefABCDEF") < end));
}

static size_t split_columns(const char *line, const char *payload, struct column *columns)
{
    const char *previous_end = payload;
    size_t count = 0;
    bool in_name = false;

    while (previous_end > line && is_blank(previous_end[-1]))
        previous_end--;
    for (const char *word = payload; *word && !(in_name && follows_name(word));
         word = skip_blanks(previous_end)) {
        const char *end = skip_word(word);

        if (starts_column(previous_end, word) || (word == payload && skip_hex_word(word))) {
            if (count == MAX_ADDRESS_COLUMNS)
                break;
            /* The number before "|OP" is `data_src`. */
            in_name = *skip_blanks(end) != '|';
            if (in_name)
                columns[count++] =
                    (struct column){word, end, (size_t)(end - previous_end) + (previous_end == line)};
        } else if (in_name && *previous_end == '\t') { /* `disasm` */
            break;
        } else if (in_name) {
            columns[count - 1].end = end;
        }
        previous_end = end;
    }
    return count;
}

/*
 * The order is the data address, weights, the instruction and the physical address. All are 16 wide, the
 * first comes after one blank, and the instruction alone has one more.
 */
void perf_parse_addresses(const char *line, const char *payload, struct perf_frame *data,
                          struct perf_frame *instruction)
{
    struct column columns[MAX_ADDRESS_COLUMNS];
    size_t count = split_columns(line, payload, columns), code = 1;

    *data = *instruction = (struct perf_frame){0};
    if (count == 0)
        return;
    while (code < count && columns[code].width == ADDRESS_WIDTH)
        code++;
    /* A named kernel address fills its column, and so has this width also where blanks were squeezed. */
    bool first_is_data =
        columns[0].start == payload &&
        (columns[0].width == ADDRESS_WIDTH + 1 || columns[0].width == FLAGS_WIDTH + ADDRESS_WIDTH + 1) &&
        (skip_word(payload) - payload < ADDRESS_WIDTH || columns[0].end == skip_word(payload));
    if (code == count && !first_is_data)
        code = 0;
    if (code > 0)
        *data = frame_between(columns[0].start, columns[0].end);
    if (code < count)
        *instruction = frame_between(columns[code].start, columns[code].end);
}

bool perf_parse_source(const char *line, struct slice *source, bool *inlined)
{
    if (!starts_with(line, "  ") || !line[2] || is_blank(line[2]))
        return false;
    const char *start = line + 2, *end = skip_word(start);

    /* Without lines, perf prints "object[offset]" or "symbol+offset". */
    bool has_no_line = end[-1] == ']' || (is_digit(end[-1]) && memchr(start, '+', (size_t)(end - start)) &&
                                          !memchr(start, ':', (size_t)(end - start)));
    *source = (struct slice){0};
    *inlined = strstr(start, " (inlined)") != NULL;
    for (const char *colon = start; !has_no_line && (colon = strchr(colon, ':')); colon++) {
        end = skip_digits(colon + 1);
        if (end == colon + 1 || (*end && !is_blank(*end)))
            continue;
        const char *slash = memrchr(start, '/', (size_t)(colon - start));
        if (colon > start && *start != '?' && colon[1] != '0')
            *source = slice_between(slash ? slash + 1 : start, end);
        return true;
    }
    return has_no_line;
}
