file(GLOB sources CONFIGURE_DEPENDS *.c)
add_unit_test(history ${sources} ../model/random_profile.c)
