# What needs no tracing hardware, so that the host can test it.
sinkd_module(capture-logic
  SOURCES attr.c gaps.c ledger.c pace.c race.c record.c synthesize.c threads.c
  USES capture-protocol)

# libperf's headers shadow the system's, so only this file sees them.
add_library(capture-libperf STATIC libperf.c)
target_link_libraries(capture-libperf PRIVATE libperf)
sinkd_strict(capture-libperf)

find_package(Threads REQUIRED)
add_executable(sinkd-capture
  collect.c coverage.c drain.c events.c gapless.c hold.c main.c output.c privilege.c ring.c segment.c
  whereabouts.c window.c)
target_link_libraries(sinkd-capture PRIVATE capture-logic capture-libperf topology Threads::Threads)
sinkd_strict(sinkd-capture)
install(TARGETS sinkd-capture RUNTIME DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/sinkd)
