pkg_check_modules(CURSES REQUIRED IMPORTED_TARGET GLOBAL ncursesw)
# Its own flags would redefine the feature macros.
target_compile_definitions(faultctl PRIVATE NCURSES_WIDECHAR=1)
target_link_libraries(faultctl PRIVATE ${CURSES_LINK_LIBRARIES})
