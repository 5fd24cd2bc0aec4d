include(${PROJECT_SOURCE_DIR}/tests/fixtures/Fixtures.cmake)

foreach(name control event filter options)
  sinkd_unit_test(${name} sinkctl-parse fixtures)
endforeach()
target_sources(test-filter PRIVATE namesake.c)

foreach(name outcome output stitch)
  sinkd_unit_test(${name} sinkctl-support fixtures)
endforeach()

sinkd_unit_test(loop sinkctl-support synthetic)

sinkd_unit_test(convert synthetic)
target_compile_definitions(test-convert PRIVATE SINKCTL_PATH="$<TARGET_FILE:sinkctl>")
add_dependencies(test-convert sinkctl)
