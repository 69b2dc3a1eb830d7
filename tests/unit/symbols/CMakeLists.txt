# The live tests of names run the same programs.
set(programs ${PROJECT_SOURCE_DIR}/tests/live/programs_names)
set(built ${PROJECT_BINARY_DIR}/tests/names)
file(GLOB inputs CONFIGURE_DEPENDS ${programs}/*)
add_custom_command(OUTPUT ${built}/stamp
  COMMAND ${programs}/build.sh ${built}
  COMMAND ${CMAKE_COMMAND} -E touch ${built}/stamp
  DEPENDS ${inputs} ${PROJECT_SOURCE_DIR}/tests/workloads/workload.h
  COMMENT "Building the programs for the tests of names")
add_custom_target(name_programs ALL DEPENDS ${built}/stamp)

file(GLOB sources CONFIGURE_DEPENDS *.c ${PROJECT_SOURCE_DIR}/client/names/*.c)
add_unit_test(symbols ${sources})
add_dependencies(unit_symbols name_programs)
target_include_directories(unit_symbols PRIVATE ${PROJECT_SOURCE_DIR}/lib ${PROJECT_SOURCE_DIR}/client)
target_compile_definitions(unit_symbols PRIVATE PROGRAMS="${built}/" PROGRAM_SOURCES="${programs}/")
