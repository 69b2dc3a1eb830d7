#include "recordings/formats/dat_options.h"

#include <errno.h>
#include <sys/stat.h>

#define MAGIC_SIZE 10
#define MAX_OPTION_SIZE (64u << 20)
#define MAX_SECTIONS 4096
#define MAX_CPU_BUFFERS 65536
#define MIN_PAGE_SIZE 1024
#define SECTION_COMPRESSED 1

enum option_id {
    OPTION_DONE = 0,
    OPTION_DATE = 1,
    OPTION_CPU_STATISTICS = 2,
    OPTION_BUFFER = 3,
    OPTION_UNAME = 5,
    OPTION_TIME_OFFSET = 7,
    OPTION_PROCESS_MAPS = 10,
    OPTION_CYCLES = 14,
    OPTION_LATENCY_TEXT = 22,
};

/* Once `failed`, it reads zeros. */
struct cursor {
    int fd;
    uint64_t offset;
    uint64_t size;
    bool big_endian;
    char version;
    uint32_t cpu_count; /* in version 6 */
    bool failed;
};

static void skip(struct cursor *cursor, uint64_t size)
{
    cursor->failed |= cursor->offset > cursor->size || size > cursor->size - cursor->offset;
    cursor->offset += cursor->failed ? 0 : size;
}

static void take(struct cursor *cursor, void *into, size_t size)
{
    uint64_t offset = cursor->offset;

    skip(cursor, size);
    cursor->failed = cursor->failed || pread(cursor->fd, into, size, (off_t)offset) != (ssize_t)size;
    if (cursor->failed)
        memset(into, 0, size);
}

static uint64_t take_number(struct cursor *cursor, size_t size)
{
    unsigned char bytes[8];
    uint64_t value = 0;

    take(cursor, bytes, size);
    for (size_t i = 0; i < size; i++)
        value = value << 8 | bytes[cursor->big_endian ? i : size - 1 - i];
    return value;
}

/* Returns its first character. */
static char skip_string(struct cursor *cursor)
{
    char first = (char)take_number(cursor, 1);

    for (char next = first; next;)
        next = (char)take_number(cursor, 1);
    return first;
}

/* "PID COUNT PROGRAM", then "START END NAME" for each mapping, all in hex. */
static int read_process_maps(char *text, struct tally *tally)
{
    struct profile *profile = tally_profile(tally);
    struct address_space space = {0};
    int r = 0;

    for (const char *at; r >= 0 && (at = strsep(&text, "\n")) && *at;) {
        struct region region = {0};

        if (!scan_hex(&at, &region.start) || !scan_char(&at, ' ') || !scan_hex(&at, &region.end))
            break;
        at = skip_blanks(at);
        region.name = profile_string_sized(profile, at, MIN(strlen(at), PROFILE_MAX_TEXT / 4));
        region.is_file = *at == '/';
        if (space.pid)
            r = address_space_add(&space, &region);
        else if (region.start > 0 && region.start <= INT32_MAX)
            space = (struct address_space){.pid = (int32_t)region.start, .program = region.name};
        else
            break;
    }
    if (r >= 0 && space.count)
        tally_add_space(tally, &space);
    address_space_release(&space);
    return r;
}

/* "Linux HOST RELEASE MACHINE" */
static void read_uname(const char *text, struct dat_options *out)
{
    const char *host = skip_blanks(skip_word(text));
    size_t size = MIN((size_t)(skip_word(host) - host), sizeof(out->host) - 1);

    memcpy(out->host, host, size);
    out->host[size] = '\0';
    out->foreign = !ends_with(text, "x86_64") && !ends_with(text, "86");
}

static void read_cpu_statistics(const char *text, struct dat_options *out)
{
    static const char *const labels[] = {"\noverrun: ", "\ndropped events: "};

    for (size_t i = 0; i < ARRAY_SIZE(labels); i++) {
        const char *at = strstr(text, labels[i]);
        uint64_t count = 0;

        if (at && scan_text(&at, labels[i]) && scan_decimal(&at, &count))
            out->overruns += count;
    }
}

static void add_cpu(struct cursor *cursor, struct dat_cpu cpu, struct dat_options *out)
{
    cpu.offset = take_number(cursor, 8);
    cpu.size = take_number(cursor, 8);
    if (cpu.size == 0 || cursor->failed)
        return;
    cursor->failed = cpu.offset > cursor->size || cpu.page_size < MIN_PAGE_SIZE;
    buffer_append(&out->cpus, &cpu, sizeof(cpu));
}

/* In version 6, a label and then a table with every CPU. */
static void read_cpu_table(struct cursor *cursor, struct dat_options *out)
{
    char label[10];

    take(cursor, label, sizeof(label));
    out->is_latency_text |= memcmp(label, "latency  ", sizeof(label)) == 0;
    cursor->failed |= memcmp(label, "flyrecord", sizeof(label)) != 0;
    for (uint32_t i = 0; i < cursor->cpu_count && !cursor->failed; i++)
        add_cpu(cursor, (struct dat_cpu){.number = i, .page_size = out->page_size}, out);
}

/* A trace instance. Version 7 lists its CPUs here, and tells in its section's header if they are compressed.
 */
static void read_buffer(struct cursor *cursor, struct dat_options *out)
{
    struct cursor section = *cursor;

    section.offset = take_number(cursor, 8);
    if (cursor->version == '6') {
        read_cpu_table(&section, out);
    } else {
        skip(&section, 2);
        struct dat_cpu cpu = {.compressed = take_number(&section, 2) & SECTION_COMPRESSED};

        skip_string(cursor);
        skip_string(cursor);
        cpu.page_size = (uint32_t)take_number(cursor, 4);
        for (uint64_t count = take_number(cursor, 4); count && !cursor->failed; count--) {
            cpu.number = (uint32_t)take_number(cursor, 4) & INT32_MAX;
            add_cpu(cursor, cpu, out);
        }
    }
    cursor->failed |= section.failed;
}

