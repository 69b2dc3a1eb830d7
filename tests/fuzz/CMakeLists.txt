# Each fuzz_NAME.c here is a libFuzzer target, started from the files in seeds/NAME/.
# libFuzzer needs clang, whatever compiles the rest, so the targets are a project of their own in clang/.
include(ExternalProject)
find_program(FUZZ_CLANG clang REQUIRED)

ExternalProject_Add(fuzzers
  SOURCE_DIR ${CMAKE_CURRENT_SOURCE_DIR}/clang
  BINARY_DIR ${CMAKE_CURRENT_BINARY_DIR}/clang
  CMAKE_ARGS -DCMAKE_C_COMPILER=${FUZZ_CLANG} -DCMAKE_RUNTIME_OUTPUT_DIRECTORY=${PROJECT_BINARY_DIR}/tests/bin
  BUILD_ALWAYS ON
  INSTALL_COMMAND "")

# Also compiled here, for the project's warnings and for clang-tidy.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(fuzz_sources OBJECT ${sources})
target_include_directories(fuzz_sources PRIVATE ${PROJECT_SOURCE_DIR}/lib ${PROJECT_SOURCE_DIR}/daemon)
target_link_libraries(fuzz_sources PRIVATE core PkgConfig::RECORDING_DEPS)

file(GLOB targets RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} fuzz_*.c)
foreach(file ${targets})
  string(REGEX REPLACE "^fuzz_(.*)\\.c$" "\\1" name ${file})
  add_test(NAME fuzz.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${name} -seed=1 -runs=8000 -max_total_time=3)
  set_tests_properties(fuzz.${name} PROPERTIES LABELS fuzz ENVIRONMENT FAULTD_BUILD=${PROJECT_BINARY_DIR})
endforeach()
