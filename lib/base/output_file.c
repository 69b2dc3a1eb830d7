#include "base/output_file.h"

#include "base/parse.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/random.h>
#include <sys/stat.h>

#define OWNER_ONLY 0600

struct output_file {
    FILE *stream;
    char *path;
    char *temporary; /* NULL when writing directly */
    bool unnamed;    /* `temporary` does not exist yet, so a kill leaves nothing behind */
};

static int write_failed(const char *path, int code, struct error *error)
{
    const char *fix = "choose another path";

    if (code == -ENOSPC || code == -EDQUOT)
        fix = "free some space or choose another path";
    return error_set(error, code, "cannot write %s: %s; %s", streq(path, "-") ? "the output" : path,
                     strerror(-code), fix);
}

static int open_temporary(struct output_file *file)
{
    AUTO_FREE char *copy = strdup(file->path);
    uint64_t unique = 0;

    if (!copy || getrandom(&unique, sizeof(unique), 0) < 0)
        return -errno;
    const char *folder = dirname(copy);
    if (asprintf(&file->temporary, "%s/.faultd-%016lx", folder, unique) < 0) {
        file->temporary = NULL;
        return -ENOMEM;
    }
    int fd =
        access("/proc/self/fd", F_OK) == 0 ? open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, OWNER_ONLY) : -1;
    file->unnamed = fd >= 0;
    if (fd < 0)
        fd = open(file->temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, OWNER_ONLY);
    return fd < 0 ? -errno : fd;
}

static int open_stream(struct output_file *file, const char *path)
{
    struct stat old;
    bool exists = stat(path, &old) == 0;
    bool direct =
        starts_with(path, "/dev/std") || starts_with(path, "/dev/fd/") || (exists && !S_ISREG(old.st_mode));

    if (!*path)
        return -ENOENT;
    /* Replace what a link points to, not the link. */
    file->path = exists && !direct ? realpath(path, NULL) : strdup(path);
    if (!file->path)
        return -errno;
    if (streq(path, "-")) {
        file->stream = stdout;
    } else if (direct) {
        file->stream = fopen(path, "ae");
    } else {
        AUTO_CLOSE int fd = open_temporary(file);

        if (fd < 0)
            return fd;
        file->stream = fdopen(fd, "w");
        if (file->stream)
            take_fd(&fd);
    }
    return file->stream ? 0 : -errno;
}

int output_file_open(const char *path, struct output_file **out, struct error *error)
{
    AUTO(output_file_free) struct output_file *file = calloc(1, sizeof(*file));
    int r = file ? open_stream(file, path) : -ENOMEM;

    if (r < 0)
        return write_failed(path, r, error);
    *out = TAKE(file);
    return 0;
}

FILE *output_file_stream(struct output_file *file)
{
    return file->stream;
}

static uint32_t id_from_variable(const char *name)
{
    uint64_t id = 0;

    return parse_unsigned(getenv(name) ?: "", UINT32_MAX, &id) < 0 ? (uint32_t)-1 : (uint32_t)id;
}

/* Some file systems have no owners. The file then stays root's, which shows nothing to anyone else. */
static void give_to_sudo_user(int fd)
{
    if (geteuid() == 0 && getenv("SUDO_UID"))
        (void)!fchown(fd, id_from_variable("SUDO_UID"), id_from_variable("SUDO_GID"));
}

static int move_into_place(struct output_file *file)
{
    char self[64];

    if (fsync(fileno(file->stream)) < 0)
        return -errno;
    (void)snprintf(self, sizeof(self), "/proc/self/fd/%d", fileno(file->stream));
    if (file->unnamed && linkat(AT_FDCWD, self, AT_FDCWD, file->temporary, AT_SYMLINK_FOLLOW) < 0)
        return -errno;
    give_to_sudo_user(fileno(file->stream));
    if (rename(file->temporary, file->path) < 0)
        return -errno;
    free(TAKE(file->temporary));
    return 0;
}

int output_file_commit(struct output_file *file, struct error *error)
{
    int r = 0;

    if (fflush(file->stream) != 0 || ferror(file->stream))
        r = errno ? -errno : -EIO;
    else if (file->temporary)
        r = move_into_place(file);
    return r < 0 ? write_failed(file->path, r, error) : 0;
}

void output_file_free(struct output_file *file)
{
    if (!file)
        return;
    if (file->stream && file->stream != stdout)
        (void)fclose(file->stream);
    if (file->temporary)
        unlink(file->temporary);
    free(file->temporary);
    free(file->path);
    free(file);
}
