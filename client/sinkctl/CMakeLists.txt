# Each folder sees only those above it in this list.
add_subdirectory(options)
add_subdirectory(print)
add_subdirectory(connection)
add_subdirectory(recording)
add_subdirectory(report)
add_subdirectory(doctor)

add_executable(sinkctl main.c
  commands/acquire.c commands/attach.c commands/convert.c commands/doctor.c commands/lease.c commands/leases.c
  commands/monitor.c commands/record.c commands/sinks.c commands/report.c commands/export.c)
target_link_libraries(sinkctl PRIVATE sinkctl-doctor sinkctl-recording sinkctl-report)
sinkd_strict(sinkctl)

# So that it finds libsinkd under any prefix, without ldconfig.
if(NOT CMAKE_INSTALL_PREFIX STREQUAL "/usr")
  file(RELATIVE_PATH libdir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(sinkctl PROPERTIES INSTALL_RPATH "$ORIGIN/${libdir}")
endif()
install(TARGETS sinkctl)
install(FILES completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME sinkctl)
