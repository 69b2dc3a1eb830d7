file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(faultctl ${sources})
target_include_directories(faultctl PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(faultctl PRIVATE core recordings)

# A folder that needs a library or a generated file adds it to the target in its own deps.cmake.
file(GLOB parts CONFIGURE_DEPENDS */deps.cmake)
foreach(part ${parts})
  include(${part})
endforeach()

install(TARGETS faultctl)
