find_package(Threads REQUIRED)

# From the bottom up.
add_subdirectory(task)
add_subdirectory(topology)
add_subdirectory(spec)
add_subdirectory(protocol)
add_subdirectory(capture)
add_subdirectory(arbiter)
add_subdirectory(access)
add_subdirectory(loop)
add_subdirectory(journal)
add_subdirectory(store)
add_subdirectory(delivery)
add_subdirectory(lease)
add_subdirectory(config)
add_subdirectory(bus)

# The broker, built to run the given worker program.
function(sinkd_broker target worker_path)
  add_executable(${target} ${PROJECT_SOURCE_DIR}/daemon/main.c)
  target_link_libraries(${target} PRIVATE bus config)
  target_compile_definitions(${target} PRIVATE
    SINKD_WORKER_PATH="${worker_path}" SINKD_CONFIG_PATH="${SINKD_CONFIG_PATH}")
  sinkd_strict(${target})
endfunction()

sinkd_broker(sinkd ${CMAKE_INSTALL_FULL_LIBEXECDIR}/sinkd/sinkd-capture)
install(TARGETS sinkd DESTINATION ${CMAKE_INSTALL_SBINDIR})
