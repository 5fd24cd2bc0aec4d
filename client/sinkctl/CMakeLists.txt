find_package(Threads REQUIRED)

add_subdirectory(parse)

sinkd_module(sinkctl-support
  SOURCES agent.c connection.c describe.c loop.c message.c outcome.c output.c recording.c request.c saver.c signals.c
          snapshots.c stitch.c summary.c table.c unit.c watchdog.c workload.c
  USES sinkctl-parse sinkd-shared PkgConfig::jansson)

add_executable(sinkctl main.c
  commands/acquire.c commands/attach.c commands/convert.c commands/doctor.c commands/lease.c commands/leases.c
  commands/monitor.c commands/record.c commands/sinks.c)
target_link_libraries(sinkctl PRIVATE sinkctl-support)
target_link_libraries(sinkctl-support PRIVATE PkgConfig::systemd Threads::Threads)
sinkd_strict(sinkctl)

# So that it finds libsinkd under any prefix, without ldconfig.
if(NOT CMAKE_INSTALL_PREFIX STREQUAL "/usr")
  file(RELATIVE_PATH libdir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(sinkctl PROPERTIES INSTALL_RPATH "$ORIGIN/${libdir}")
endif()
install(TARGETS sinkctl)
install(FILES completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME sinkctl)
