/* Qualifies the names of C++ functions that have no linkage name, such as templates over a local type. */
#include "dwarf_name.h"

#include "symbols/code_name.h"

#include <dwarf.h>

#define MAX_REFERENCES 8
#define MAX_SCOPES 32

static const char *text_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    const char *text = dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));

    return text && text[0] ? text : NULL;
}

static Dwarf_Die declaration_of(Dwarf_Die die)
{
    for (unsigned i = 0; i < MAX_REFERENCES; i++) {
        Dwarf_Attribute attribute;
        Dwarf_Die next;

        if (!dwarf_formref_die(dwarf_attr(&die, DW_AT_abstract_origin, &attribute), &next) &&
            !dwarf_formref_die(dwarf_attr(&die, DW_AT_specification, &attribute), &next))
            break;
        die = next;
    }
    return die;
}

/* Entries do not know their parents: moves `scope` to its child that is, or holds, the entry at `offset`. */
static bool descend_towards(Dwarf_Die *scope, Dwarf_Off offset)
{
    Dwarf_Die next;

    if (dwarf_child(scope, scope) != 0)
        return false;
    while (dwarf_siblingof(scope, &next) == 0 && dwarf_dieoffset(&next) <= offset)
        *scope = next;
    return true;
}

static bool is_c(Dwarf_Die *unit)
{
    int language = dwarf_srclang(unit);

    return language == DW_LANG_C || language == DW_LANG_C89 || language == DW_LANG_C99 ||
           language == DW_LANG_C11;
}

static void append_scopes(Dwarf_Die *declaration, struct buffer *out)
{
    Dwarf_Off offset = dwarf_dieoffset(declaration);
    Dwarf_Die scope;

    if (!dwarf_diecu(declaration, &scope, NULL, NULL) || is_c(&scope))
        return;
    for (unsigned i = 0;
         i < MAX_SCOPES && descend_towards(&scope, offset) && dwarf_dieoffset(&scope) < offset; i++) {
        const char *name = dwarf_diename(&scope);

        if (!name && dwarf_tag(&scope) == DW_TAG_namespace)
            name = "(anonymous namespace)";
        if (name)
            (void)buffer_printf(out, "%.*s::", CODE_NAME_MAX_TEXT, name);
    }
}

const char *dwarf_function_name(Dwarf_Die *die, struct buffer *storage)
{
    const char *name =
        text_attribute(die, DW_AT_linkage_name) ?: text_attribute(die, DW_AT_MIPS_linkage_name);

    if (name)
        return name;
    name = text_attribute(die, DW_AT_name);
    if (!name)
        return NULL;
    Dwarf_Die declaration = declaration_of(*die);

    buffer_clear(storage);
    append_scopes(&declaration, storage);
    return storage->size > 0 && buffer_printf(storage, "%.*s", CODE_NAME_MAX_TEXT, name) == 0 ? storage->data
                                                                                              : name;
}
