foreach(name attr gaps ledger pace record synthesize)
  sinkd_unit_test(${name} capture-logic)
  target_include_directories(test-${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests/fixtures)
endforeach()
