/*
 * What the kernel side copies out of a JVM. Four bytes give a place in a method's bytecode. The rest is taken
 * for a method, for the description of an address, and for a stack.
 */
#include "fuzz.h"
#include "runtimes/hotspot_frames.h"
#include "runtimes/runtime.h"

#define MAX_FRAMES 8

static void check_text(const struct buffer *text)
{
    FUZZ_CHECK(!text->size || !memchr(text->data, 0, text->size));
}

static void name_method(struct runtime_code code)
{
    AUTO_BUFFER struct buffer function = {0}, source = {0};

    runtime_of_kind(OBJECT_JAVA)->name_code(code, &function, &source);
    check_text(&function);
    check_text(&source);
    FUZZ_CHECK(function.size <= code.size);
}

/* An item is all of the input, or its last bytes. */
static const void *find_item(void *context, uint64_t id, size_t *size)
{
    const struct runtime_code *input = context;

    *size = id % 2 ? input->size : MIN(input->size, sizeof(struct hotspot_bytecode));
    return (const char *)input->bytes + input->size - *size;
}

static bool read_word(void *context, uint64_t address, uint64_t *word)
{
    const struct runtime_code *input = context;

    if (input->size < sizeof(*word))
        return false;
    memcpy(word, (const char *)input->bytes + address % (input->size - sizeof(*word) + 1), sizeof(*word));
    return true;
}

static void check_frame(const struct hotspot_frame *frame)
{
    FUZZ_CHECK(frame->level_count <= HOTSPOT_MAX_LEVELS);
    FUZZ_CHECK(memchr(frame->stub, 0, sizeof(frame->stub)));
}

static void walk_stack(struct runtime_code *input)
{
    const struct hotspot_items items = {input->offset, find_item, input};
    const uint64_t registers[RECORD_REGISTER_COUNT] = {0};
    struct hotspot_frame frame;
    struct unwinder unwinder;

    if (hotspot_read_site(&items, 0, &frame))
        check_frame(&frame);
    unwinder_start(&unwinder, 0, registers, read_word, input);
    for (int i = 0; i < MAX_FRAMES && hotspot_read_frame(&items, &unwinder, &frame); i++) {
        check_frame(&frame);
        if (!unwinder_step(&unwinder, &frame.rule))
            break;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct runtime_code input = {0};

    if (size < sizeof(input.offset))
        return 0;
    memcpy(&input.offset, data, sizeof(input.offset));
    input.bytes = data + sizeof(input.offset);
    input.size = size - sizeof(input.offset);
    name_method(input);
    walk_stack(&input);
    return 0;
}
