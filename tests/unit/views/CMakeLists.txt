file(GLOB sources CONFIGURE_DEPENDS *.c)
set(client ${PROJECT_SOURCE_DIR}/client)
add_unit_test(views ${sources} ${client}/text/cells.c ${client}/text/csv.c ${client}/text/fit.c
  ${client}/text/grid.c ${client}/text/numbers.c ${client}/top/pace.c)
target_include_directories(unit_views PRIVATE ${client})
