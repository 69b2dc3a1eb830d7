/* The copy of a CPython code object. Four bytes give the offset of an instruction, and the copy follows. */
#include "fuzz.h"
#include "runtimes/runtime.h"

static void check_text(const struct buffer *text)
{
    FUZZ_CHECK(text->size < CODE_NAME_MAX_TEXT);
    FUZZ_CHECK(!text->size || !memchr(text->data, 0, text->size));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUFFER struct buffer function = {0}, source = {0};
    struct runtime_code code = {0};

    if (size < sizeof(code.offset))
        return 0;
    memcpy(&code.offset, data, sizeof(code.offset));
    code.bytes = data + sizeof(code.offset);
    code.size = size - sizeof(code.offset);
    runtime_of_kind(OBJECT_PYTHON)->name_code(code, &function, &source);
    check_text(&function);
    check_text(&source);
    return 0;
}
