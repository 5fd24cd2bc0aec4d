find_package(Threads REQUIRED)
pkg_check_modules(elfutils REQUIRED IMPORTED_TARGET libdw libelf)
find_library(OPENCSD opencsd_c_api REQUIRED)

# Each folder includes only from those before it here.
add_library(sinkd-decode-objects OBJECT
  trace/chunk.c trace/formatter.c trace/packets.c trace/pool.c trace/speculation.c trace/timing.c
  code/blocks.c code/catalog.c code/files.c code/functions.c code/labels.c code/lines.c code/problems.c
  input/file.c input/kernel-records.c input/perf-file.c input/perf-tracers.c input/stream.c
  flow/continuity.c flow/lane.c flow/memory-map.c flow/schedule.c flow/stack.c flow/tasks.c flow/tree.c
  api/decoder.c api/profile.c)
target_include_directories(sinkd-decode-objects PUBLIC . ../lib/base ../lib/perfdata ../lib/stream ../lib/symbols)
# The C++ runtime, which OpenCSD loads anyway, demangles. By this name it needs no C++ compiler.
target_link_libraries(sinkd-decode-objects PUBLIC common PkgConfig::elfutils ${OPENCSD} :libstdc++.so.6 Threads::Threads)
sinkd_strict(sinkd-decode-objects)

# For fuzzers.
add_library(sinkd-decode-static STATIC EXCLUDE_FROM_ALL)
target_link_libraries(sinkd-decode-static PUBLIC sinkd-decode-objects sinkd-static)

# libsinkd does not export these helpers, so this library has a copy of its own.
add_library(sinkd-decode SHARED
  ../lib/base/arena.c ../lib/base/error.c ../lib/stream/records.c ../lib/symbols/build-id.c ../lib/symbols/cache.c)
target_link_libraries(sinkd-decode PUBLIC sinkd-shared PRIVATE sinkd-decode-objects)
target_link_options(sinkd-decode PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/libsinkd-decode.map
  LINKER:--no-undefined-version)
set_target_properties(sinkd-decode PROPERTIES EXPORT_NAME decode VERSION ${PROJECT_VERSION} SOVERSION 1
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/libsinkd-decode.map)
if(NOT CMAKE_INSTALL_PREFIX STREQUAL "/usr")
  set_target_properties(sinkd-decode PROPERTIES INSTALL_RPATH "$ORIGIN")
endif()
add_library(sinkd::decode ALIAS sinkd-decode)

get_directory_property(pkgconfig_to_prefix DIRECTORY ../lib DEFINITION pkgconfig_to_prefix)
get_directory_property(prefix_to_lib DIRECTORY ../lib DEFINITION prefix_to_lib)
configure_file(sinkd-decode.pc.in sinkd-decode.pc @ONLY)
configure_file(sinkd-decode-config.cmake.in sinkd-decode-config.cmake @ONLY)
write_basic_package_version_file(sinkd-decode-config-version.cmake COMPATIBILITY SameMajorVersion)

set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/sinkd-decode)
install(TARGETS sinkd-decode EXPORT sinkd-decode)
install(EXPORT sinkd-decode NAMESPACE sinkd:: FILE sinkd-decode-targets.cmake DESTINATION ${cmake_folder})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/sinkd-decode-config.cmake
  ${CMAKE_CURRENT_BINARY_DIR}/sinkd-decode-config-version.cmake DESTINATION ${cmake_folder})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/sinkd-decode.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
