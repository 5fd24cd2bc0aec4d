configure_file(sinkd.service.in sinkd.service @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/sinkd.service run-sinkd-logs.mount DESTINATION lib/systemd/system)
install(FILES sinkd.sysusers DESTINATION lib/sysusers.d RENAME sinkd.conf)
