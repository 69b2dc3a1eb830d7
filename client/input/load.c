/* Fills a profile from the daemon or from files. */
#include "input/load.h"

#include "cli/verb.h"
#include "history/reader.h"
#include "model/overlap.h"
#include "names/late_names.h"
#include "snapshot/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

int call_connect(struct call *call, struct connection **out)
{
    return connection_open(connection_socket_path(call_option(call, "socket")), out, &call->error);
}

/* Only a regular file is looked into: a pipe can be read just once. */
static bool starts_like(const char *path, bool (*sniff)(const void *head, size_t size))
{
    struct stat status;
    char head[128];

    if (streq(path, "-") || stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return false;

    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, head, sizeof(head));
    return size > 0 && sniff(head, size);
}

int call_recording_options(struct call *call, unsigned detail, struct recording_options *out)
{
    *out = (struct recording_options){
        .binary = call_option(call, "binary"),
        .maps = call_option(call, "maps"),
        .sysroot = call_option(call, "sysroot"),
        .kernel_symbols = call_option(call, "kernel-symbols"),
        .strace = call_option(call, "strace"),
        .input_format = call_option(call, "input-format"),
        .strict = call_has(call, "strict"),
        .keep_hypercall_log = detail & LOAD_HYPERCALL_LOG,
        .keep_pages = detail & LOAD_PAGES || call->format->uses_pages,
        .keep_timeline =
            detail & LOAD_TIMELINE || (call->verb->writes_profiles && call->format->uses_timeline),
        .keep_sampler_frames = call->format->uses_sampler_frames,
        .query = call->query,
    };
    if (out->input_format && !recording_format_exists(out->input_format))
        return call_misuse(call,
                           "there is no input format '%s'; leave --input-format out to have it detected",
                           out->input_format);
    return 0;
}

static int add_late_names(struct call *call, struct profile *profile)
{
    const struct late_name_options options = {
        .sysroot = call_option(call, "sysroot"),
        .binary = call_option(call, "binary"),
        .debuginfod = call_has(call, "debuginfod"),
    };

    return late_names_add(profile, &options, &call->error);
}

static int read_own_file(struct call *call, const char *path, unsigned detail, struct profile *profile)
{
    const uint64_t for_file_pages = 1U << TABLE_SOURCES | 1U << TABLE_NOTES | 1U << TABLE_LOSSES |
                                    1U << TABLE_PROCESSES | 1U << TABLE_THREADS | 1U << TABLE_OBJECTS |
                                    1U << TABLE_FILE_PAGES;

    if (starts_like(path, store_sniff))
        return history_read_file(path, call->query, profile, &call->error);
    if (detail & LOAD_ONLY_FILE_PAGES)
        return snapshot_read_tables(path, for_file_pages, profile, &call->error);
    return snapshot_read(path, profile, &call->error);
}

/* A snapshot or a history store. */
static int add_own_file(struct call *call, const char *path, unsigned detail, struct profile *profile)
{
    AUTO(profile_free) struct profile *own = NULL;

    if (!profile_count(profile, TABLE_SOURCES))
        return read_own_file(call, path, detail, profile);
    return profile_new(&own) ?: read_own_file(call, path, detail, own) ?: profile_add_once(profile, own, path, &call->error);
}

int load_files(struct call *call, char *const *paths, size_t count, unsigned detail, struct profile **out)
{
    AUTO(profile_free) struct profile *profile = NULL;
    AUTO_FREE const char **recordings = calloc(count, sizeof(*recordings));
    struct recording_options options;
    size_t recording_count = 0;
    int r = recordings ? call_recording_options(call, detail, &options) : -ENOMEM;

    if (r >= 0)
        r = profile_new(&profile);
    for (size_t i = 0; r >= 0 && i < count; i++) {
        if (starts_like(paths[i], store_sniff) || starts_like(paths[i], snapshot_sniff))
            r = add_own_file(call, paths[i], detail, profile);
        else
            recordings[recording_count++] = paths[i];
    }
    if (r >= 0 && recording_count)
        r = recording_read(recordings, recording_count, &options, profile, &call->error);
    if (r >= 0)
        r = add_late_names(call, profile);
    if (r < 0)
        return r;
    *out = TAKE(profile);
    return 0;
}

static int load_from_daemon(struct call *call, struct profile **out)
{
    AUTO(connection_free) struct connection *connection = NULL;
    AUTO(profile_free) struct profile *profile = NULL;
    int r = call_connect(call, &connection);

    if (r >= 0)
        r = profile_new(&profile);
    if (r >= 0)
        r = connection_export(connection, call->query, profile, &call->error);
    if (r >= 0)
        r = add_late_names(call, profile);
    if (r < 0)
        return r;
    *out = TAKE(profile);
    return 0;
}

int load_profile(struct call *call, unsigned detail, struct profile **out)
{
    if (call->operand_count)
        return load_files(call, call->operands, call->operand_count, detail, out);
    return load_from_daemon(call, out);
}
