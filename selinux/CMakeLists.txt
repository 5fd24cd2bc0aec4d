install(FILES sinkd.fc sinkd.if sinkd.te DESTINATION ${CMAKE_INSTALL_DATADIR}/sinkd/selinux)
