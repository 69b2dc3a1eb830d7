/* Loads libdebuginfod when it is asked for, and stops asking servers that do not answer. */
#include "names/fetcher.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>

#define MAX_FAILURES 3

typedef __typeof__(debuginfod_find_debuginfo) find_function;

struct fetcher {
    debuginfod_client *client;
    __typeof__(debuginfod_end) *end;
    find_function *find_debug_file;
    find_function *find_executable;
    int failure;
    unsigned failure_count;
};

int fetcher_new(struct fetcher **out, struct error *error)
{
    const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);

    if (!urls || !urls[strspn(urls, " ")])
        return error_set(error, -EINVAL, "--debuginfod has no server to ask; put its URL in DEBUGINFOD_URLS");
    void *library = dlopen("libdebuginfod.so.1", RTLD_NOW);

    if (!library)
        return error_set(error, -ENOENT, "--debuginfod needs the package libdebuginfod1: %s", dlerror());
    __typeof__(debuginfod_begin) *begin = dlsym(library, "debuginfod_begin");
    AUTO_FREE struct fetcher *fetcher = calloc(1, sizeof(*fetcher));

    if (!fetcher)
        return error_set(error, -ENOMEM, "out of memory");
    fetcher->end = dlsym(library, "debuginfod_end");
    fetcher->find_debug_file = dlsym(library, "debuginfod_find_debuginfo");
    fetcher->find_executable = dlsym(library, "debuginfod_find_executable");
    if (begin && fetcher->end && fetcher->find_debug_file && fetcher->find_executable)
        fetcher->client = begin();
    if (!fetcher->client)
        return error_set(error, -ENOSYS, "libdebuginfod did not start; reinstall the package libdebuginfod1");
    *out = TAKE(fetcher);
    return 0;
}

void fetcher_free(struct fetcher *fetcher)
{
    if (fetcher)
        fetcher->end(fetcher->client);
    free(fetcher);
}

static int fetch(struct fetcher *fetcher, find_function *find, const char *build_id)
{
    if (fetcher->failure_count == MAX_FAILURES)
        return fetcher->failure;
    int fd = find(fetcher->client, (const unsigned char *)build_id, 0, NULL);

    if (fd < 0 && fd != -ENOENT) {
        fetcher->failure = fd;
        fetcher->failure_count++;
    }
    return fd;
}

int fetcher_debug_file(struct fetcher *fetcher, const char *build_id)
{
    return fetcher ? fetch(fetcher, fetcher->find_debug_file, build_id) : -ENOENT;
}

int fetcher_executable(struct fetcher *fetcher, const char *build_id)
{
    return fetcher ? fetch(fetcher, fetcher->find_executable, build_id) : -ENOENT;
}

int fetcher_failure(const struct fetcher *fetcher)
{
    return fetcher ? fetcher->failure : 0;
}
