/* Symbols without sizes, from text: /proc/kallsyms, System.map or the output of nm. */
#pragma once

#include "base/error.h"

#define SYMBOL_LIST_MAX_BYTES ((size_t)512 << 20)

struct symbol_list;

/* False for a line that has no place in such a text. The parser skips those. */
bool symbol_list_knows_line(const char *text);

/* `text` need not be sorted. A list whose addresses are all zero is valid and names nothing. */
int symbol_list_parse(const char *text, size_t size, struct symbol_list **out, struct error *error);
int symbol_list_read(int fd, struct symbol_list **out, struct error *error);
void symbol_list_free(struct symbol_list *list);
DEFINE_AUTO(struct symbol_list *, symbol_list_free)

size_t symbol_list_count(const struct symbol_list *list);
/* The function that holds `address`, or NULL. `module`, if given, is set to its module's name or NULL. */
const char *symbol_list_find(const struct symbol_list *list, uint64_t address, const char **module);
/* True for the kernel image's own code, which unlike a module's never changes. */
bool symbol_list_in_kernel_image(const struct symbol_list *list, uint64_t address);
