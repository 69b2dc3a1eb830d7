# The readers of other tools' recordings. A library of their own, so that the daemon does not link what they need.
pkg_check_modules(RECORDING_DEPS REQUIRED IMPORTED_TARGET GLOBAL babeltrace2 libarchive libtracecmd libtraceevent libzstd)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(recordings STATIC ${sources})
target_include_directories(recordings PRIVATE ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(recordings PUBLIC core PRIVATE PkgConfig::RECORDING_DEPS)

# The loops that every byte of a text trace passes through gain from being unrolled.
set_source_files_properties(formats/ftrace_line.c formats/known_events.c
  PROPERTIES COMPILE_OPTIONS "-O3;-funroll-loops")
