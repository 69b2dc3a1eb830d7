file(GLOB sources CONFIGURE_DEPENDS *.c)
set(client ${PROJECT_SOURCE_DIR}/client)
add_unit_test(views ${sources} ${client}/output/cells.c ${client}/output/csv.c ${client}/output/fit.c
  ${client}/output/grid.c ${client}/output/numbers.c)
target_include_directories(unit_views PRIVATE ${client})
