cmake_minimum_required(VERSION 3.22)
project(faultd VERSION 0.1.0 LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

option(FAULTD_TESTS "Also build the tests and their workloads" OFF)
option(FAULTD_WERROR "Treat warnings as errors" ON)
if(FAULTD_WERROR)
  set(werror -Werror)
endif()

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)

add_library(flags INTERFACE)
target_compile_options(flags INTERFACE -Wall -Wextra ${werror} -Wshadow -Wstrict-prototypes
  -Wmissing-prototypes -Wformat=2 -Wno-format-nonliteral -Wvla -fstack-protector-strong)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  target_compile_options(flags INTERFACE -fsigned-char) # as on x86, where the unit tests run
endif()
target_compile_definitions(flags INTERFACE _GNU_SOURCE FAULTD_VERSION="${PROJECT_VERSION}")
target_include_directories(flags INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_link_options(flags INTERFACE LINKER:--as-needed LINKER:-z,relro,-z,now)

add_subdirectory(lib)
foreach(part bpf daemon client systemd packaging)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${part}/CMakeLists.txt)
    add_subdirectory(${part})
  endif()
endforeach()

if(FAULTD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
