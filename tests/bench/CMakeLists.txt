# The real broker, with a worker that needs no hardware.
add_executable(bench-pump pump.c)
target_link_libraries(bench-pump PRIVATE capture-write)
sinkd_broker(bench-sinkd ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/bench-pump)
