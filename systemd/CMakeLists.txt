# Not CMAKE_INSTALL_LIBDIR: systemd does not look in the multiarch folder.
install(FILES faultd.service DESTINATION lib/systemd/system)
