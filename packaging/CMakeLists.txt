set(docs ${CMAKE_INSTALL_DATADIR}/doc/faultd)
file(GLOB top_pages ${PROJECT_SOURCE_DIR}/*.md)
install(FILES ${top_pages} DESTINATION ${docs})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION ${docs})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/contrib DESTINATION ${docs})

find_program(PYTHON python3 HINTS /usr/bin)
if(NOT PYTHON OR (CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR))
  message(STATUS "No manual pages, completions or package: making them takes python3 and running the programs")
  return()
endif()

file(GLOB generator CONFIGURE_DEPENDS from_help/*.py man/* completion.bash)
add_custom_command(OUTPUT share.stamp
  COMMAND ${PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/from_help/generate.py share ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
    ${CMAKE_CROSSCOMPILING_EMULATOR}
  COMMAND ${CMAKE_COMMAND} -E touch share.stamp
  DEPENDS faultd faultctl ${generator}
  COMMENT "Making the manual pages and completions")
add_custom_target(manual ALL DEPENDS share.stamp)
# Optional, so that a build of only the two programs can be installed.
install(DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/share/ DESTINATION ${CMAKE_INSTALL_DATADIR} OPTIONAL)

set(FAULTD_MAINTAINER "The faultd project <faultd@packages.invalid>" CACHE STRING "The package's Maintainer field")
file(GLOB_RECURSE contents CONFIGURE_DEPENDS deb/* ../systemd/* ../docs/*)
add_custom_command(OUTPUT deb.stamp
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/deb/build ${PROJECT_BINARY_DIR} ${PROJECT_VERSION} "${FAULTD_MAINTAINER}"
  COMMAND ${CMAKE_COMMAND} -E touch deb.stamp
  DEPENDS faultd faultctl share.stamp ${contents} ${top_pages}
  COMMENT "Making the Debian package" VERBATIM)
# The test VM installs it, and cannot write to the build folder.
if(FAULTD_TESTS AND NOT CMAKE_CROSSCOMPILING)
  set(built_by_default ALL)
endif()
add_custom_target(deb ${built_by_default} DEPENDS deb.stamp)
add_dependencies(deb manual)
