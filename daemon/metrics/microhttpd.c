#include "metrics/microhttpd.h"

#include <dlfcn.h>
#include <errno.h>

#define LIBRARY "libmicrohttpd.so.12"

int microhttpd_load(struct microhttpd *out, struct error *error)
{
    void *library = dlopen(LIBRARY, RTLD_NOW);
    bool is_whole = library != NULL;

#define LOAD(name) is_whole = is_whole && (out->name = dlsym(library, "MHD_" #name));
    MICROHTTPD_FUNCTIONS(LOAD)
#undef LOAD
    return is_whole ? 0
                    : error_set(error, -ELIBACC, "--metrics-listen needs libmicrohttpd; install it (%s)",
                                dlerror() ?: LIBRARY);
}
