# From the bottom up.
add_subdirectory(track)
add_subdirectory(events)
add_subdirectory(write)
add_subdirectory(drain)
add_subdirectory(group)
add_subdirectory(trigger)

add_executable(sinkd-capture coverage.c main.c window.c)
target_link_libraries(sinkd-capture PRIVATE capture-drain capture-group capture-trigger capture-libperf)
sinkd_strict(sinkd-capture)
install(TARGETS sinkd-capture RUNTIME DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/sinkd)
