/* Demangling with libiberty, bounded in the length of its input and output. */
#include "symbols/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdio.h>

/* libiberty's stack use grows with the name. */
#define MAX_MANGLED 4096

struct output {
    char *text;
    size_t size;
    jmp_buf full;
};

/* A short name can expand exponentially, and jumping out is the only way to stop the demangler. */
static void collect(const char *piece, size_t size, void *context)
{
    struct output *output = context;
    size_t taken = MIN(size, CODE_NAME_MAX_TEXT - 1 - output->size);

    memcpy(output->text + output->size, piece, taken);
    output->size += taken;
    output->text[output->size] = '\0';
    if (taken < size)
        longjmp(output->full, 1);
}

static bool demangle_into(const char *symbol, struct output *output)
{
    if (setjmp(output->full)) {
        memcpy(output->text + CODE_NAME_MAX_TEXT - sizeof("..."), "...", sizeof("..."));
        return true;
    }
    /* Rust goes first: its older scheme is also valid C++. */
    if (rust_demangle_callback(symbol, 0, collect, output))
        return output->size > 0;
    output->size = 0;
    return cplus_demangle_v3_callback(symbol, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP | DMGL_NO_RECURSE_LIMIT,
                                      collect, output) &&
           output->size > 0;
}

static bool is_clone_suffix(const char *suffix)
{
    static const char *const kinds[] = {"cold",       "part", "isra",   "constprop",  "lto_priv",
                                        "localalias", "llvm", "__uniq", "specialized"};
    size_t length = strcspn(suffix, ".");

    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        if (strlen(kinds[i]) == length && strncmp(suffix, kinds[i], length) == 0)
            return true;
    return false;
}

static void drop_suffixes(char *symbol)
{
    if (!symbol[0])
        return;
    symbol[1 + strcspn(symbol + 1, "@")] = '\0';
    for (char *dot = strchr(symbol + 1, '.'); dot; dot = strchr(dot + 1, '.'))
        if (is_clone_suffix(dot + 1) && dot[-1] != '.') {
            *dot = '\0';
            return;
        }
}

void demangle(const char *symbol, char out[CODE_NAME_MAX_TEXT])
{
    struct output output = {.text = out};
    char bare[MAX_MANGLED];

    /* glibc calls its own functions through aliases with this prefix. */
    if (starts_with(symbol, "__GI_") && symbol[strlen("__GI_")])
        symbol += strlen("__GI_");
    (void)snprintf(bare, sizeof(bare), "%.*s", MAX_MANGLED - 1, symbol);
    drop_suffixes(bare);
    if (!is_mangled(bare) || !demangle_into(bare, &output))
        (void)snprintf(out, CODE_NAME_MAX_TEXT, "%.*s", CODE_NAME_MAX_TEXT - 1, bare);
}
