/* Keeps text from watched processes and files harmless. */
#pragma once

#include "base/buffer.h"

/* The length of the valid UTF-8 character at `text`, or 0. `code_point` may be NULL. */
size_t utf8_decode(const char *text, size_t size, uint32_t *code_point);
/* True for valid UTF-8 without a NUL. */
bool text_is_valid(const char *text, size_t size);
/* Appends `text` with "\xNN" for each NUL and each byte that is not valid UTF-8. */
int text_append_valid(struct buffer *out, const char *text, size_t size);
/* The same, also escaping control characters and those that reorder text, so that a terminal only shows it.
 */
int text_append_printable(struct buffer *out, const char *text);
/* Prints "PROGRAM: message" to standard error as one printable line. */
void text_print_message(const char *program, const char *message);
/* What follows the last slash. */
const char *path_basename(const char *path);
