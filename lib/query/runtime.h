/* Tells a program's own code from the libraries that work on its behalf. */
#pragma once

#include <stdbool.h>

/* The C and C++ runtimes, the loader and allocators. */
bool is_runtime_object(const char *path);
/* The same, where they are linked or inlined into the program; also the runtimes of Rust and Go. */
bool is_runtime_function(const char *function);
/* By its folder: a program or library of the system, of an environment or of a package. */
bool is_installed_object(const char *path);
/* Of Go's standard library. */
bool is_go_library_function(const char *function);
