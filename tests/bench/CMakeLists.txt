# The real broker, with a worker that needs no hardware.
add_executable(bench-pump pump.c ${PROJECT_SOURCE_DIR}/daemon/capture/output.c)
target_link_libraries(bench-pump PRIVATE capture-logic topology)
sinkd_broker(bench-sinkd ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/bench-pump)
