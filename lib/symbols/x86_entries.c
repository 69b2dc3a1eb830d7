/* Finds where functions start without symbols: at the targets of calls, and where code takes an address. */
#include "x86.h"

/* How far from an instruction the code that refers to its function is looked for. */
#define REACH ((uint64_t)1 << 20)
#define CALL 0xe8
#define LEA 0x8d

/* Whether the bytes before `address` may be padding, or an instruction that ends a function. */
static bool follows_an_end(const struct machine_code *code, uint64_t address)
{
    size_t size;
    const uint8_t *bytes = elf_image_at(code->image, address - 6, &size);

    if (size < 6)
        return true;
    const uint8_t *end = bytes + 6;
    bool is_padded = address % 4 == 0 && (end[-1] == 0 || end[-1] == 0x90 || end[-1] == 0xcc);
    bool jumps = end[-2] == 0xeb || end[-5] == 0xe9 || end[-2] == 0xff || end[-3] == 0xff || end[-6] == 0xff;

    return is_padded || jumps || end[-5] == CALL || end[-1] == 0xc3 || end[-1] == 0xf4 || end[-1] == 0x0b;
}

static void add_target(struct machine_code *code, const uint8_t *displacement, uint64_t next_ip)
{
    int32_t distance;

    memcpy(&distance, displacement, sizeof(distance));
    uint64_t target = next_ip + (uint64_t)distance;
    if (distance && target - code->entries_start < code->entries_end - code->entries_start &&
        follows_an_end(code, target))
        (void)buffer_append(&code->entries, &target, sizeof(target));
}

static int compare_addresses(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}

/* This goes by bytes and not by instructions, so a few of the entries are false. */
static void scan_around(struct machine_code *code, const GElf_Phdr *segment, uint64_t address)
{
    uint64_t start = address - MIN(address - segment->p_vaddr, 2 * REACH);
    size_t size;
    const uint8_t *bytes = elf_image_at(code->image, start, &size);

    size = MIN(size, 4 * REACH);
    buffer_clear(&code->entries);
    code->entries_start = start;
    code->entries_end = start + size;
    code->entries_center = address;
    for (size_t i = 1; i + 6 <= size; i++) {
        if (bytes[i] == CALL)
            add_target(code, bytes + i + 1, start + i + 5);
        else if (bytes[i] == LEA && (bytes[i - 1] & 0xfb) == 0x48 && (bytes[i + 1] & 0xc7) == 5)
            add_target(code, bytes + i + 2, start + i + 6);
    }
    if (code->entries.size)
        qsort(code->entries.data, code->entries.size / sizeof(uint64_t), sizeof(uint64_t), compare_addresses);
}

void x86_load_entries(struct machine_code *code, uint64_t address)
{
    if (address - code->entries_start < code->entries_end - code->entries_start &&
        address - code->entries_center + REACH < 2 * REACH)
        return;
    for (unsigned i = 0; i < code->image->segment_count; i++)
        if (address - code->image->segments[i].p_vaddr < code->image->segments[i].p_filesz)
            scan_around(code, &code->image->segments[i], address);
}

uint64_t x86_entry_before(const struct machine_code *code, uint64_t address)
{
    const uint64_t *entries = (const uint64_t *)code->entries.data;
    size_t low = 0, high = code->entries.size / sizeof(*entries);

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (entries[middle] <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? entries[low - 1] : 0;
}
