# Not CMAKE_INSTALL_LIBDIR: systemd does not look in the multiarch folder.
install(FILES faultd.socket DESTINATION lib/systemd/system)
install(FILES sysusers.conf DESTINATION lib/sysusers.d RENAME faultd.conf)

# The unit names the program by its full path, and `cmake --install --prefix` can still change that.
string(CONFIGURE [[
  cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_PREFIX OUTPUT_VARIABLE prefix)
  cmake_path(APPEND prefix "@CMAKE_INSTALL_BINDIR@" faultd OUTPUT_VARIABLE faultd)
  set(unit "${prefix}/lib/systemd/system/faultd.service")
  message(STATUS "Installing: $ENV{DESTDIR}${unit}")
  configure_file("@CMAKE_CURRENT_SOURCE_DIR@/faultd.service.in" "$ENV{DESTDIR}${unit}" @ONLY NO_SOURCE_PERMISSIONS)
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${unit}")
]] install_unit @ONLY)
install(CODE "${install_unit}")
