add_library(synthetic STATIC synthetic.c)
target_compile_definitions(synthetic PUBLIC SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_include_directories(synthetic PUBLIC . ${PROJECT_SOURCE_DIR}/tests/fixtures)
target_link_libraries(synthetic PUBLIC sinkd-shared common)

foreach(name reader writer build-id-cache launch reuse)
  sinkd_unit_test(${name} synthetic)
endforeach()

# These two look inside the library.
sinkd_unit_test(kcore sinkd-static)
foreach(name kcore writer)
  target_include_directories(test-${name} PRIVATE $<TARGET_PROPERTY:sinkd-objects,INCLUDE_DIRECTORIES>
    ${PROJECT_SOURCE_DIR}/tests/fixtures)
endforeach()

add_executable(convert-synthetic convert-synthetic.c)
target_link_libraries(convert-synthetic PRIVATE synthetic)
foreach(version 6.1 6.12 7.3)
  add_test(NAME lib/decode-${version}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/decode ${version} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endforeach()

add_test(NAME lib/installed COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/installed ${PROJECT_BINARY_DIR}
  "$<$<BOOL:${SINKD_SANITIZE}>:-fsanitize=address,undefined>" COMMAND_EXPAND_LISTS)
