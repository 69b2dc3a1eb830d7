add_custom_target(workloads)

function(add_workload name source)
  add_executable(workload_${name} ${source})
  target_compile_options(workload_${name} PRIVATE -O2 -g -fno-optimize-sibling-calls -fno-unroll-loops ${ARGN})
  # Bound at start, so that a first call adds no faults of the loader's to a counted function.
  target_link_options(workload_${name} PRIVATE LINKER:-z,now)
  target_link_libraries(workload_${name} PRIVATE flags)
  set_target_properties(workload_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  add_dependencies(workloads workload_${name})
endfunction()

if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  add_compile_options(-mbranch-protection=pac-ret)
  include(../arm64/workloads.cmake)
endif()

# Each C file here becomes tests/bin/NAME, built as distributions build: optimised, without frame pointers.
file(GLOB sources CONFIGURE_DEPENDS *.c)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  add_workload(${name} ${source} -fomit-frame-pointer)
endforeach()

# For the benchmark's peers, which cannot unwind without them.
add_workload(fault_loop_with_frame_pointers fault_loop.c -fno-omit-frame-pointer)

# Built once, since the test VM is too slow for these compilers.
set(runtimes ${CMAKE_CURRENT_SOURCE_DIR}/runtimes)
set(bin ${PROJECT_BINARY_DIR}/tests/bin)
add_custom_command(OUTPUT ${bin}/heap_go ${bin}/Heap.class
  COMMAND ${CMAKE_COMMAND} -E env GOCACHE=${CMAKE_CURRENT_BINARY_DIR}/go-cache CGO_ENABLED=0
          go build -o ${bin}/heap_go ${runtimes}/heap.go
  COMMAND javac -J-XX:TieredStopAtLevel=1 -d ${bin} ${runtimes}/Heap.java
  DEPENDS ${runtimes}/heap.go ${runtimes}/Heap.java)
add_custom_target(runtime_programs ALL DEPENDS ${bin}/heap_go ${bin}/Heap.class)
