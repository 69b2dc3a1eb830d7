# Each C file here becomes tests/bin/NAME, built as distributions build: optimised, without frame pointers.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_custom_target(workloads)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  add_executable(workload_${name} ${source})
  target_compile_options(workload_${name} PRIVATE -O2 -g -fomit-frame-pointer -fno-optimize-sibling-calls)
  # Bound at start, so that a first call adds no faults of the loader's to a counted function.
  target_link_options(workload_${name} PRIVATE LINKER:-z,now)
  target_link_libraries(workload_${name} PRIVATE flags)
  set_target_properties(workload_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  add_dependencies(workloads workload_${name})
endforeach()
