cmake_minimum_required(VERSION 3.22)
project(faultd_fuzzers LANGUAGES C)

set(root ${PROJECT_SOURCE_DIR}/../../..)
set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
find_package(PkgConfig REQUIRED)
pkg_check_modules(DEPS REQUIRED IMPORTED_TARGET
  babeltrace2 capstone jansson libarchive libdeflate libdw libelf liblzma libtracecmd libtraceevent
  libxxhash libzstd sqlite3 zlib)

file(GLOB_RECURSE product CONFIGURE_DEPENDS ${root}/lib/*.c
  ${root}/daemon/options/*.c)
add_library(product STATIC ${product} ../recording_target.c)
target_compile_definitions(product PUBLIC _GNU_SOURCE FAULTD_VERSION="fuzz")
target_compile_options(product PUBLIC -std=gnu11 -O1 -gline-tables-only -fsanitize=fuzzer-no-link ${sanitizers})
target_include_directories(product PUBLIC ${root}/include ${root}/lib ${root}/daemon)
target_link_options(product PUBLIC -fsanitize=fuzzer ${sanitizers} LINKER:--as-needed)
target_link_libraries(product PUBLIC PkgConfig::DEPS iberty m)

file(GLOB targets CONFIGURE_DEPENDS ../fuzz_*.c)
foreach(file ${targets})
  cmake_path(GET file STEM name)
  add_executable(${name} ${file})
  target_link_libraries(${name} PRIVATE product)
endforeach()
