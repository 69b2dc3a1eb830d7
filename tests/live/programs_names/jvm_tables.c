/* The tables by which a libjvm.so describes itself, with too few entries for any real JVM. */
#include <stddef.h>

static int release = 21;

static struct {
    const char *type, *field, *field_type;
    long is_static, offset;
    void *address;
} fields[] = {
    {"Symbol", "_length", "u2", 0, 4, NULL},
    {"Abstract_VM_Version", "_vm_major_version", "int", 1, 0, &release},
    {0},
};

static struct {
    const char *name, *superclass;
    int kinds[4];
    long size;
} types[] = {{"PcDesc", NULL, {0}, 16}, {0}};

void *gHotSpotVMStructs = fields, *gHotSpotVMTypes = types;
