# The real broker on a private bus, with a stand-in for the capture worker.
include(${PROJECT_SOURCE_DIR}/tests/fixtures/Fixtures.cmake)
find_package(Threads REQUIRED)

# It runs ten thousand times in one test, so it is built without the sanitizers' slow start.
set(common ${PROJECT_SOURCE_DIR}/common)
add_executable(stand-in-worker stand-in.c ${PROJECT_SOURCE_DIR}/daemon/protocol/trim.c
  ${common}/buffer.c ${common}/fileio.c ${common}/frame.c)
target_include_directories(stand-in-worker PRIVATE $<TARGET_PROPERTY:capture-protocol,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_options(stand-in-worker PRIVATE -fno-sanitize=all)
target_link_options(stand-in-worker PRIVATE -fno-sanitize=all)

sinkd_broker(sinkd-under-test $<TARGET_FILE:stand-in-worker>)
target_sources(sinkd-under-test PRIVATE heap-gauge.c slow-directory.c)
target_link_options(sinkd-under-test PRIVATE -Wl,--wrap=getpwnam)

add_library(bus-harness STATIC harness/client.c harness/message.c harness/store.c harness/stream.c harness/worker.c harness/world.c)
target_include_directories(bus-harness PUBLIC . harness)
target_compile_definitions(bus-harness
  PUBLIC SOURCE_DIR="${PROJECT_SOURCE_DIR}" PRIVATE BROKER_PATH="$<TARGET_FILE:sinkd-under-test>")
target_link_libraries(bus-harness PUBLIC fixtures PkgConfig::cmocka PkgConfig::systemd Threads::Threads)
add_dependencies(bus-harness sinkd-under-test stand-in-worker)

foreach(name protocol identity polkit queue turns limits workers streams triggers sharing groups endings lifecycle restart disorder load library)
  add_executable(test-bus-${name} test-${name}.c)
  target_link_libraries(test-bus-${name} PRIVATE bus-harness)
  add_test(NAME bus/${name} COMMAND test-bus-${name})
  set_tests_properties(bus/${name} PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77)
endforeach()
target_link_libraries(test-bus-streams PRIVATE capture-protocol)
target_link_libraries(test-bus-library PRIVATE sinkd-shared)
