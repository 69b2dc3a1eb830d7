# The workloads that only arm64 has.
find_program(GO go REQUIRED)
set(fill_go ${PROJECT_SOURCE_DIR}/tests/live/programs_names/fill.go)
add_custom_command(OUTPUT ${PROJECT_BINARY_DIR}/tests/bin/fill_go
  COMMAND ${CMAKE_COMMAND} -E env GOARCH=arm64 GOCACHE=${CMAKE_CURRENT_BINARY_DIR}/go-cache GOPROXY=off GOFLAGS=
    ${GO} build -o ${PROJECT_BINARY_DIR}/tests/bin/fill_go ${fill_go}
  DEPENDS ${fill_go})
add_custom_target(workload_fill_go DEPENDS ${PROJECT_BINARY_DIR}/tests/bin/fill_go)

add_dependencies(workloads workload_fill_go)
add_workload(arm64_ways ${CMAKE_CURRENT_LIST_DIR}/arm64_ways.c -march=armv8.1-a)
