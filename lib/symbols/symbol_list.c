/* Parses "ADDRESS [SIZE] TYPE NAME [MODULE]" lines, and works out where each function ends. */
#include "symbols/symbol_list.h"

#include "base/buffer.h"
#include "symbols/demangle.h"
#include "text_fields.h"

#include <errno.h>

#define READ_CHUNK ((size_t)256 << 10)
#define MAX_FUNCTION_BYTES (UINT64_C(1) << 20)
#define PAGE UINT64_C(4096)

/* Of the symbols at one address, the highest rank names it. */
enum rank {
    RANK_DATA,
    RANK_MARKER,
    RANK_LOCAL,
    RANK_WEAK,
    RANK_GLOBAL
};

struct entry {
    uint64_t address;
    uint32_t name;   /* in `names` */
    uint32_t module; /* in `names`; 0 for none */
    uint32_t size;   /* 0 if not given */
    uint32_t rank;
};

struct symbol_list {
    struct buffer entries; /* sorted; the last at an address is the one that counts */
    struct buffer names;
    uint32_t last_module;
    uint64_t image_start;
    uint64_t image_end;
};

static struct entry *entries_of(const struct symbol_list *list)
{
    return (struct entry *)list->entries.data;
}

size_t symbol_list_count(const struct symbol_list *list)
{
    return list->entries.size / sizeof(struct entry);
}

static uint32_t add_name(struct symbol_list *list, struct line text)
{
    char name[CODE_NAME_MAX_TEXT], demangled[CODE_NAME_MAX_TEXT];
    size_t length = MIN(line_length(text), sizeof(name) - 1);
    uint32_t position = (uint32_t)list->names.size;
    const char *kept = name;

    memcpy(name, text.at, length);
    name[length] = '\0';
    if (is_mangled(name)) {
        demangle(name, demangled);
        kept = demangled;
    }
    return buffer_append(&list->names, kept, strlen(kept) + 1) < 0 ? 0 : position;
}

/* Takes "[module]" off the end. A demangled name may end in "[clone .cold]" or "[abi:cxx11]". */
static uint32_t take_module(struct symbol_list *list, struct line *line)
{
    const char *open = line->end[-1] == ']' ? memrchr(line->at, '[', line_length(*line)) : NULL;

    if (!open || open == line->at || !isblank((unsigned char)open[-1]) ||
        memchr(open, ' ', (size_t)(line->end - open)) || line->end - open < 3)
        return 0;
    struct line module = {open + 1, line->end - 1};
    const char *last = list->names.data + list->last_module;

    for (line->end = open; isblank((unsigned char)line->end[-1]);)
        line->end--;
    if (strlen(last) != line_length(module) || memcmp(last, module.at, line_length(module)) != 0)
        list->last_module = add_name(list, module);
    return list->last_module;
}

static enum rank rank_of(char type, const char *name)
{
    if (!*name || !strchr("TtWwi", type) || streq(name, "_etext") || streq(name, "etext") ||
        streq(name, "__etext") || streq(name, "_einittext") || streq(name, "data_start"))
        return RANK_DATA;
    if (streq(name, "_text") || streq(name, "_stext") || streq(name, "_sinittext") ||
        (starts_with(name, "__") && (ends_with(name, "_text_start") || ends_with(name, "_text_end"))))
        return RANK_MARKER;
    if (type == 'T')
        return RANK_GLOBAL;
    return type == 't' ? RANK_LOCAL : RANK_WEAK;
}

static bool has_type(struct line line)
{
    return line_length(line) > 2 && (isalpha((unsigned char)line.at[0]) || line.at[0] == '?') &&
           isblank((unsigned char)line.at[1]);
}

/* Leaves `line` at its type. */
static bool take_address_and_size(struct line *line, uint64_t *address, uint64_t *size)
{
    return take_hex(line, address) && (has_type(*line) || (take_hex(line, size) && has_type(*line)));
}

bool symbol_list_knows_line(const char *text)
{
    struct line line = take_line(&(struct line){text, text + strlen(text)});
    uint64_t ignored = 0;

    /* nm also lists undefined symbols, and heads each file's part with "FILE:". */
    if (!line_length(line) || line.end[-1] == ':' || (has_type(line) && strchr("Uvw", line.at[0])))
        return true;
    return take_address_and_size(&line, &ignored, &ignored);
}

/* Almost half of a kernel's symbols mark the padding before a function. */
static bool is_padding(struct line name)
{
    static const char prefix[] = "__pfx_";

    return line_length(name) >= strlen(prefix) && memcmp(name.at, prefix, strlen(prefix)) == 0;
}

