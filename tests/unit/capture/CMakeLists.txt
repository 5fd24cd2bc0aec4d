foreach(name attr gaps pace record synthesize tracker)
  sinkd_unit_test(${name} capture-drain)
  target_include_directories(test-${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests/fixtures)
endforeach()
