#include "recordings/formats/dat_options.h"

#include <errno.h>
#include <sys/stat.h>

#define MAGIC_SIZE 10
#define MAX_OPTION_SIZE (64u << 20)
#define MAX_SECTIONS 4096
#define SECTION_COMPRESSED 1

enum option_id {
    OPTION_DONE = 0,
    OPTION_CPU_STATISTICS = 2,
    OPTION_UNAME = 5,
    OPTION_PROCESS_MAPS = 10,
};

/* Once `failed`, it reads zeros. */
struct cursor {
    int fd;
    uint64_t offset;
    uint64_t size;
    bool big_endian;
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

/* Stops after the ID of the option that ends the list. */
static int read_options(struct cursor *cursor, struct tally *tally, struct dat_options *out)
{
    for (uint64_t id; (id = take_number(cursor, 2)) != OPTION_DONE;) {
        uint64_t size = take_number(cursor, 4);

        if (id != OPTION_CPU_STATISTICS && id != OPTION_UNAME && id != OPTION_PROCESS_MAPS) {
            skip(cursor, size);
            continue;
        }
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
        else if (tally && read_process_maps(text, tally) < 0)
            return -ENOMEM;
    }
    return 0;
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
    skip(cursor, 4);
    take(cursor, label, sizeof(label));
    return memcmp(label, "options  ", sizeof(label)) == 0 ? read_options(cursor, tally, out) : 0;
}

/* Each section of options ends with the offset of the next. */
static int read_version_7(struct cursor *cursor, struct tally *tally, struct dat_options *out)
{
    skip_string(cursor);
    skip_string(cursor);
    for (unsigned sections = 0; sections < MAX_SECTIONS; sections++) {
        uint64_t next = take_number(cursor, 8);

        if (next == 0)
            return 0;
        cursor->offset = next;
        skip(cursor, 2);
        if (take_number(cursor, 2) & SECTION_COMPRESSED)
            return 0;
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
    char version = skip_string(&cursor);
    cursor.big_endian = take_number(&cursor, 1);
    skip(&cursor, 1);
    *out = (struct dat_options){.page_size = (uint32_t)take_number(&cursor, 4)};
    if (cursor.failed || out->page_size < 1024)
        return -EBADMSG;
    if (version != '6' && version != '7')
        return -EPROTONOSUPPORT;
    int r = version == '6' ? read_version_6(&cursor, tally, out) : read_version_7(&cursor, tally, out);
    return r >= 0 && cursor.failed ? -EBADMSG : r;
}
