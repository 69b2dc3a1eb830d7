/*
 * Finds in libjvm.so the entries of HotSpot's tables that the kernel side needs. Their names are in the file,
 * but the JVM fills most of their values in as it is loaded. So this gives where each value will be.
 */
#include "hotspot.h"

#include "runtimes/hotspot_records.h"
#include "symbols/object_file.h"

#include <stdio.h>

#define MAX_TABLE_ENTRIES 4096
#define MAX_NAME 128
#define RELEASE_FIELD "Abstract_VM_Version::_vm_major_version"

/* The entries of gHotSpotVMStructs and of gHotSpotVMTypes. */
struct field_entry {
    uint64_t type_name, field_name, field_type;
    uint64_t is_static;
    uint64_t offset, address;
};

struct type_entry {
    uint64_t name, superclass_name;
    uint32_t kinds[4];
    uint64_t size;
};

enum releases {
    ALL,
    TO_21,
    FROM_25,
};

static const struct {
    enum releases releases;
    const char *names[2]; /* the first is preferred */
} wanted[HOTSPOT_ENTRY_COUNT] = {
#define X(name, releases, ...) {releases, {__VA_ARGS__}},
    HOTSPOT_ENTRIES(X)
#undef X
};

_Static_assert(sizeof(struct hotspot_build) <= RUNTIME_DETAILS_SIZE, "a build's details hold it");

static uint32_t number_at(struct object_file *file, uint64_t address)
{
    size_t size = 0;
    const uint8_t *bytes = object_file_bytes(file, address, &size);
    uint32_t number = 0;

    if (size >= sizeof(number))
        memcpy(&number, bytes, sizeof(number));
    return number;
}

/* The name that the pointer at `address` leads to, or NULL. */
static const char *name_at(struct object_file *file, uint64_t address)
{
    uint64_t name = object_file_pointer(file, address);
    size_t size = 0;
    const char *text = (const char *)object_file_bytes(file, name, &size);

    return name && text && memchr(text, 0, MIN(size, MAX_NAME)) ? text : NULL;
}

static void note_entry(struct hotspot_build *build, const char *name, uint64_t cell)
{
    for (size_t i = 0; i < HOTSPOT_ENTRY_COUNT; i++)
        if (streq(name, wanted[i].names[0]) ||
            (!build->cells[i] && wanted[i].names[1] && streq(name, wanted[i].names[1])))
            build->cells[i] = cell;
}

static void read_fields(struct object_file *file, uint64_t entry, uint64_t base, struct hotspot_build *build)
{
    for (int i = 0; i < MAX_TABLE_ENTRIES; i++, entry += sizeof(struct field_entry)) {
        const char *type = name_at(file, entry + offsetof(struct field_entry, type_name));
        const char *field = type ? name_at(file, entry + offsetof(struct field_entry, field_name)) : NULL;
        uint64_t cell = entry + (number_at(file, entry + offsetof(struct field_entry, is_static))
                                     ? offsetof(struct field_entry, address)
                                     : offsetof(struct field_entry, offset));
        char name[2 * MAX_NAME + 2];

        if (!field)
            break;
        snprintf(name, sizeof(name), "%s::%s", type, field);
        note_entry(build, name, cell - base);
        if (streq(name, RELEASE_FIELD))
            build->release = number_at(file, object_file_pointer(file, cell));
    }
}

static void read_types(struct object_file *file, uint64_t entry, uint64_t base, struct hotspot_build *build)
{
    const char *name = NULL;

    for (int i = 0; i < MAX_TABLE_ENTRIES && (name = name_at(file, entry));
         i++, entry += sizeof(struct type_entry))
        note_entry(build, name, entry + offsetof(struct type_entry, size) - base);
}

/* The tables do not describe frames or the encoding of scopes, so each release has to be checked. */
static bool is_known(const struct hotspot_build *build)
{
    if (!READS_HOTSPOT || (build->release != 17 && build->release != 21 && build->release != 25))
        return false;
    for (size_t i = 0; i < HOTSPOT_ENTRY_COUNT; i++)
        if (!build->cells[i] && wanted[i].releases != (build->release < 25 ? FROM_25 : TO_21))
            return false;
    return true;
}

bool hotspot_probe(struct object_file *file, struct runtime_build *out)
{
    struct object_symbol fields, types;
    struct hotspot_build build = {0};

    if (!object_file_export(file, "gHotSpotVMStructs", &fields) ||
        !object_file_export(file, "gHotSpotVMTypes", &types))
        return object_file_export(file, "JVM_DefineClass", &fields); /* another JVM, such as OpenJ9 */
    uint64_t base = object_file_code_origin(file);
    read_fields(file, object_file_pointer(file, fields.address), base, &build);
    read_types(file, object_file_pointer(file, types.address), base, &build);
    out->version = is_known(&build) ? build.release : 0;
    memcpy(out->details, &build, sizeof(build));
    return true;
}
