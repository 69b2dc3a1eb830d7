pkg_check_modules(LIB_DEPS REQUIRED IMPORTED_TARGET GLOBAL
  capstone jansson libdeflate libdw libelf liblzma libxxhash libzstd sqlite3 zlib)
find_library(LIBIBERTY iberty REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX /lib/recordings/)
add_library(core STATIC ${sources})
target_link_libraries(core PUBLIC flags PkgConfig::LIB_DEPS ${LIBIBERTY} m)

if(FAULTD_TESTS)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_library(core_sanitized STATIC ${sources})
  target_compile_options(core_sanitized PUBLIC ${sanitizers} -O1)
  target_link_options(core_sanitized PUBLIC ${sanitizers})
  target_link_libraries(core_sanitized PUBLIC flags PkgConfig::LIB_DEPS ${LIBIBERTY} m)
endif()

add_subdirectory(recordings)
