include(CMakePackageConfigHelpers)
pkg_check_modules(elf REQUIRED IMPORTED_TARGET libelf)

add_library(sinkd-objects OBJECT
  api/client.c api/convert.c api/launch.c api/writer.c
  base/arena.c base/enums.c base/error.c
  bus/acquire.c bus/bus.c bus/call.c bus/connection.c bus/details.c bus/lease.c bus/methods.c bus/monitor.c
  bus/object.c bus/options.c bus/request.c bus/status.c
  perfdata/epilogue.c perfdata/events.c perfdata/finalise.c perfdata/perfdata.c perfdata/reuse.c
  perfdata/sections.c perfdata/sideband.c perfdata/tracers.c
  stream/destination.c stream/maps.c stream/parse.c stream/reader.c stream/records.c stream/segment.c
  stream/totals.c
  symbols/binaries.c symbols/build-id.c symbols/cache.c symbols/host.c symbols/kcore.c symbols/locate.c)
target_include_directories(sinkd-objects PRIVATE base bus perfdata stream symbols)
target_link_libraries(sinkd-objects PUBLIC common PkgConfig::systemd PkgConfig::elf)
sinkd_strict(sinkd-objects)

# For tests and fuzzers.
add_library(sinkd-static STATIC EXCLUDE_FROM_ALL)
target_link_libraries(sinkd-static PUBLIC sinkd-objects)

add_library(sinkd-shared SHARED)
target_link_libraries(sinkd-shared PRIVATE sinkd-objects)
target_include_directories(sinkd-shared PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_options(sinkd-shared PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/libsinkd.map LINKER:--no-undefined-version)
set_target_properties(sinkd-shared PROPERTIES
  OUTPUT_NAME sinkd EXPORT_NAME sinkd VERSION ${PROJECT_VERSION} SOVERSION 1
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/libsinkd.map)
add_library(sinkd::sinkd ALIAS sinkd-shared)

# Both packages find their files relative to themselves, so `cmake --install --prefix` works.
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX}
  OUTPUT_VARIABLE prefix_to_lib)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX}
  OUTPUT_VARIABLE prefix_to_include)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
  OUTPUT_VARIABLE pkgconfig_to_prefix)
configure_file(sinkd.pc.in sinkd.pc @ONLY)
write_basic_package_version_file(sinkd-config-version.cmake COMPATIBILITY SameMajorVersion)

install(TARGETS sinkd-shared EXPORT sinkd)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/examples/ DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples/library)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/sinkd TYPE INCLUDE)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/sinkd.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(EXPORT sinkd NAMESPACE sinkd:: FILE sinkd-config.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/sinkd)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/sinkd-config-version.cmake
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/sinkd)
