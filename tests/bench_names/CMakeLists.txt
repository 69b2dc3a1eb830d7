add_executable(bench_names EXCLUDE_FROM_ALL bench_names.c)
target_link_libraries(bench_names PRIVATE core)
set_target_properties(bench_names PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
