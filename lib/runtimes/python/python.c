/* Tells the user's Python code from the interpreter's and from what is installed. */
#include "python.h"

#include "base/text.h"
#include "decode.h"
#include "probe.h"

static bool owns_object(const char *path)
{
    const char *name = path_basename(path);

    return starts_with(name, "python") || starts_with(name, "libpython") || strstr(path, "/lib-dynload/");
}

/* Code without a file, such as "<string>", is the user's unless a library is known to have made it. */
static enum code_owner owner_of_generated(const char *function, const char *source)
{
    static const char *const packages[] = {"<__array_function__", "<attrs ", "<decorator-gen"};

    for (size_t i = 0; i < ARRAY_SIZE(packages); i++)
        if (starts_with(source, packages[i]))
            return OWNER_PACKAGE;
    return starts_with(source, "<frozen ") || starts_with(function, "__create_fn__") ? OWNER_STANDARD_LIBRARY
                                                                                     : OWNER_USER;
}

/* An installed command, such as bin/gunicorn, only calls into its package. */
static bool is_launcher(const char *function, const char *source)
{
    const char *name = path_basename(source), *folder = "/bin/";

    return streq(function, "<module>") && !strchr(name, '.') && (size_t)(name - source) >= strlen(folder) &&
           starts_with(name - strlen(folder), folder);
}

static enum code_owner owner_of(const char *function, const char *source)
{
    if (source[0] == '<')
        return owner_of_generated(function, source);
    if (strstr(source, "/site-packages/") || strstr(source, "/dist-packages/") ||
        is_launcher(function, source))
        return OWNER_PACKAGE;
    return strstr(source, "/lib/python3") || strstr(source, "/lib64/python3") ? OWNER_STANDARD_LIBRARY
                                                                              : OWNER_USER;
}

const struct runtime python_runtime = {
    .kind = OBJECT_PYTHON,
    .language = "python",
    .object = "[python]",
    .unsupported_note = "has no Python frames: faultd reads the regular builds of CPython 3.9 to 3.14",
    .owns_object = owns_object,
    .owner_of = owner_of,
    .probe = python_probe,
    .name_code = python_name_code,
};
