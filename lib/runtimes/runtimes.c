/* The list of runtimes. */
#include "runtimes/runtime.h"

#include "hotspot/hotspot.h"
#include "python/python.h"

static const struct runtime *const runtimes[] = {
    &python_runtime,
    &hotspot_runtime,
};

const struct runtime *runtime_of_kind(uint32_t kind)
{
    for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++)
        if (runtimes[i]->kind == kind)
            return runtimes[i];
    return NULL;
}

const struct runtime *runtime_of_language(const char *language)
{
    for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++)
        if (streq(runtimes[i]->language, language))
            return runtimes[i];
    return NULL;
}

const char *language_of_kind(uint32_t kind)
{
    const struct runtime *runtime = runtime_of_kind(kind);

    if (runtime)
        return runtime->language;
    if (kind == OBJECT_KERNEL)
        return "kernel";
    return kind == OBJECT_GENERATED ? "jit" : "native";
}

const struct runtime *runtime_owning(const char *path)
{
    for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++)
        if (runtimes[i]->owns_object(path))
            return runtimes[i];
    return NULL;
}

void runtimes_probe(struct object_file *file, struct runtime_build *out)
{
    for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++) {
        *out = (struct runtime_build){.kind = runtimes[i]->kind};
        if (runtimes[i]->probe && runtimes[i]->probe(file, out))
            return;
    }
    *out = (struct runtime_build){0};
}
