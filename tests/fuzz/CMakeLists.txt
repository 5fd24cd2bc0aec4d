# Each fuzzer's test is a short run from its seeds, with a fixed seed for the mutations. For a long one:
#   build/fuzz/bin/fuzz-NAME -max_total_time=600 SOME-EMPTY-FOLDER tests/fuzz/seeds/NAME
enable_testing()
include(${PROJECT_SOURCE_DIR}/tests/fixtures/Fixtures.cmake)

# sinkd_fuzzer(NAME RUNS count SEEDS folder USES target...) builds fuzz-NAME.c.
function(sinkd_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "RUNS;SEEDS" "USES")
  add_executable(fuzz-${name} fuzz-${name}.c)
  target_link_libraries(fuzz-${name} PRIVATE ${arg_USES})
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)

  # libFuzzer adds what it finds to the first folder. Emptying that keeps one run like the next.
  set(found ${CMAKE_CURRENT_BINARY_DIR}/found-${name})
  add_test(NAME fuzz/${name}
    COMMAND sh -c "rm -rf \"$0\" && mkdir \"$0\" && exec \"$@\"" ${found}
      $<TARGET_FILE:fuzz-${name}> -seed=1 -runs=${arg_RUNS} -timeout=60 ${found} ${arg_SEEDS})
endfunction()

set(seeds ${CMAKE_CURRENT_SOURCE_DIR}/seeds)
sinkd_fuzzer(acquire RUNS 40000 SEEDS ${seeds}/acquire USES bus fixtures)
sinkd_fuzzer(arguments RUNS 40000 SEEDS ${seeds}/arguments USES sinkctl-options)
sinkd_fuzzer(config RUNS 40000 SEEDS ${seeds}/config USES config)
sinkd_fuzzer(stream RUNS 4000 SEEDS ${PROJECT_SOURCE_DIR}/tests/golden USES sinkd-static)
sinkd_fuzzer(frames RUNS 10000 SEEDS ${PROJECT_SOURCE_DIR}/tests/golden USES delivery)
target_sources(fuzz-frames PRIVATE ${PROJECT_SOURCE_DIR}/client/sinkctl/recording/merge.c)
target_include_directories(fuzz-frames PRIVATE ${PROJECT_SOURCE_DIR}/client/sinkctl/recording)

# The decoder. The golden recordings name their program as /usr/local/bin/ticks.
include(${PROJECT_SOURCE_DIR}/tests/unit/decode/Recording.cmake)
set(golden_root ${CMAKE_CURRENT_BINARY_DIR}/golden-root)
configure_file(${PROJECT_SOURCE_DIR}/tests/golden/ticks ${golden_root}/usr/local/bin/ticks COPYONLY)
sinkd_fuzzer(recording RUNS 4000 SEEDS ${PROJECT_SOURCE_DIR}/tests/golden USES recording sinkd-decode-static)
target_compile_definitions(fuzz-recording PRIVATE GOLDEN_ROOT="${golden_root}")
sinkd_fuzzer(trace RUNS 4000 SEEDS ${seeds}/trace USES recording sinkd-decode-static)
sinkd_fuzzer(binary RUNS 4000 SEEDS ${PROJECT_BINARY_DIR}/decode-program USES recording sinkd-decode-static)
