pkg_check_modules(RECORDING_DEPS REQUIRED IMPORTED_TARGET GLOBAL babeltrace2 libtracecmd libtraceevent libzstd)
target_link_libraries(faultctl PRIVATE PkgConfig::RECORDING_DEPS)

# The loops that every byte of a text trace passes through gain from being unrolled.
set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/formats/ftrace_line.c
  ${CMAKE_CURRENT_LIST_DIR}/formats/known_events.c PROPERTIES COMPILE_OPTIONS "-O3;-funroll-loops")
