/* Says which files and methods belong to the JVM and its class library. */
#include "hotspot.h"

#include "base/text.h"

static bool owns_object(const char *path)
{
    static const char *const names[] = {"libjvm.so", "libjava.so", "libjli.so", "libjimage.so",
                                        "libnio.so", "libnet.so",  "libzip.so", "libverify.so"};

    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (streq(path_basename(path), names[i]))
            return true;
    return false;
}

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    while (*prefixes && !starts_with(text, *prefixes))
        prefixes++;
    return *prefixes;
}

/* A method does not say which jar it came from, so any but the JDK's counts as the user's. */
static enum code_owner owner_of(const char *function, UNUSED const char *source)
{
    static const char *const tools[] = {"com.sun.", "jdk.javadoc.", "jdk.tools.", "sun.tools.", NULL};
    static const char *const library[] = {"java.", "javax.", "jdk.", "sun.", NULL};

    if (!*function || strstr(function, "$$Lambda.") || starts_with(function, "java.lang.invoke."))
        return OWNER_RUNTIME;
    if (starts_with_any(function, tools))
        return OWNER_PACKAGE;
    return starts_with_any(function, library) ? OWNER_STANDARD_LIBRARY : OWNER_USER;
}

const struct runtime hotspot_runtime = {
    .kind = OBJECT_JAVA,
    .language = "java",
    .object = "[java]",
    .unsupported_note = "has no Java frames: faultd reads HotSpot 17, 21 and 25 on x86-64",
    .owns_object = owns_object,
    .owner_of = owner_of,
    .probe = hotspot_probe,
    .name_code = hotspot_name_method,
};
