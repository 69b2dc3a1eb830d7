/* Kona and Eden CSV: headers, cells, numbers and backtraces. */
#include "fuzz.h"
#include "recordings/formats/format.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_recording(&fault_csv_reader, data, size);
    return 0;
}
