file(GLOB sources CONFIGURE_DEPENDS *.c)
add_unit_test(snapshot ${sources} ../model/random_profile.c)
