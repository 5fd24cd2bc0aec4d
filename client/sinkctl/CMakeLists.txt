# Each folder sees only those above it in this list.
add_subdirectory(options)
add_subdirectory(print)
add_subdirectory(connection)
add_subdirectory(recording)
add_subdirectory(report)
add_subdirectory(doctor)
add_subdirectory(accounts)

add_executable(sinkctl main.c
  commands/acquire.c commands/attach.c commands/convert.c commands/doctor.c commands/lease.c commands/leases.c
  commands/monitor.c commands/record.c commands/sinks.c commands/hand-over.c commands/usage.c)
target_link_libraries(sinkctl PRIVATE sinkctl-accounts sinkctl-doctor sinkctl-recording)
sinkd_strict(sinkctl)

add_executable(sinkctl-decode decode-main.c commands/export.c commands/report.c)
target_link_libraries(sinkctl-decode PRIVATE sinkctl-recording sinkctl-report)
sinkd_strict(sinkctl-decode)

# sinkctl finds it by the same relative path before and after they are installed.
file(RELATIVE_PATH decoder_folder ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBEXECDIR}/sinkctl)
cmake_path(SET decoder_build_folder NORMALIZE ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${decoder_folder})
set_target_properties(sinkctl-decode PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${decoder_build_folder})
set_source_files_properties(commands/hand-over.c PROPERTIES
  COMPILE_DEFINITIONS DECODER_FROM_BINDIR="${decoder_folder}/sinkctl-decode")
add_dependencies(sinkctl sinkctl-decode)

# So that they find the libraries under any prefix, without ldconfig.
if(NOT CMAKE_INSTALL_PREFIX STREQUAL "/usr")
  file(RELATIVE_PATH libdir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(sinkctl PROPERTIES INSTALL_RPATH "$ORIGIN/${libdir}")
  file(RELATIVE_PATH libdir ${CMAKE_INSTALL_FULL_LIBEXECDIR}/sinkctl ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(sinkctl-decode PROPERTIES INSTALL_RPATH "$ORIGIN/${libdir}")
endif()
install(TARGETS sinkctl)
install(TARGETS sinkctl-decode RUNTIME DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/sinkctl)
install(FILES completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME sinkctl)
