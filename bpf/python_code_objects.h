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

static __always_inline __u64 add_to_hash(__u64 hash, __u64 word)
{
    return hash * GOLDEN_RATIO + word;
}

/* Where the content of a `str` starts, by its state. */
static __always_inline __u64 python_string_head_size(const struct python_reader *reader, __u64 state)
{
    return state & PYTHON_STATE_ASCII ? reader->layout.string.ascii_size : reader->layout.string.size;
}

/* Makes a part the one in hand. False if it cannot be read. */
static __always_inline bool python_find_content(struct python_reader *reader, __u64 object, bool is_string)
{
    struct shown shown = view_open_slowly(&reader->view, object, PYTHON_HEAD_SIZE);

    if (!shown.place)
        return false;
    __u64 state = shown_word(shown, PYTHON_STATE_OFFSET);
    reader->width = is_string ? PYTHON_STATE_WIDTH(state) : 1;
    reader->left = shown_word(shown, PYTHON_LENGTH_OFFSET) * reader->width;
    reader->from = object + (is_string ? python_string_head_size(reader, state) : PYTHON_BYTES_OFFSET);
    return !is_string || state & PYTHON_STATE_COMPACT;
}

/* Of a part's size and its last PYTHON_HASHED_SIZE bytes. 0 if it cannot be read. */
static __always_inline __u64 python_hash_content(struct python_reader *reader, __u64 object, bool is_string,
                                                 bool is_direct)
{
    struct user_view *view = &reader->view;
    struct shown shown = view_open(view, object, PYTHON_HEAD_SIZE, is_direct);

    if (!shown.place)
        return 0;
    const __u64 *words = shown_words(shown);
    __u64 state = is_string ? words[PYTHON_STATE_OFFSET / sizeof(__u64)] : 0;
    __u64 hash = words[PYTHON_LENGTH_OFFSET / sizeof(__u64)] * (is_string ? PYTHON_STATE_WIDTH(state) : 1);
    /* Whole words. What follows the content in the last one may be anything, but does not change. */
    __u64 end = ((__u32)hash + 7ULL) & -8, size = MIN(end, PYTHON_HASHED_SIZE);

    end += is_string ? python_string_head_size(reader, state) : PYTHON_BYTES_OFFSET;
    if (LIKELY(is_direct && end <= PAGE_SIZE - object % PAGE_SIZE && shown.place != view->copy_address))
        shown.place += end - size;
    else if (!(shown.place = view_fetch(view, object + end - size, size)))
        return 0;
    words = shown_words(shown);
#pragma unroll
    for (__u64 i = 0; i < PYTHON_HASHED_SIZE / sizeof(__u64); i++)
        if (i * sizeof(__u64) < size)
            hash = add_to_hash(hash, words[i]);
    return hash;
}

__noinline __u64 python_hash_slowly(struct python_reader *reader, __u64 object, __u64 is_string)
{
    return reader ? python_hash_content(reader, object, is_string, settings.direct_reads) : 0;
}

/* Beside a copy a call costs little, and it spares the verifier. */
static __always_inline __u64 python_hash_part(struct python_reader *reader, __u64 object, bool is_string,
                                              bool is_direct)
{
    return is_direct ? python_hash_content(reader, object, is_string, true)
                     : python_hash_slowly(reader, object, is_string);
}

/* The compiler interns names, so they hold their own hash. */
static __always_inline __u64 python_hash_name(struct python_reader *reader, __u64 name, bool is_direct)
{
    __u64 hash = view_word_at(&reader->view, name + PYTHON_HASH_OFFSET, is_direct);

    return UNLIKELY(hash == PYTHON_NO_HASH) ? python_hash_slowly(reader, name, true) : hash;
}

/* New code often takes the very addresses of old code and of all its parts, so only their content tells the
 * two apart. */
static __always_inline __u64 python_hash_code(struct python_reader *reader, struct shown code, bool is_direct)
{
    const __u8 *offsets = reader->layout.code.parts;
    __u64 name = shown_word(code, offsets[PYTHON_NAME]), file = shown_word(code, offsets[PYTHON_FILE]);
    __u64 table = shown_word(code, offsets[PYTHON_LINE_TABLE]);
    __u64 qualified =
        offsets[PYTHON_QUALIFIED_NAME] ? shown_word(code, offsets[PYTHON_QUALIFIED_NAME]) : name;
    __u64 hash = shown_field(code, reader->layout.code.first_line);

    if (qualified != name)
        hash = add_to_hash(hash, python_hash_slowly(reader, qualified, true));
    if (reader->hashed_file != file) {
        reader->hashed_file = file;
        reader->file_hash = python_hash_part(reader, file, true, is_direct);
    }
    hash = add_to_hash(mix_into(hash, reader->file_hash), python_hash_name(reader, name, is_direct));
    return add_to_hash(hash, python_hash_part(reader, table, false, is_direct));
}

/*
 * Makes the code object at `address` the one in hand, and works out its id. From 3.12 each has a serial
 * number. In 3.11 a function that is called often has one, which serves as well.
 */
static __always_inline bool python_identify_code(struct python_reader *reader, __u64 address, __u64 function,
                                                 bool is_direct)
{
    struct user_view *view = &reader->view;
    const struct python_layout *layout = &reader->layout;
    __u64 mark = function ? (__u32)view_word_at(view, function + layout->function.version, is_direct) : 0;
    struct shown code = view_open(view, address, layout->code.size, is_direct);
    if (!code.place)
        return false;
    reader->code = address;
    reader->first_traceable =
        layout->code.first_traceable ? shown_field(code, layout->code.first_traceable) : 0;
    if (layout->code.version && (mark = shown_field(code, layout->code.version)))
        mark += shown_word(code, layout->code.parts[PYTHON_FILE])
                << 28; /* Each subinterpreter counts anew. */
    reader->id = mix_into(mix_into(reader->seed, address), mark ?: python_hash_code(reader, code, is_direct));
    return true;
}

/* For the code in hand. A part that cannot be read is 0. */
static __always_inline void python_find_parts(struct python_reader *reader)
{
    const struct python_layout *layout = &reader->layout;
    struct shown code = view_open_slowly(&reader->view, reader->code, layout->code.size);

    reader->first_line = code.place ? shown_field(code, layout->code.first_line) : 0;
    for (int i = 0; i < PYTHON_PARTS; i++)
        reader->parts[i] = code.place && layout->code.parts[i] ? shown_word(code, layout->code.parts[i]) : 0;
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
    reader->copied = 0;
    python_find_parts(reader);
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
