include(${PROJECT_SOURCE_DIR}/tests/fixtures/Fixtures.cmake)

sinkd_unit_test(topology topology fixtures)
sinkd_unit_test(spec spec fixtures)
sinkd_unit_test(claim arbiter fixtures)
sinkd_unit_test(arbiter arbiter fixtures)
sinkd_unit_test(arbiter-property arbiter fixtures)
sinkd_unit_test(config config fixtures)
sinkd_unit_test(task task fixtures)
