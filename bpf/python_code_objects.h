/* Tells CPython's code objects apart, and copies what names them. */
#pragma once

#include "python_function_names.h"
#include "runtime_code.h"

#define PYTHON_HASHED_SIZE 96
#define PYTHON_COPY_SIZE (3 * PYTHON_MAX_STRING_SIZE + PYTHON_MAX_TABLE_SIZE)
#define PYTHON_COPY_STEPS (PYTHON_MAX_TABLE_SIZE / SHADOW_PAGE_SIZE + 1)

/* It is built in the slot's window, which is free once the native stack is sent. */
struct python_code_message {
    struct runtime_code_record record;
    struct python_code code;
    __u8 bytes[PYTHON_COPY_SIZE];
};

_Static_assert(sizeof(struct python_code_message) <= sizeof(struct window), "it fits in a window");

/* Finds a part's content, and leaves its head in the view. False if it cannot be read. */
static __always_inline bool python_find_content(struct python_reader *reader, __u64 object, bool is_string)
{
    if (!view_open(&reader->view, object, PYTHON_STATE_OFFSET + sizeof(__u64)))
        return false;
    __u64 state = is_string ? view_word(&reader->view, PYTHON_STATE_OFFSET) : 0;
    __u64 head_size =
        state & PYTHON_STATE_ASCII ? reader->layout.string.ascii_size : reader->layout.string.size;

    reader->width = is_string ? PYTHON_STATE_WIDTH(state) : 1;
    reader->left = view_word(&reader->view, PYTHON_LENGTH_OFFSET) * reader->width;
    reader->from = object + (is_string ? head_size : PYTHON_BYTES_OFFSET);
    return !is_string || state & PYTHON_STATE_COMPACT;
}

/* Of its size and its last PYTHON_HASHED_SIZE bytes. 0 if it cannot be read. */
__noinline __u64 python_hash_content(struct python_reader *reader, __u64 object, __u64 is_string)
{
    if (!reader || !python_find_content(reader, object, is_string))
        return 0;
    /* Whole words. What follows the content in the last one may be anything, but does not change. */
    __u64 hash = reader->left + 1, end = (reader->left + 7) & -8, size = MIN(end, PYTHON_HASHED_SIZE);
    if (!size || !view_open(&reader->view, reader->from + end - size, size))
        return 0;
#pragma nounroll
    for (__u8 at = 0; at < PYTHON_HASHED_SIZE && at != size; at += sizeof(__u64)) {
        hash = add_to_hash(hash, view_word(&reader->view, at));
        OPAQUE(size);
    }
    return hash;
}

/* The compiler interns names, so they hold their own hash. */
static __always_inline __u64 python_hash_name(struct python_reader *reader)
{
    __u64 hash = view_read_word(&reader->view, reader->parts[PYTHON_NAME] + PYTHON_HASH_OFFSET);

    return hash == PYTHON_NO_HASH ? python_hash_content(reader, reader->parts[PYTHON_NAME], true) : hash;
}

/*
 * Reads the code object at `address` and works out its id. From 3.12 each has a serial number. Before, new
 * code often takes the very addresses of old code and of all its parts, so only their content tells the two
 * apart.
 */
