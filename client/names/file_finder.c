/* Tries --binary, then --sysroot, then debuginfod, and checks each file's identity. */
#include "names/file_finder.h"

#include "base/text.h"
#include "names/fetcher.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define MAX_BUILD_ID_DIGITS 128
#define DELETED " (deleted)"

struct file_finder {
    int root; /* -1 without --sysroot */
    struct fetcher *fetcher;
    bool may_fetch;
    int binary; /* -1 without --binary */
    const char *binary_argument;
    char binary_path[PATH_MAX];
    char binary_identity[MAX_BUILD_ID_DIGITS + 1];
    bool used_binary;
};

/* Absolute links and ".." stay inside `root`, unless it is AT_FDCWD. */
static int open_under(int root, const char *path, int flags)
{
    struct open_how how = {.flags = (unsigned)flags, .resolve = root == AT_FDCWD ? 0 : RESOLVE_IN_ROOT};
    int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));

    if (fd < 0 && (errno == ENOSYS || errno == EPERM))
        fd = openat(root, root == AT_FDCWD ? path : path + strspn(path, "/"), flags);
    return fd < 0 ? -errno : fd;
}

/* Paths come from the profile, and merely opening a device or a pipe can block or have effects. */
static int open_regular(int root, const char *path)
{
    AUTO_CLOSE int found = root == -1 ? -ENOENT : open_under(root, path, O_PATH | O_CLOEXEC);
    struct stat status;

    if (found < 0)
        return found;
    if (fstat(found, &status) < 0 || !S_ISREG(status.st_mode))
        return -ENOEXEC;
    return open_under(root, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

static bool is_build_id(const char *identity)
{
    size_t digits = identity ? strspn(identity, "0123456789abcdef") : 0;

    return digits > 2 && digits <= MAX_BUILD_ID_DIGITS && !identity[digits];
}

static int fetch_by_path(struct file_finder *finder, const char *path)
{
    char id[MAX_BUILD_ID_DIGITS + 1];

    if (!finder->may_fetch || sscanf(path, BUILD_ID_FOLDER "%2[0-9a-f]/%126[0-9a-f]", id, id + 2) != 2)
        return -ENOENT;
    return fetcher_debug_file(finder->fetcher, id);
}

static int open_debug_file(void *context, const char *path)
{
    struct file_finder *finder = context;
    int fd = open_regular(finder->root, path);

    return fd >= 0 ? fd : fetch_by_path(finder, path);
}

/* The binary is a file of this machine, so its debug files may be too. */
static int open_binary_debug_file(void *context, const char *path)
{
    int fd = open_regular(AT_FDCWD, path);

    return fd >= 0 ? fd : open_debug_file(context, path);
}

static int open_binary(struct file_finder *finder, const char *path, struct error *error)
{
    AUTO(object_file_free) struct object_file *file = NULL;
    int r = finder->binary = open_regular(AT_FDCWD, path);

    if (r >= 0)
        r = object_file_open(dup(finder->binary), path, (struct debug_opener){0}, &file);
    if (r == -ENOEXEC)
        return error_set(error, r, "--binary %s is not an ELF file; give the program or library itself",
                         path);
    if (r < 0)
        return error_set(error, r, "cannot read --binary %s: %s", path, strerror(-r));
    if (!realpath(path, finder->binary_path))
        finder->binary_path[0] = '\0';
    finder->binary_argument = path;
    (void)snprintf(finder->binary_identity, sizeof(finder->binary_identity), "%s",
                   object_file_identity(file) ?: "");
    return 0;
}

int file_finder_new(const struct late_name_options *options, struct file_finder **out, struct error *error)
{
    AUTO(file_finder_free) struct file_finder *finder = calloc(1, sizeof(*finder));
    int r = 0;

    if (!finder)
        return error_set(error, -ENOMEM, "out of memory");
    finder->binary = -1;
    finder->root = options->sysroot ? open(options->sysroot, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    if (options->sysroot && finder->root < 0)
        return error_set(error, -errno, "cannot use --sysroot %s: %s; give a folder laid out like the root",
                         options->sysroot, strerror(errno));
    if (options->binary)
        r = open_binary(finder, options->binary, error);
    if (r >= 0 && options->debuginfod)
        r = fetcher_new(&finder->fetcher, error);
    if (r >= 0)
        *out = TAKE(finder);
    return r;
}

void file_finder_free(struct file_finder *finder)
{
    if (!finder)
        return;
    close_at_exit(&finder->root);
    close_at_exit(&finder->binary);
    fetcher_free(finder->fetcher);
    free(finder);
}

static bool is_library_name(const char *path)
{
    return ends_with(path, ".so") || strstr(path_basename(path), ".so.");
}

static bool is_the_binary(const struct file_finder *finder, const struct wanted_object *wanted,
                          const char *path)
{
    if (finder->binary < 0)
        return false;
    if (wanted->identity)
        return streq(wanted->identity, finder->binary_identity);
    if (streq(path_basename(path), path_basename(finder->binary_argument)) ||
        streq(path_basename(path), path_basename(finder->binary_path)))
        return true;
    return wanted->is_only_candidate && !is_library_name(path) && !is_library_name(finder->binary_path);
}

/* Takes `fd`, which may be an error. NULL unless it is the file with that identity. */
static struct object_file *open_verified(struct file_finder *finder, int fd, const char *path,
                                         const char *identity)
{
    AUTO(object_file_free) struct object_file *file = NULL;

    if (fd < 0 || object_file_open(fd, path, (struct debug_opener){open_debug_file, finder}, &file) < 0)
        return NULL;
    return !identity || streq(identity, object_file_identity(file) ?: "") ? TAKE(file) : NULL;
}

static void find_by_build_id(struct file_finder *finder, const struct wanted_object *wanted, const char *path,
                             struct found_object *found)
{
    const char *id = wanted->identity;
    char link[PATH_MAX];

    (void)snprintf(link, sizeof(link), BUILD_ID_FOLDER "%.2s/%s", id, id + 2);
    found->file = open_verified(finder, open_regular(finder->root, link), path, id);
    if (!found->file && wanted->has_addresses) {
        (void)snprintf(link, sizeof(link), BUILD_ID_FOLDER "%.2s/%s.debug", id, id + 2);
        found->file = open_verified(finder, open_debug_file(finder, link), link, id);
        found->is_debug_file = found->file;
    }
    if (!found->file && finder->may_fetch)
        found->file = open_verified(finder, fetcher_executable(finder->fetcher, id), path, id);
}

struct found_object file_finder_find(struct file_finder *finder, const struct wanted_object *wanted)
{
    size_t length = strlen(wanted->path) - (ends_with(wanted->path, DELETED) ? strlen(DELETED) : 0);
    AUTO_FREE char *path = strndup(wanted->path, length);
    struct found_object found = {0};

    if (!path)
        return found;
    finder->may_fetch = wanted->lacks_lines;
    if (is_the_binary(finder, wanted, path)) {
        finder->used_binary = true;
        (void)object_file_open(dup(finder->binary), finder->binary_path,
                               (struct debug_opener){open_binary_debug_file, finder}, &found.file);
        return found;
    }
    int fd = open_regular(finder->root, path);

    found.file = open_verified(finder, fd, path, wanted->identity);
    if (found.file || !wanted->identity)
        return found;
    found.saw_other_build = fd >= 0;
    found.file =
        open_verified(finder, open_regular(finder->root, path_basename(path)), path, wanted->identity);
    if (!found.file && is_build_id(wanted->identity))
        find_by_build_id(finder, wanted, path, &found);
    return found;
}

bool file_finder_used_binary(const struct file_finder *finder)
{
    return finder->used_binary;
}

int file_finder_fetch_failure(const struct file_finder *finder)
{
    return fetcher_failure(finder->fetcher);
}
