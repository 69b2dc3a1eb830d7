/* embed LIBPYTHON ARGUMENT...: the `python` command, in a program of another name that loads the library. */
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **arguments)
{
    void *library = count > 1 ? dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
    int (*python_main)(int, char **) = library ? dlsym(library, "Py_BytesMain") : NULL;

    if (!python_main) {
        fprintf(stderr, "embed: %s\n", dlerror());
        return 1;
    }
    return python_main(count - 1, arguments + 1);
}
