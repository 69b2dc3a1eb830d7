pkg_check_modules(CHECK REQUIRED IMPORTED_TARGET GLOBAL check)

# Builds one sanitized Check program from the given sources, each of which registers its tests with TEST().
function(add_unit_test name)
  add_executable(unit_${name} ${PROJECT_SOURCE_DIR}/tests/unit/main.c ${ARGN})
  target_include_directories(unit_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests/unit)
  target_link_libraries(unit_${name} PRIVATE core_sanitized PkgConfig::CHECK)
  set_target_properties(unit_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  add_test(NAME unit.${name} COMMAND unit_${name})
  set_tests_properties(unit.${name} PROPERTIES LABELS unit)
endfunction()

file(GLOB parts CONFIGURE_DEPENDS */CMakeLists.txt unit/*/CMakeLists.txt)
foreach(part ${parts})
  cmake_path(GET part PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
