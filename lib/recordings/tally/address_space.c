#include "recordings/tally/address_space.h"

#include <errno.h>

int address_space_add(struct address_space *space, const struct region *region)
{
    if (space->count == ADDRESS_SPACE_MAX_REGIONS)
        return -E2BIG;
    if (space->count == space->capacity) {
        size_t capacity = MAX(space->capacity * 2, 16);
        struct region *regions = reallocarray(space->regions, capacity, sizeof(*regions));

        if (!regions)
            return -ENOMEM;
        space->regions = regions;
        space->capacity = capacity;
    }
    space->regions[space->count++] = *region;
    return 0;
}

static int compare_regions(const void *left, const void *right)
{
    const struct region *a = left, *b = right;

    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->end < b->end) - (a->end > b->end);
}

/* A copy taken while the process ran can repeat a line or overlap itself; the earlier start wins. */
void address_space_seal(struct address_space *space)
{
    size_t kept = 0;

    if (space->count == 0)
        return;
    qsort(space->regions, space->count, sizeof(*space->regions), compare_regions);
    for (size_t i = 0; i < space->count; i++) {
        struct region region = space->regions[i];
        uint64_t start = kept ? MAX(region.start, space->regions[kept - 1].end) : region.start;

        region.offset += start - region.start;
        region.start = start;
        if (region.start < region.end)
            space->regions[kept++] = region;
    }
    space->count = kept;
}

void address_space_release(struct address_space *space)
{
    free(space->regions);
    *space = (struct address_space){0};
}

size_t address_space_search(const struct address_space *space, uint64_t address)
{
    size_t low = 0, high = space->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (space->regions[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct region *address_space_find(const struct address_space *space, uint64_t address)
{
    size_t index = address_space_search(space, address);

    return index < space->count && space->regions[index].start <= address ? &space->regions[index] : NULL;
}

static bool scan_perms(const char **at, uint32_t *out)
{
    const char *perms = *at;

    if (skip_word(perms) - perms != 4 || strspn(perms, "rwxsp-") != 4)
        return false;
    *out = PERM_KNOWN | (perms[0] == 'r' ? PERM_READ : 0) | (perms[1] == 'w' ? PERM_WRITE : 0) |
           (perms[2] == 'x' ? PERM_EXEC : 0) | (perms[3] == 's' ? PERM_SHARED : 0);
    *at += 4;
    return true;
}

bool maps_parse_line(const char *line, struct region *region, struct slice *name)
{
    const char *at = skip_blanks(line);
    uint64_t ignored = 0;

    if (!scan_hex(&at, &region->start) || !scan_char(&at, '-') || !scan_hex(&at, &region->end))
        return false;
    at = skip_blanks(at);
    if (!scan_perms(&at, &region->perms))
        return false;
    at = skip_blanks(at);
    if (!scan_hex(&at, &region->offset))
        return false;
    at = skip_blanks(at);
    if (!scan_hex(&at, &ignored) || !scan_char(&at, ':') || !scan_hex(&at, &ignored))
        return false;
    at = skip_blanks(at);
    if (!scan_decimal(&at, &ignored) || (*at && !is_blank(*at)))
        return false;
    *name = slice_of(skip_blanks(at));
    region->is_file = name->text[0] == '/';
    return region->start < region->end;
}

/* smaps follows each mapping with lines such as "Rss: 4 kB". */
static bool is_smaps_detail(const char *line)
{
    return line[0] >= 'A' && line[0] <= 'Z' && *skip_name(line) == ':';
}

int maps_read_line(struct address_space *space, struct profile *profile, struct lines *lines)
{
    struct region region = {0};
    struct slice name = {0};

    if (!lines->size || lines->text[0] == '#' || (space->count && is_smaps_detail(lines->text)))
        return 0;
    if (!maps_parse_line(lines->text, &region, &name))
        return lines_reject(lines, "it is not a line of /proc/PID/maps");
    region.name =
        name.size ? profile_string_sized(profile, name.text, name.size) : profile_string(profile, "[anon]");
    if (region.is_file && !space->program)
        space->program = region.name;
    int r = address_space_add(space, &region);
    return r < 0 ? lines_fail(lines, "cannot hold more mappings: %s", strerror(-r)) : 0;
}
