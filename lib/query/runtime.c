#include "runtime.h"

#include "base/text.h"

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (starts_with(text, *prefixes))
            return true;
    return false;
}

bool is_runtime_object(const char *path)
{
    static const char *const prefixes[] = {
        "libc.so",     "libc-2.",     "libc.musl",   "libm.so",      "libpthread", "libdl.so", "librt.so",
        "ld-linux",    "ld-2.",       "ld-musl",     "ld.so",        "libstdc++",  "libc++",   "libgcc_s",
        "libjemalloc", "libtcmalloc", "libmimalloc", "libtbbmalloc", "libasan",    "[vdso]",   NULL,
    };

    return starts_with_any(path_basename(path), prefixes);
}

bool is_installed_object(const char *path)
{
    static const char *const folders[] = {"/lib/", "/lib64/", "/libexec/", "/bin/", "/sbin/", "-packages/"};

    for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
        if (strstr(path, folders[i]))
            return true;
    return false;
}

bool is_go_library_function(const char *function)
{
    static const char *const packages[] = {
        "archive", "bufio",   "bytes", "compress", "container", "context", "crypto",  "database", "encoding",
        "fmt",     "hash",    "html",  "image",    "internal",  "io",      "log",     "maps",     "math",
        "mime",    "net",     "os",    "path",     "reflect",   "regexp",  "runtime", "slices",   "sort",
        "strconv", "strings", "sync",  "text",     "time",      "unicode", "vendor",
    };
    static const char *const c_suffixes[] = {".cold",      ".part.", ".isra.", ".constprop.",
                                             ".lto_priv.", ".llvm.", NULL};
    size_t size = strcspn(function, "./");

    for (size_t i = 0; function[size] && i < ARRAY_SIZE(packages); i++)
        if (strlen(packages[i]) == size && starts_with(function, packages[i]))
            return !starts_with_any(function + size, c_suffixes);
    return false;
}

/* A template function's demangled name starts with its return type. */
static const char *skip_return_type(const char *function)
{
    const char *name = function;
    int depth = 0;

    for (const char *c = function; *c && (depth > 0 || *c != '('); c++) {
        depth += (*c == '<') - (*c == '>');
        if (depth == 0 && c == name && starts_with(c, "operator"))
            break;
        if (depth == 0 && *c == ' ')
            name = c + 1;
    }
    return name;
}

/* "<Type as Trait>::method" is of Rust's library if the type is, or if the type is a plain one and the trait
 * is. */
static bool is_rust_library_method(const char *function)
{
    static const char *const crates[] = {"core::", "alloc::", "std::", "hashbrown::", NULL};
    const char *type = function + strspn(function, "<&[("), *trait = strstr(type, " as ");

    if (starts_with(type, "mut "))
        type += strlen("mut ");
    if (starts_with_any(type, crates))
        return true;
    return trait && strchrnul(type, ':') > trait && starts_with_any(trait + strlen(" as "), crates);
}

bool is_runtime_function(const char *function)
{
    static const char *const names[] = {
        "memset",        "memcpy",        "memmove",        "mempcpy",
        "memcmp",        "memchr",        "bzero",          "strcpy",
        "strncpy",       "strcat",        "stpcpy",         "strlen",
        "strcmp",        "strdup",        "strndup",        "malloc",
        "calloc",        "realloc",       "reallocarray",   "free",
        "cfree",         "memalign",      "posix_memalign", "aligned_alloc",
        "valloc",        "sysmalloc",     "sysmalloc_mmap", "malloc_consolidate",
        "alloc_perturb", "ptmalloc_init", "tcache_init",    "read",
        "pread",         "pread64",       "readv",          "recv",
        "recvfrom",      "recvmsg",       "fread",          "write",
        "fork",          "_Fork",         "syscall",        "mmap",
        "mmap64",        "munmap",        "mremap",         "madvise",
        "brk",           "sbrk",          "systrim",        "munmap_chunk",
        "xmalloc",       "xcalloc",       "xrealloc",
    };
    static const char *const prefixes[] = {
        "__mem",        "__str",           "__stp",    "__wmem",      "__libc_", "__GI_",   "_int_malloc",
        "_int_free",    "_int_realloc",    "_IO_",     "_dl_",        "je_",     "_rjem_",  "tcmalloc::",
        "operator new", "operator delete", "std::",    "__gnu_cxx::", "core::",  "alloc::", "hashbrown::",
        "__rust_",      "__rdl_",          "runtime.", "syscall.",    NULL,
    };

    /* In a static program, only their names tell musl's functions from the program's. */
    static const char *const musl_names[] = {
        "alloc_slot", "alloc_group", "nontrivial_free", "free_group",      "printf_core",
        "sn_write",   "vfprintf",    "vsnprintf",       "snprintf",        "fprintf",
        "printf",     "vasprintf",   "asprintf",        "getdelim",        "getline",
        "fgets",      "fwrite",      "fread_unlocked",  "fwrite_unlocked",
    };
    static const char *const musl_prefixes[] = {"__syscall_cp", "__cp_",     "__malloc_",  "__simple_malloc",
                                                "__stdio_",     "__fwritex", "__mmap",     "__munmap",
                                                "__mremap",     "__madvise", "__copy_tls", NULL};

    for (size_t i = 0; i < ARRAY_SIZE(musl_names); i++)
        if (streq(function, musl_names[i]))
            return true;
    if (starts_with_any(function, musl_prefixes))
        return true;
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (streq(function, names[i]))
            return true;
    return function[0] == '<' ? is_rust_library_method(function)
                              : starts_with_any(skip_return_type(function), prefixes);
}
