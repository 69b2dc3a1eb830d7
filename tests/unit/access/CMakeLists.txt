file(GLOB sources CONFIGURE_DEPENDS *.c)
add_unit_test(access ${sources} ../model/random_profile.c)
