foreach(name attr drain-plan gaps pace record synthesize threads tracker worker)
  sinkd_unit_test(${name} capture-drain capture-group)
  target_include_directories(test-${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests/fixtures)
endforeach()
target_link_libraries(test-threads PRIVATE capture-libperf)
target_link_options(test-threads PRIVATE -Wl,--wrap=next_numbered_entry)

# The whole worker, with the model in place of libperf, the blockers and these calls.
set(capture ${PROJECT_SOURCE_DIR}/daemon/capture)
target_sources(test-worker PRIVATE model.c ${capture}/coverage.c ${capture}/main.c ${capture}/window.c)
set_source_files_properties(${capture}/main.c PROPERTIES COMPILE_DEFINITIONS main=worker_main)
foreach(call clock_gettime ioctl mmap poll ppoll read read_text_at sched_getcpu tracer_read usleep)
  target_link_options(test-worker PRIVATE -Wl,--wrap=${call})
endforeach()
