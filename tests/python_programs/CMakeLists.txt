# The native parts of the programs that tests/live/test_python.py runs.
add_library(own_account MODULE own_account.c)
add_executable(embed embed.c)
target_link_libraries(own_account PRIVATE flags)
target_link_libraries(embed PRIVATE flags ${CMAKE_DL_LIBS})
set_target_properties(own_account embed PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
