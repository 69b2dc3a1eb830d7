/* Go's function table. Eight bytes give its layout, its count and where each of its six parts starts. */
#include "../../lib/symbols/go_table.h"
#include "fuzz.h"

#define TEXT 0x1000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 8)
        return 0;
    struct go_table table = {.text = TEXT, .quantum = 1, .is_1_20 = data[0] & 1, .function_count = data[1]};
    struct go_bytes *parts[] = {&table.names,  &table.units,     &table.files,
                                &table.values, &table.functions, &table.function_data};

    for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
        if (data[2 + i] < size)
            *parts[i] = (struct go_bytes){data + data[2 + i], size - data[2 + i]};
    for (uint64_t address = TEXT; address < TEXT + 64; address += 13) {
        struct levels levels = {0};
        struct go_frame frame = {0};

        FUZZ_CHECK(go_table_name(&table, address, &levels) == go_table_frame(&table, address, &frame));
        for (unsigned i = 0; i < levels.count; i++)
            FUZZ_CHECK(strlen(levels.at[i].function ?: "") < size && strlen(levels.at[i].file ?: "") < size);
    }
    return 0;
}
