include(${PROJECT_SOURCE_DIR}/tests/fixtures/Fixtures.cmake)

foreach(name control event filter options perf-lines)
  sinkd_unit_test(${name} sinkctl-options fixtures)
endforeach()
target_sources(test-filter PRIVATE namesake.c)

foreach(name merge outcome output remedy)
  sinkd_unit_test(${name} sinkctl-recording fixtures)
endforeach()

sinkd_unit_test(plan sinkctl-doctor fixtures)
sinkd_unit_test(loop sinkctl-recording synthetic)

sinkd_unit_test(convert synthetic)
target_compile_definitions(test-convert PRIVATE SINKCTL_PATH="$<TARGET_FILE:sinkctl>")
add_dependencies(test-convert sinkctl)
