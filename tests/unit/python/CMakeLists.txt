file(GLOB sources CONFIGURE_DEPENDS *.c)
add_unit_test(python ${sources})
