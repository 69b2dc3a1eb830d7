file(GLOB sources CONFIGURE_DEPENDS *.c)
add_unit_test(wire ${sources} ../model/random_profile.c)
