find_package(Threads REQUIRED)
target_link_libraries(faultctl PRIVATE Threads::Threads)
