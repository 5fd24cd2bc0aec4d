# sinkd_unit_test(NAME target...) builds test-NAME.c against the targets.
function(sinkd_unit_test name)
  add_executable(test-${name} test-${name}.c)
  target_link_libraries(test-${name} PRIVATE PkgConfig::cmocka ${ARGN})
  target_compile_definitions(test-${name} PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  add_test(NAME unit/${name} COMMAND test-${name})
endfunction()

foreach(area common daemon capture lib decode sinkctl)
  add_subdirectory(${area})
endforeach()

add_test(NAME tools/include-circles COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tools/include-circles)
add_test(NAME tools/scenario-counts COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tools/scenario-counts)
