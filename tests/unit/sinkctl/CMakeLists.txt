include(${PROJECT_SOURCE_DIR}/tests/fixtures/Fixtures.cmake)

foreach(name control event filter options perf-lines)
  sinkd_unit_test(${name} sinkctl-options fixtures)
endforeach()
target_sources(test-filter PRIVATE namesake.c)

# linked.so names its debug file. That of unlinked.so can be found only by build-id, under debug/.
set(stripped ${CMAKE_CURRENT_BINARY_DIR}/stripped)
add_library(stripped MODULE stripped.c)
target_link_options(stripped PRIVATE LINKER:--build-id=0xabcdef0123456789)
add_custom_command(TARGET stripped POST_BUILD
  COMMAND mkdir -p ${stripped}/debug/.build-id/ab
  COMMAND cp $<TARGET_FILE:stripped> ${stripped}/whole.so
  COMMAND ${CMAKE_OBJCOPY} --only-keep-debug ${stripped}/whole.so ${stripped}/symbols
  COMMAND cp ${stripped}/symbols ${stripped}/debug/.build-id/ab/cdef0123456789.debug
  COMMAND ${CMAKE_OBJCOPY} --strip-all ${stripped}/whole.so ${stripped}/unlinked.so
  COMMAND ${CMAKE_OBJCOPY} --add-gnu-debuglink=${stripped}/symbols ${stripped}/unlinked.so ${stripped}/linked.so)
add_dependencies(test-filter stripped)
target_compile_definitions(test-filter PRIVATE STRIPPED="${stripped}")

foreach(name merge outcome output remedy)
  sinkd_unit_test(${name} sinkctl-recording fixtures)
endforeach()

sinkd_unit_test(plan sinkctl-doctor fixtures)
sinkd_unit_test(usage sinkctl-accounts sinkctl-options fixtures)
sinkd_unit_test(loop sinkctl-recording synthetic)

sinkd_unit_test(convert synthetic)
target_compile_definitions(test-convert PRIVATE SINKCTL_PATH="$<TARGET_FILE:sinkctl>")
add_dependencies(test-convert sinkctl)

# The whole program, against the broker on a private bus.
add_executable(test-bus-sinkctl test-bus-sinkctl.c)
target_link_libraries(test-bus-sinkctl PRIVATE bus-harness)
target_compile_definitions(test-bus-sinkctl
  PRIVATE SINKCTL_PATH="$<TARGET_FILE:sinkctl>" LIBRARY_PATH="$<TARGET_FILE:sinkd-shared>")
add_dependencies(test-bus-sinkctl sinkctl)
add_test(NAME bus/sinkctl COMMAND test-bus-sinkctl)
set_tests_properties(bus/sinkctl PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77)
