/* perf.data, read through the installed `perf script`, which knows every version and unwinds its stacks. */
#include "recordings/formats/format.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define MAX_EVENTS 4096
#define INSTEAD "or run `perf script` where it was recorded and give its text"

/* The sample_type bits that every event of the file has; 0 if it was written to a pipe, and so does not say.
 */
static uint64_t common_sample_type(int fd)
{
    struct {
        uint64_t magic, size, attribute_size, attributes_offset, attributes_size;
    } header;
    uint64_t common = UINT64_MAX;

    if (pread(fd, &header, sizeof(header), 0) != sizeof(header) || header.size < sizeof(header) ||
        !header.attribute_size || header.attributes_size < header.attribute_size)
        return 0;
    for (uint64_t i = 0; i < MIN(header.attributes_size / header.attribute_size, MAX_EVENTS); i++) {
        uint64_t at = header.attributes_offset + i * header.attribute_size, sample_type = 0;

        at += offsetof(struct perf_event_attr, sample_type);
        if (pread(fd, &sample_type, sizeof(sample_type), (off_t)at) != sizeof(sample_type))
            return 0;
        common &= sample_type;
    }
    return common;
}

/* Given DEBUGINFOD_URLS, perf would use the network unasked. The caller frees the array. */
static char **offline_environment(void)
{
    size_t count = 0;

    while (environ[count])
        count++;
    char **copy = calloc(count + 1, sizeof(*copy));
    for (size_t i = 0, kept = 0; copy && i < count; i++)
        if (!starts_with(environ[i], "DEBUGINFOD_URLS="))
            copy[kept++] = environ[i];
    return copy;
}

/* `fds` become perf's standard input, output and error. */
static int start_perf(const char *sysroot, const int fds[3], pid_t *pid)
{
    uint64_t recorded = common_sample_type(fds[0]);
    char fields[64];

    /* perf refuses a column that was not recorded. Once given any, it shows a tracepoint's chain only on
     * request. */
    snprintf(fields, sizeof(fields), "+pid,+period%s%s", recorded & PERF_SAMPLE_ADDR ? ",+addr" : "",
             !recorded || recorded & PERF_SAMPLE_CALLCHAIN ? ",+ip,+sym,+dso" : "");
    const char *arguments[] = {"perf",
                               "script",
                               "--input",
                               "/dev/stdin",
                               "--ns",
                               "--show-lost-events",
                               "--show-mmap-events",
                               "--show-task-events",
                               "--fields",
                               fields,
                               sysroot && !streq(sysroot, "/") ? "--symfs" : NULL,
                               sysroot,
                               NULL};
    AUTO_FREE char **environment = offline_environment();
    posix_spawn_file_actions_t actions;
    int r = environment ? posix_spawn_file_actions_init(&actions) : ENOMEM;

    if (r)
        return -r;
    for (int i = 0; i < 3 && !r; i++)
        r = posix_spawn_file_actions_adddup2(&actions, fds[i], i);
    if (!r)
        r = posix_spawnp(pid, "perf", &actions, NULL, (char **)arguments, environment);
    posix_spawn_file_actions_destroy(&actions);
    return -r;
}

static int read_output(struct reading *reading, int fd)
{
    AUTO(stream_free) struct stream *stream = NULL;
    int r = stream_from_fd(fd, reading->name, &stream);

    if (r < 0)
        return stream_explain(r, reading->name, reading->error);
    reading->lines.stream = stream;
    r = perf_script_reader.read(reading);
    reading->lines.stream = NULL;
    return r;
}

static int explain_failure(const struct reading *reading, int messages, int status)
{
    char text[400] = "";
    ssize_t size = pread(messages, text, sizeof(text) - 1, 0);

    for (ssize_t i = 0; i < size; i++)
        if (text[i] == '\n')
            text[i] = ' ';
    struct slice said = slice_trim(slice_of(text));
    if (WIFSIGNALED(status))
        said = slice_of(strsignal(WTERMSIG(status)));
    return error_set(reading->error, -EINVAL, "%s: `perf script` failed (%.*s); try a newer perf, " INSTEAD,
                     reading->name, (int)said.size, said.text);
}

static int read_perf_data(struct reading *reading)
{
    AUTO_CLOSE int copy = reading->fd < 0 ? stream_spool(reading->stream) : -1;
    int data = reading->fd < 0 ? copy : reading->fd, ends[2], status = 0;
    pid_t pid = 0;

    if (data < 0)
        return stream_explain(data, reading->name, reading->error);
    AUTO_CLOSE int messages = memfd_create("perf's messages", MFD_CLOEXEC);
    if (messages < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(reading->error, -errno, "%s: cannot make a pipe for `perf script`: %m",
                           reading->name);
    AUTO_CLOSE int output = ends[0];
    int r = start_perf(reading->options->sysroot, (int[]){data, ends[1], messages}, &pid);
    close(ends[1]);
    if (r == -ENOENT)
        return error_set(
            reading->error, r,
            "%s is perf's own file, and perf is not installed; install it (on Debian, linux-perf), " INSTEAD,
            reading->name);
    if (r < 0)
        return error_errno(reading->error, r, "%s: cannot start `perf script`: %m", reading->name);
    r = read_output(reading, output);
    if (r < 0)
        kill(pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    return r < 0 || status == 0 ? r : explain_failure(reading, messages, status);
}

const struct format_reader perf_data_reader = {
    .traits.name = "perf-data",
    .read = read_perf_data,
    .has_events = true,
    .self_contained = true,
};
