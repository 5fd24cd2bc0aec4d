include(Recording.cmake)

sinkd_unit_test(decode-flow recording sinkd-decode)
sinkd_unit_test(decode-packets recording sinkd-decode ${OPENCSD})

add_executable(make-stream make-stream.c)
target_link_libraries(make-stream PRIVATE recording sinkd-decode)
add_test(NAME decode/commands COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/commands ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
  ${PROJECT_BINARY_DIR}/decode-program/program)

add_executable(make-snapshot make-snapshot.c)
target_link_libraries(make-snapshot PRIVATE recording sinkd-decode)
add_test(NAME decode/triggers COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/triggers ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
