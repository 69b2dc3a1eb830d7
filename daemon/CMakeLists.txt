pkg_check_modules(DAEMON_DEPS REQUIRED IMPORTED_TARGET libbpf>=1.1 libcap libseccomp libsystemd)
pkg_check_modules(MICROHTTPD REQUIRED libmicrohttpd) # Only its header: it is loaded when needed.
find_package(Threads REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(faultd ${sources})
target_include_directories(faultd PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ${MICROHTTPD_INCLUDE_DIRS})
target_link_libraries(faultd PRIVATE core skeletons PkgConfig::DAEMON_DEPS Threads::Threads)
install(TARGETS faultd)
