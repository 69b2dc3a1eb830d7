# Only the header is needed to build: the library brings curl and TLS with it, so it is loaded on request.
pkg_check_modules(DEBUGINFOD REQUIRED libdebuginfod)
target_include_directories(faultctl PRIVATE ${DEBUGINFOD_INCLUDE_DIRS})
target_link_libraries(faultctl PRIVATE ${CMAKE_DL_LIBS})
