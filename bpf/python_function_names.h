/*
 * Before 3.11 a qualified name belongs to the function, and a frame does not point to its function. But
 * whoever called the function still holds it, so its address is somewhere on the native stack.
 */
#pragma once

#include "python_reader.h"

#define PYTHON_FUNCTION_TYPE_NAME 0x6e6f6974636e7566ULL /* "function" */

/* The qualified name of `object`, if that is a function of the code in hand. Else 0. */
static __always_inline __u64 python_name_if_function(struct python_reader *reader, __u64 object)
{
    const struct python_layout *layout = &reader->layout;
    struct user_view *view = &reader->view;

    if (object % PYTHON_OBJECT_ALIGNMENT || object < PAGE_SIZE || object >= view->address_limit)
        return 0;
    struct shown shown = view_open_slowly(view, object, layout->function.size);
    if (!shown.place || shown_word(shown, layout->function.code) != reader->code)
        return 0;
    __u64 name = shown_word(shown, layout->function.name), type = shown_word(shown, PYTHON_TYPE_OFFSET);
    __u64 type_name = 0, text = 0;

    bpf_probe_read_user(&type_name, sizeof(type_name), (void *)(type + PYTHON_TYPE_NAME_OFFSET));
    bpf_probe_read_user(&text, sizeof(text), (void *)type_name);
    return text == PYTHON_FUNCTION_TYPE_NAME ? name : 0;
}

/* Tries one word of the stack. */
static long python_word_step(__u32 index __attribute__((unused)), struct python_reader **context)
{
    struct python_reader *reader = *context;
    __u64 word = 0;

    if (!reader->search.words_left || reader->search.at >= reader->search.end)
        return STOP_LOOP_IF(true);
    /* The stack's lowest page is absent if this fault is for it. */
    if (bpf_probe_read_user(&word, sizeof(word), (void *)reader->search.at) < 0)
        reader->search.at |= PAGE_SIZE - sizeof(word);
    reader->parts[PYTHON_QUALIFIED_NAME] = python_name_if_function(reader, word);
    reader->search.words_left--;
    reader->search.at += sizeof(word);
    return STOP_LOOP_IF(reader->parts[PYTHON_QUALIFIED_NAME] != 0);
}

/* Sets the PYTHON_QUALIFIED_NAME part of the code in hand, or clears it. */
static __always_inline void python_find_function_name(struct python_reader *reader)
{
    const struct python_layout *layout = &reader->layout;
    __u64 start = reader->search.at, *name = &reader->parts[PYTHON_QUALIFIED_NAME];

    *name = 0;
    if (!(view_read_word(&reader->view, reader->code + PYTHON_OLD_FLAGS_WORD) >> 32 & PYTHON_IS_FUNCTION))
        return;
    /* A generator may have outlived its function, so it has the name itself. */
    __u64 generator = view_read_word(&reader->view, reader->frame + layout->generator.in_frame);
    if (generator) {
        *name = view_read_word(&reader->view, generator + layout->generator.name);
        return;
    }
    bpf_loop(PYTHON_SEARCHED_WORDS, python_word_step, &reader, 0);
    /* Frames are taken from the innermost on, so the next search goes on from a find. */
    if (!*name)
        reader->search.at = start;
}
