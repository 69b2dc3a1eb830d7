enable_language(ASM)
add_executable(kvm_guest guest/main.c guest/machine.c guest/guest_code.S)
target_link_libraries(kvm_guest PRIVATE flags pthread)

add_executable(bench_pairing EXCLUDE_FROM_ALL bench_pairing.c)
target_link_libraries(bench_pairing PRIVATE core)

set_target_properties(kvm_guest bench_pairing PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
