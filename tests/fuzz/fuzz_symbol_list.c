/* kallsyms, System.map and the output of nm. */
#include "fuzz.h"
#include "symbols/symbol_list.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(symbol_list_free) struct symbol_list *list = NULL;

    if (symbol_list_parse((const char *)data, size, &list, NULL) < 0)
        return 0;
    const char *name = symbol_list_find(list, UINT64_C(0xffffffff81300010), NULL);
    FUZZ_CHECK(!name || *name);
    return 0;
}
