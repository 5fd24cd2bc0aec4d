include(${PROJECT_SOURCE_DIR}/tests/fixtures/Fixtures.cmake)

sinkd_unit_test(common-text fixtures)
sinkd_unit_test(common-bytes fixtures)