/* False if it is no symbol's line. */
static bool add_line(struct symbol_list *list, struct line line)
{
    struct entry entry = {0};
    uint64_t size = 0;

    if (!take_address_and_size(&line, &entry.address, &size))
        return false;
    char type = *line.at++;

    take_blanks(&line);
    /* Absolute and debugging symbols are no addresses, and ARM's "$x" and "$d" are no functions. */
    if (entry.address == 0 || strchr("AaNU", type) || line.at[0] == '$')
        return true;
    if (is_padding(line))
        return true;
    const char *tab = memchr(line.at, '\t', line_length(line));

    entry.module = take_module(list, &line);
    if (tab && tab < line.end) /* nm -l */
        line.end = tab;
    entry.name = add_name(list, line);
    entry.size = (uint32_t)MIN(size, UINT32_MAX);
    const char *name = list->names.data + entry.name;

    entry.rank = rank_of(type, name);
    if (!entry.module && streq(name, "_stext"))
        list->image_start = entry.address;
    if (!entry.module && streq(name, "_etext"))
        list->image_end = entry.address;
    if (entry.name && entry.rank == RANK_DATA) { /* It only ends the function before it. */
        list->names.size = entry.name;
        entry.name = 0;
    }
    (void)buffer_append(&list->entries, &entry, sizeof(entry));
    return true;
}

static int compare_entries(const void *left, const void *right, void *context)
{
    const struct entry *a = left, *b = right;
    const char *names = context;

    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    if ((a->rank > RANK_MARKER) != (b->rank > RANK_MARKER) || a->rank <= RANK_MARKER)
        return (int)a->rank - (int)b->rank;
    size_t a_hidden = strspn(names + a->name, "_"), b_hidden = strspn(names + b->name, "_");

    if (a_hidden != b_hidden)
        return a_hidden > b_hidden ? -1 : 1;
    return a->rank != b->rank ? (int)a->rank - (int)b->rank : strcmp(names + b->name, names + a->name);
}

int symbol_list_parse(const char *text, size_t size, struct symbol_list **out, struct error *error)
{
    AUTO(symbol_list_free) struct symbol_list *list = calloc(1, sizeof(*list));
    bool any = false;

    if (!list || buffer_append(&list->names, "", 1) < 0)
        return error_set(error, -ENOMEM, "out of memory for the symbol list");
    if (size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0) {
        text += 3;
        size -= 3;
    }
    if (size > 0)
        for (struct line rest = {text, text + size}; rest.at < rest.end;)
            any |= add_line(list, take_line(&rest));
    if (list->names.error || list->entries.error)
        return error_set(error, -ENOMEM, "the symbol list is too large to hold in memory");
    if (!any)
        return error_set(error, -EINVAL,
                         "no line has the form 'ADDRESS TYPE NAME'; "
                         "give a copy of /proc/kallsyms, a System.map or the output of nm");
    if (symbol_list_count(list) > 0)
        qsort_r(list->entries.data, symbol_list_count(list), sizeof(struct entry), compare_entries,
                list->names.data);
    *out = TAKE(list);
    return 0;
}

int symbol_list_read(int fd, struct symbol_list **out, struct error *error)
{
    AUTO_BUFFER struct buffer text = {.limit = SYMBOL_LIST_MAX_BYTES};
    ssize_t size;

    do
        size = buffer_read(&text, fd, READ_CHUNK);
    while (size > 0 || size == -EINTR);
    if (size < 0)
        return error_set(error, (int)size, "cannot read the symbol list: %s", strerror((int)-size));
    return symbol_list_parse(text.data, text.size, out, error);
}

void symbol_list_free(struct symbol_list *list)
{
    if (!list)
        return;
    buffer_release(&list->entries);
    buffer_release(&list->names);
    free(list);
}

/* How far a function may reach, short of the next symbol. `next` is NULL after the last. */
static uint64_t extent_of(const struct symbol_list *list, const struct entry *entry, const struct entry *next)
{
    if (entry->size)
        return entry->size;
    bool has_successor = next && streq(list->names.data + entry->module, list->names.data + next->module);

    /* The page after a module's last function may belong to a module that was loaded since. */
    if (entry->module && (!has_successor || next->rank == RANK_DATA))
        return PAGE - entry->address % PAGE;
    return has_successor ? MAX_FUNCTION_BYTES : PAGE;
}

const char *symbol_list_find(const struct symbol_list *list, uint64_t address, const char **module)
{
    const struct entry *entries = entries_of(list);
    size_t count = symbol_list_count(list), low = 0, high = count;

    if (module)
        *module = NULL;
    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (entries[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0)
        return NULL;
    const struct entry *entry = &entries[low - 1];

    if (entry->rank <= RANK_MARKER ||
        address - entry->address >= extent_of(list, entry, low < count ? &entries[low] : NULL))
        return NULL;
    if (module && entry->module)
        *module = list->names.data + entry->module;
    return list->names.data + entry->name;
}

bool symbol_list_in_kernel_image(const struct symbol_list *list, uint64_t address)
{
    return list->image_start && list->image_start <= address && address < list->image_end;
}
