file(GLOB sources CONFIGURE_DEPENDS *.c)
add_unit_test(live ${sources} ../model/random_profile.c ../query/sample.c)
