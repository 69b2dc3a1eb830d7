/* Tells CPython's code objects apart, and copies what names them. */
#pragma once

#include "python_function_names.h"
#include "runtime_code.h"

#define PYTHON_HASHED_TABLE_SIZE 64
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
    __u64 state = view_word(&reader->view, PYTHON_STATE_OFFSET);
    __u64 head_size =
        state & PYTHON_STATE_ASCII ? reader->layout.string.ascii_size : reader->layout.string.size;

    reader->width = is_string ? PYTHON_STATE_WIDTH(state) : 1;
    reader->left = view_word(&reader->view, PYTHON_LENGTH_OFFSET) * reader->width;
    reader->from = object + (is_string ? head_size : PYTHON_BYTES_OFFSET);
    return !is_string || state & PYTHON_STATE_COMPACT;
}

/* Of a string's last VIEW_SIZE bytes or a table's first few, and of its size. 0 if it cannot be read. */
__noinline __u64 python_hash_content(struct python_reader *reader, __u64 object, __u64 is_string)
{
    if (!reader || !python_find_content(reader, object, is_string))
        return 0;
    __u64 hash = view_word(&reader->view, PYTHON_HASH_OFFSET), size = reader->left;
    if (is_string && hash != PYTHON_NO_HASH)
        return hash;

    __u64 skipped = is_string && size > VIEW_SIZE ? (size - VIEW_SIZE + 7) & -8 : 0;
    __u64 wanted = MIN(size - skipped, is_string ? VIEW_SIZE : PYTHON_HASHED_TABLE_SIZE);
    if (!view_open(&reader->view, reader->from + skipped, (wanted + 7) & -8))
        return 0;
    hash = size + 1;
    if (wanted % sizeof(__u64)) /* What follows the end may be anything. */
        hash ^= view_word(&reader->view, wanted & -8) << (64 - wanted % sizeof(__u64) * 8);
    __u64 words = wanted / sizeof(__u64);
    OPAQUE(words);
    for (__u64 i = 0; i < VIEW_SIZE / sizeof(__u64) && i != words; i++)
        hash = mix_into(hash, view_word(&reader->view, i * sizeof(__u64)));
    return hash;
}

/*
 * Reads the code object at `address` and works out its id. From 3.12 each has a serial number. Before, new
 * code often takes the very addresses of old code and of all its parts, so only their content tells the two
 * apart.
 */
__noinline int python_read_code(struct python_reader *reader, __u64 address)
{
    if (!reader || !view_open(&reader->view, address, reader->layout.code.size))
        return false;
    const struct user_view *view = &reader->view;
    const struct python_layout *layout = &reader->layout;
    __u32 serial = layout->code.version ? view_field(view, layout->code.version) : 0;

    reader->code = address;
    reader->first_line = view_field(view, layout->code.first_line);
    reader->first_traceable = view_field(view, layout->code.first_traceable);
    for (int i = 0; i < PYTHON_CODE_PARTS; i++)
        reader->parts[i] = view_word(view, layout->code.parts[i]);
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
    reader->id = mix_into(reader->id, python_hash_content(reader, reader->parts[PYTHON_NAME], true));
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

    if (bpf_probe_read_user(message->bytes + at, size, (void *)reader->from) < 0) {
        __u64 hidden = mapped_page(&reader->view, reader->from);

        if (!hidden ||
            bpf_probe_read_kernel(message->bytes + at, size, (void *)(hidden + reader->from % PAGE_SIZE)) < 0)
            return false;
    }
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
    reader->copied = 0;
    for (int i = 0; i < PYTHON_CODE_PARTS; i++)
        missing = missing * 2 + !python_copy_part(reader, &message->code.parts[i], reader->parts[i],
                                                  i != PYTHON_LINE_TABLE);
    if (missing) {
        reader->id = mix_into(reader->id, missing);
        if (code_was_sent(reader->id))
            return true;
    }
    python_find_function_name(reader);
    python_copy_part(reader, &message->code.parts[PYTHON_FUNCTION_NAME], reader->parts[PYTHON_FUNCTION_NAME],
                     true);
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