static __always_inline bool python_read_code(struct python_reader *reader, __u64 address)
{
    if (!view_open(&reader->view, address, reader->layout.code.size))
        return false;
    struct user_view *view = &reader->view;
    const struct python_layout *layout = &reader->layout;
    __u32 serial = layout->code.version ? view_field(view, layout->code.version) : 0;

    reader->code = address;
    reader->first_line = view_field(view, layout->code.first_line);
    reader->first_traceable =
        layout->code.first_traceable ? view_field(view, layout->code.first_traceable) : 0;
    for (int i = 0; i < PYTHON_PARTS; i++)
        reader->parts[i] = layout->code.parts[i] ? view_word(view, layout->code.parts[i]) : 0;
    reader->id = mix_into(mix_into(reader->seed, address), (__u64)serial << 32 | (__u32)reader->first_line);
    if (serial) {
        reader->id = mix_into(reader->id, reader->parts[PYTHON_FILE]);
        return true;
    }
    if (reader->hashed_file != reader->parts[PYTHON_FILE]) {
        reader->hashed_file = reader->parts[PYTHON_FILE];
        reader->file_hash = python_hash_content(reader, reader->hashed_file, true);
    }
    reader->id = mix_into(reader->id, reader->file_hash);
    reader->id = mix_into(reader->id, python_hash_name(reader));
    if (reader->parts[PYTHON_QUALIFIED_NAME] &&
        reader->parts[PYTHON_QUALIFIED_NAME] != reader->parts[PYTHON_NAME])
        reader->id =
            mix_into(reader->id, python_hash_content(reader, reader->parts[PYTHON_QUALIFIED_NAME], true));
    reader->id = mix_into(reader->id, python_hash_content(reader, reader->parts[PYTHON_LINE_TABLE], false));
    return true;
}

/* Copies the part in hand up to the end of a page. False once there is no more to do. */
__noinline int python_copy_step(struct python_reader *reader)
{
    if (!reader)
        return false;
    __u32 slot = reader->slot;
    struct python_code_message *message = bpf_map_lookup_elem(&windows, &slot);
    __u64 size = MIN(reader->left, SHADOW_PAGE_SIZE - reader->from % SHADOW_PAGE_SIZE), at = reader->copied;
    OPAQUE(size);
    OPAQUE(at);
    /* The window is a page longer than any copy. */
    if (!message || size > SHADOW_PAGE_SIZE || at > PYTHON_COPY_SIZE - sizeof(struct python_code) * 2)
        return false;

    if (!view_copy(&reader->view, message->bytes + at, size, reader->from))
        return false;
    reader->from += size;
    reader->left -= size;
    reader->copied += size;
    return reader->left != 0;
}

/* False, with nothing copied, if it is not in memory. */
__noinline int python_copy_part(struct python_reader *reader, struct python_part *part, __u64 object,
                                __u64 is_string)
{
    if (!reader || !part)
        return false;
    __u32 start = reader->copied;

    *part = (struct python_part){0};
    if (!python_find_content(reader, object, is_string))
        return false;
    reader->left = MIN(reader->left, is_string ? PYTHON_MAX_STRING_SIZE : PYTHON_MAX_TABLE_SIZE);
    for (__u64 step = 0; step < PYTHON_COPY_STEPS && python_copy_step(reader); step++)
        ;
    if (reader->left)
        reader->copied = start;
    *part = (struct python_part){reader->copied - start, reader->width};
    return !reader->left;
}

/* Sends the code in hand. A copy that lacks a part goes under another id, so that a whole one can follow. */
__noinline int python_send_code(struct python_reader *reader)
{
    if (!reader)
        return false;
    __u32 slot = reader->slot;
    struct python_code_message *message = bpf_map_lookup_elem(&windows, &slot);
    if (!message)
        return false;

    __u64 missing = 0;
    view_break_trail(&reader->view);
    reader->copied = 0;
    if (reader->version <= 10)
        python_find_function_name(reader);
#pragma nounroll
    for (int i = 0; i < PYTHON_PARTS; i++)
        missing = missing * 2 + !python_copy_part(reader, &message->code.parts[i], reader->parts[i],
                                                  i != PYTHON_LINE_TABLE);
    if (!reader->parts[PYTHON_QUALIFIED_NAME]) /* Another search would not find one either. */
        missing &= ~1ULL;
    if (missing) {
        reader->id = mix_into(reader->id, missing);
        if (code_was_sent(reader->id))
            return true;
    }
    message->record = (struct runtime_code_record){reader->head, reader->id};
    message->record.head.type = RECORD_RUNTIME_CODE;
    message->code.version = reader->version;
    message->code.first_line = reader->first_line;

    __u64 size = reader->copied;
    OPAQUE(size);
    reader->sent_bytes += size;
    return size <= PYTHON_COPY_SIZE &&
           send_code(&message->record, offsetof(struct python_code_message, bytes) + size);
}
