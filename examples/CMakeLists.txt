# Also a project of its own, on an installed libsinkd: cmake -S examples -B build/examples
cmake_minimum_required(VERSION 3.25)
project(sinkd-examples C)

if(NOT TARGET sinkd::sinkd)
  find_package(sinkd 1.0 REQUIRED)
endif()
find_package(PkgConfig REQUIRED)
pkg_check_modules(elf REQUIRED IMPORTED_TARGET libelf)
find_library(OPENCSD opencsd_c_api REQUIRED)

add_executable(sinkd-region region.c)
target_link_libraries(sinkd-region PRIVATE sinkd::sinkd)

add_executable(sinkd-profile profile.c symbols.c)
target_compile_definitions(sinkd-profile PRIVATE _GNU_SOURCE)
target_link_libraries(sinkd-profile PRIVATE sinkd::sinkd PkgConfig::elf ${OPENCSD})
