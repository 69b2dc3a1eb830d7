/* Names an instruction from the best source that an object has. */
#include "base/text.h"
#include "object_parts.h"
#include "symbols/demangle.h"

#include <stdarg.h>
#include <stdio.h>

#define NO_TEXT SIZE_MAX

/* A symbol without a size does not reach from code without unwind data into code that has some. */
static const char *symbol_at(struct object_file *file, uint64_t address, const char *described)
{
    const struct elf_symbol *symbol = elf_symbols_find(object_symbols(file), address, described);

    if (!symbol || !symbol->is_unsized)
        return symbol ? symbol->name : NULL;
    AUTO_FREE Dwarf_Frame *at_start = object_eh_frame(file, symbol->start);
    AUTO_FREE Dwarf_Frame *at_address = object_eh_frame(file, address);

    return !at_start == !at_address ? symbol->name : NULL;
}

static void find_native_levels(struct object_file *file, uint64_t address, struct levels *out)
{
    struct debug_info *info = object_debug_info(file);

    if (info)
        debug_info_find(info, address, out);
    const char *symbol = symbol_at(file, address, out->count ? out->at[out->count - 1].function : NULL);
    if (symbol && out->count == 0)
        levels_add(out, (struct level){0});
    /* The symbol table has the public alias, and C++ names in full. */
    if (symbol)
        out->at[out->count - 1].function = symbol;
}

/* Returns the text's position: the buffer may still move. */
static PRINTF_LIKE(2) size_t keep_text(struct object_file *file, const char *format, ...)
{
    size_t position = file->text.size;
    char text[CODE_NAME_MAX_TEXT];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    return buffer_append(&file->text, text, strlen(text) + 1) < 0 ? NO_TEXT : position;
}

static const char *kept_text(const struct object_file *file, size_t position)
{
    return position == NO_TEXT ? NULL : file->text.data + position;
}

static size_t keep_function(struct object_file *file, const char *name, bool is_go, const char *suffix)
{
    char demangled[CODE_NAME_MAX_TEXT];

    if (!name)
        return NO_TEXT;
    if (!is_go)
        demangle(name, demangled);
    return keep_text(file, "%s%s", is_go ? name : demangled, suffix);
}

static size_t keep_instruction(struct object_file *file, uint64_t address)
{
    const cs_insn *instruction = machine_decode(&file->code, address);

    if (!instruction)
        return NO_TEXT;
    return keep_text(file, "%s%s%s", instruction->mnemonic, instruction->op_str[0] ? " " : "",
                     instruction->op_str);
}

/* A signal handler returns to the start of a trampoline that never called it. */
static bool is_signal_return(struct object_file *file, uint64_t address)
{
    const struct architecture *architecture = architecture_of(file->image);
    struct unwind_rule rule;

    return architecture && architecture->sigreturn_rule(&file->code, address, &rule);
}

static void name_code(struct object_file *file, uint64_t ip, bool is_return, struct code_name *out)
{
    uint64_t address = is_return && !is_signal_return(file, ip) ? ip - 1 : ip;
    size_t functions[CODE_NAME_MAX_LEVELS], sources[CODE_NAME_MAX_LEVELS];
    const struct architecture *architecture = architecture_of(file->image);
    struct levels levels = {0};
    struct plt_target target;
    bool is_go = go_table_name(object_go_table(file), address, &levels);
    bool is_stub = !is_go && architecture && architecture->plt_target(&file->code, address, &target);

    if (is_stub && target.resolver)
        target.name = symbol_at(file, target.resolver, NULL);
    if (is_stub && target.name)
        levels_add(&levels, (struct level){.function = target.name});
    if (!is_go && !is_stub)
        find_native_levels(file, address, &levels);

    buffer_clear(&file->text);
    for (unsigned i = 0; i < levels.count; i++) {
        const struct level *level = &levels.at[i];

        functions[i] = keep_function(file, level->function, is_go, is_stub ? "@plt" : "");
        sources[i] = level->file && level->line
                         ? keep_text(file, "%s:%u", path_basename(level->file), level->line)
                         : NO_TEXT;
    }
    out->instruction = kept_text(file, is_return ? NO_TEXT : keep_instruction(file, ip));
    for (unsigned i = 0; i < levels.count; i++)
        out->levels[i] = (struct code_level){kept_text(file, functions[i]), kept_text(file, sources[i])};
    out->level_count = levels.count;
    out->address = ip;
}

void object_file_name(struct object_file *file, uint64_t offset, bool is_return, struct code_name *out)
{
    uint64_t address;

    *out = (struct code_name){0};
    if (object_code_address(file, offset, is_return, &address))
        name_code(file, address + is_return, is_return, out);
}

void object_file_name_address(struct object_file *file, uint64_t address, bool is_return,
                              struct code_name *out)
{
    *out = (struct code_name){0};
    if (object_is_intact(file) && elf_image_is_code(file->image, address - is_return))
        name_code(file, address, is_return, out);
}
