# html.c embeds the report's page with .incbin.
file(GLOB page_files CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/page/*)
set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/html.c PROPERTIES
  COMPILE_DEFINITIONS PAGE_FOLDER="${CMAKE_CURRENT_LIST_DIR}/page/"
  OBJECT_DEPENDS "${page_files}")