static int read_text_option(struct cursor *cursor, uint64_t id, uint64_t size, struct tally *tally,
                            struct dat_options *out)
{
    if (size > MIN(MAX_OPTION_SIZE, cursor->size))
        return -EBADMSG;
    AUTO_FREE char *text = calloc(size + 1, 1);
    if (!text)
        return -ENOMEM;
    take(cursor, text, size);
    if (id == OPTION_UNAME)
        read_uname(text, out);
    else if (id == OPTION_CPU_STATISTICS)
        read_cpu_statistics(text, out);
    else if (id == OPTION_DATE || id == OPTION_TIME_OFFSET)
        out->time_offset_ns += strtoull(text, NULL, 0) * (id == OPTION_DATE ? MICROSECOND : 1);
    return id == OPTION_PROCESS_MAPS && tally ? read_process_maps(text, tally) : 0;
}

/* Stops after the ID of the option that ends the list. */
static int read_options(struct cursor *cursor, struct tally *tally, struct dat_options *out)
{
    int r = 0;

    for (uint64_t id; r >= 0 && (id = take_number(cursor, 2)) != OPTION_DONE;) {
        uint64_t size = take_number(cursor, 4);
        struct cursor content = *cursor;

        skip(cursor, size);
        if (id == OPTION_BUFFER) {
            read_buffer(&content, out);
        } else if (id == OPTION_CYCLES) {
            out->cycles_multiplier = (uint32_t)take_number(&content, 4);
            out->cycles_shift = take_number(&content, 4) % 64;
        } else if (id == OPTION_UNAME || id == OPTION_CPU_STATISTICS || id == OPTION_PROCESS_MAPS ||
                   id == OPTION_DATE || id == OPTION_TIME_OFFSET) {
            r = read_text_option(&content, id, size, tally, out);
        }
        out->is_latency_text |= id == OPTION_LATENCY_TEXT;
        cursor->failed |= content.failed;
    }
    return r;
}

static void skip_event_formats(struct cursor *cursor)
{
    for (uint64_t count = take_number(cursor, 4); count && !cursor->failed; count--)
        skip(cursor, take_number(cursor, 8));
}

/* The options follow two headers, the event formats, kallsyms, printk formats, task names and the CPU count.
 */
static int read_version_6(struct cursor *cursor, struct tally *tally, struct dat_options *out)
{
    char label[10];

    for (int i = 0; i < 2; i++) {
        skip_string(cursor);
        skip(cursor, take_number(cursor, 8));
    }
    skip_event_formats(cursor);
    for (uint64_t systems = take_number(cursor, 4); systems && !cursor->failed; systems--) {
        skip_string(cursor);
        skip_event_formats(cursor);
    }
    skip(cursor, take_number(cursor, 4));
    skip(cursor, take_number(cursor, 4));
    skip(cursor, take_number(cursor, 8));
    cursor->cpu_count = (uint32_t)take_number(cursor, 4);

    struct cursor table = *cursor;
    take(cursor, label, sizeof(label));
    if (memcmp(label, "options  ", sizeof(label)) != 0)
        *cursor = table;
    int r = cursor->offset == table.offset ? 0 : read_options(cursor, tally, out);
    read_cpu_table(cursor, out);
    return r;
}

/* Each section of options ends with the offset of the next. */
static int read_version_7(struct cursor *cursor, struct tally *tally, struct dat_options *out)
{
    uint64_t start = cursor->offset;

    skip_string(cursor);
    struct cursor name = {.fd = cursor->fd, .offset = start + 1, .size = cursor->size};
    out->uses_zlib = take_number(&name, 1) == 'l'; /* "zlib", "zstd" or "none" */
    skip_string(cursor);
    for (unsigned sections = 0; sections < MAX_SECTIONS; sections++) {
        uint64_t next = take_number(cursor, 8);

        if (next == 0)
            return 0;
        cursor->offset = next;
        skip(cursor, 2);
        if (take_number(cursor, 2) & SECTION_COMPRESSED)
            return -EBADMSG;
        skip(cursor, 4 + 8);
        int r = read_options(cursor, tally, out);
        if (r < 0)
            return r;
        skip(cursor, 4);
    }
    return -EBADMSG;
}

int dat_options_read(int fd, struct tally *tally, struct dat_options *out)
{
    struct stat status;

    if (fstat(fd, &status) < 0)
        return -errno;
    struct cursor cursor = {.fd = fd, .offset = MAGIC_SIZE, .size = (uint64_t)status.st_size};
    char version = cursor.version = skip_string(&cursor);
    cursor.big_endian = take_number(&cursor, 1);
    skip(&cursor, 1);
    *out = (struct dat_options){
        .page_size = (uint32_t)take_number(&cursor, 4),
        .big_endian = cursor.big_endian,
        .cpus.limit = MAX_CPU_BUFFERS * sizeof(struct dat_cpu),
    };
    if (cursor.failed || out->page_size < MIN_PAGE_SIZE)
        return -EBADMSG;
    if (version != '6' && version != '7')
        return -EPROTONOSUPPORT;
    int r = version == '6' ? read_version_6(&cursor, tally, out) : read_version_7(&cursor, tally, out);
    return r >= 0 && (cursor.failed || out->cpus.error) ? -EBADMSG : r;
}
