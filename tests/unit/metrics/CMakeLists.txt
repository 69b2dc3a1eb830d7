file(GLOB sources CONFIGURE_DEPENDS *.c)
add_unit_test(metrics ${sources} ../model/random_profile.c)
