file(GLOB sources CONFIGURE_DEPENDS *.c)
add_unit_test(explain ${sources} ../views/sample.c ../model/random_profile.c)
