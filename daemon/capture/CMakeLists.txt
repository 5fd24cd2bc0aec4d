# What the broker needs to talk to a worker.
add_library(capture-protocol INTERFACE)
target_include_directories(capture-protocol INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(capture-protocol INTERFACE spec task)
